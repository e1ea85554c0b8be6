---
image: {repository: nvcr.io/nvidia/k8s-device-plugin}
config: {name: "", default: ""}
imagePullSecrets: []
securityContext: {}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: feature.node.kubernetes.io/pci-10de.present, operator: In, values: ["true"]}]
        - matchExpressions: [{key: nvidia.com/gpu.present, operator: In, values: ["true"]}]
