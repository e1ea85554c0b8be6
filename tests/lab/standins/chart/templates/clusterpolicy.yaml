{{- if .Values.clusterPolicy.deployCR }}
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata:
  name: cluster-policy
  labels:
    app.kubernetes.io/version: {{ .Chart.AppVersion }}
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
spec:
  operator: {runtimeClass: {{ .Values.operator.runtimeClass }}}
  validator: {{ merge (dict) .Values.validator (dict "version" .Chart.AppVersion) | toJson }}
  daemonsets:
    labels: {app.kubernetes.io/managed-by: gpu-operator}
    tolerations: {{ toJson .Values.daemonsets.tolerations }}
  dcgm: {enabled: false}
  nodeStatusExporter: {enabled: false}
  {{- $switch := dict "useNvidiaDriverCRD" .Values.driver.nvidiaDriverCRD.enabled }}
  {{- if and $switch.useNvidiaDriverCRD (semverCompare ">=26.7.0" .Chart.Version) }}
  driver: {{ merge $switch (pick .Values.driver "enabled" "upgradePolicy") | toJson }}
  {{- else }}
  driver: {{ merge $switch (omit .Values.driver "nvidiaDriverCRD") | toJson }}
  {{- end }}
  {{- if semverCompare "<25.10.0" .Chart.Version }}
  {{- /* Those charts don't quote the default layout, so YAML reads it again. */}}
  {{- $config := .Values.migManager.config }}
  {{- $_ := set $config "default" (printf "default: %s" $config.default | fromYaml).default }}
  {{- end }}
  {{- range list "cdi" "mig" "toolkit" "devicePlugin" "gfd" "dcgmExporter" "migManager" }}
  {{ . }}: {{ index $.Values . | toJson }}
  {{- end }}
{{- end }}
