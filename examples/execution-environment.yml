---
# An image for AWX or ansible-navigator, on x86_64 or arm64. From a clone:
#   make dist
#   ansible-builder build --file examples/execution-environment.yml --context .build/ee --tag gpuready-ee
version: 3

images:
  base_image:
    name: quay.io/centos/centos:stream9

dependencies:
  # The system's own Python is 3.9, which is too old for ansible-core 2.16.
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.16
  ansible_runner:
    package_pip: ansible-runner
  # The collection brings kubernetes.core, its Python packages and the SSH client.
  galaxy:
    collections:
      - name: files/gpuready-nvidia-0.2.0.tar.gz
        type: file
  # To unpack Helm.
  system:
    - gzip
    - tar
  # kubernetes.core asks for kubectl on Fedora and for oc on RHEL. The collection runs neither.
  exclude:
    system:
      - kubernetes-client
      - openshift-clients

additional_build_files:
  - src: ../.build/dist/gpuready-nvidia-0.2.0.tar.gz
    dest: files
  - src: install-helm.sh
    dest: files

additional_build_steps:
  append_final:
    - COPY _build/files/install-helm.sh /output/install-helm.sh
    - RUN sh /output/install-helm.sh /usr/local/bin && helm version
