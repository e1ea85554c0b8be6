---
operator: {repository: nvcr.io/nvidia, image: gpu-operator, runtimeClass: nvidia}
validator: {repository: nvcr.io/nvidia, image: gpu-operator}
clusterPolicy: {deployCR: true}
gpuCluster: {deployCR: false}
draDriver: {repository: nvcr.io/nvidia, image: dra-driver-nvidia-gpu, version: v0.5.0}
hostPaths: {driverInstallDir: /run/nvidia/driver}
cdi: {enabled: true}
nfd: {enabled: true}
mig: {strategy: single}
driver:
  enabled: true
  repository: nvcr.io/nvidia
  image: driver
  version: 595.91.07
  nvidiaDriverCRD: {enabled: false, deployDefaultCR: true}
  upgradePolicy: {autoUpgrade: true}
migManager:
  enabled: true
  repository: nvcr.io/nvidia/cloud-native
  image: k8s-mig-manager
  version: v0.15.0
  config: {default: all-disabled}
toolkit: {enabled: true, repository: nvcr.io/nvidia/k8s, image: container-toolkit, version: v1.20.0}
devicePlugin: {enabled: true, repository: nvcr.io/nvidia, image: k8s-device-plugin, version: v0.20.0}
gfd: {enabled: true, repository: nvcr.io/nvidia, image: k8s-device-plugin, version: v0.20.0}
dcgmExporter: {enabled: true, repository: nvcr.io/nvidia/k8s, image: dcgm-exporter, version: 4.6.0-4.8.3-distroless}
daemonsets:
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
node-feature-discovery:
  image: {repository: registry.k8s.io/nfd/node-feature-discovery, tag: v0.18.3}
  worker:
    tolerations:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
