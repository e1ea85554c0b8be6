---
namespace: gpuready
name: nvidia
version: 0.2.0
readme: README.md
description: Takes machines with NVIDIA GPUs to a Kubernetes pod that gets a GPU, or says why it can't.
authors:
  - The gpuready.nvidia contributors
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - linux
  - kubernetes
  - nvidia
  - gpu
  - containerd
dependencies:
  kubernetes.core: ">=6.4.0,<7.0.0"
build_ignore:
  - ".*"
  - "*.tar.gz"
  - Makefile
  - docs/docsite
  - examples/after-*  # Galaxy's linter can't resolve their import of the collection that it is linting
  - examples/awx
  - extensions
  - pyproject.toml
  - requirements-dev.txt
  - scripts
  - tests
