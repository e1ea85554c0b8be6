{{- with .Values.driver }}
{{- if and .enabled .nvidiaDriverCRD.enabled .nvidiaDriverCRD.deployDefaultCR }}
apiVersion: nvidia.com/v1alpha1
kind: NVIDIADriver
metadata:
  name: default
spec:
  default: true
  driverType: gpu
  repository: {{ .repository }}
  image: {{ .image }}
  version: {{ .version | quote }}
  tolerations: {{ toJson $.Values.daemonsets.tolerations }}
{{- end }}
{{- end }}
