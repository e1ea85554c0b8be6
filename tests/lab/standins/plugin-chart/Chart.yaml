---
apiVersion: v2
name: nvidia-device-plugin
description: Stand-in for the chart of NVIDIA's device plugin
version: 0.20.0
appVersion: 0.20.0
