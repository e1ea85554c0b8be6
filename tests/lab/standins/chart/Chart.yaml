---
apiVersion: v2
name: gpu-operator
description: A stand-in for NVIDIA's chart, with its names, its defaults and a part of its values.
version: v26.7.0
appVersion: v26.7.0
