{{- if .Values.gpuCluster.deployCR }}
{{- if .Values.clusterPolicy.deployCR }}{{ fail "Only one of the two resources can exist." }}{{ end }}
{{- if and .Values.driver.enabled (not .Values.driver.nvidiaDriverCRD.enabled) }}{{ fail "Its drivers must be NVIDIADrivers." }}{{ end }}
{{- if not (.Capabilities.APIVersions.Has "resource.k8s.io/v1/DeviceClass") }}{{ fail "The cluster has no DRA." }}{{ end }}
apiVersion: nvidia.com/v1alpha1
kind: GPUCluster
metadata:
  name: gpu-cluster
  labels:
    app.kubernetes.io/version: {{ .Chart.AppVersion }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  draDriver: {{ toJson .Values.draDriver }}
  hostPaths: {{ toJson .Values.hostPaths }}
  daemonsets: {{ toJson .Values.daemonsets }}
{{- end }}
