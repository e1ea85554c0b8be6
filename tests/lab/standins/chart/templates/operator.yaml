apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpu-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: gpu-operator, namespace: {{ .Release.Namespace }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-operator
spec:
  selector:
    matchLabels: {app: gpu-operator}
  template:
    metadata:
      labels: {app: gpu-operator, app.kubernetes.io/component: gpu-operator}
    spec:
      serviceAccountName: gpu-operator
      tolerations: {{ toJson (.Values.operator.tolerations | default list) }}
      containers:
        - name: gpu-operator
          image: {{ .Values.operator.repository }}/{{ .Values.operator.image }}:{{ .Values.operator.version | default .Chart.AppVersion }}
          command: [gpu-operator]
          env:
            - {name: OPERATOR_NAMESPACE, value: {{ .Release.Namespace }}}
            {{- if .Values.gpuCluster.deployCR }}
            - {name: WATCHES_GPU_CLUSTERS, value: "true"}
            - {name: OPERAND_IMAGE, value: "{{ .Values.validator.repository }}/{{ .Values.validator.image }}:{{ .Chart.AppVersion }}"}
            {{- end }}
