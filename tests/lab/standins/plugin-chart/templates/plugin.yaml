{{- if eq .Release.Namespace "default" }}{{ fail "The namespace default is refused." }}{{ end }}
{{- $image := printf "%s:v%s" .Values.image.repository .Chart.AppVersion }}
{{- $strategy := .Values.deviceListStrategy | default "envvar" }}
{{- $mig := .Values.migStrategy | default "none" }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Release.Name }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ .Release.Name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects: [{kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
  labels:
    app.kubernetes.io/version: {{ .Chart.AppVersion }}
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: nvidia-device-plugin
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: {{ .Release.Name }}
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      containers:
        {{- if .Values.config.name }}
        - name: nvidia-device-plugin-sidecar
          image: {{ $image }}
          command: [sh, -c, "trap 'exit 0' TERM; sleep 2147483647 & wait"]
        {{- end }}
        - name: nvidia-device-plugin-ctr
          image: {{ $image }}
          command: [nvidia-device-plugin]
          env:
            - {name: DEVICE_LIST_STRATEGY, value: "{{ $strategy }}"}
            - {name: MIG_STRATEGY, value: {{ $mig }}}
            - {name: DEFAULT_CONFIG, value: "{{ .Values.config.default }}"}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          {{- if .Values.securityContext }}
          securityContext: {{ toJson .Values.securityContext }}
          {{- else if .Values.compatWithCPUManager }}
          securityContext: {privileged: true}
          {{- else if or .Values.config.name (ne $mig "none") (contains "volume-mounts" $strategy) }}
          securityContext: {capabilities: {add: [SYS_ADMIN]}}
          {{- else }}
          securityContext: {capabilities: {drop: [ALL]}}
          {{- end }}
          volumeMounts:
            - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
            - {name: cdi, mountPath: /var/run/cdi}
            {{- if .Values.nvidiaDriverRoot }}
            - {name: driver, mountPath: /driver-root, readOnly: true}
            {{- end }}
            {{- if .Values.config.name }}
            - {name: configs, mountPath: /available-configs}
            {{- end }}
      volumes:
        - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
        {{- with .Values.nvidiaDriverRoot }}
        - {name: driver, hostPath: {path: {{ . }}}}
        {{- end }}
        {{- with .Values.config.name }}
        - {name: configs, configMap: {name: {{ . }}}}
        {{- end }}
