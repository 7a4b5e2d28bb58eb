apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
  labels:
    helm.sh/chart: {{ .Values.chartLabel | default (printf "%s-%s" .Chart.Name .Chart.Version) }}
spec:
  selector:
    matchLabels: {release: {{ .Release.Name }}}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 3}
  template:
    metadata:
      labels: {release: {{ .Release.Name }}}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      containers:
      - name: exporter
        image: localhost/client:e2e
        volumeMounts:
        - {name: proc, mountPath: /host/proc, readOnly: true}
        {{- range .Values.extraHostVolumeMounts }}
        - {{ pick . "name" "mountPath" "readOnly" | toJson }}
        {{- end }}
      volumes:
      - {name: proc, hostPath: {path: /proc}}
      {{- range .Values.extraHostVolumeMounts }}
      - {{ dict "name" .name "hostPath" (dict "path" .hostPath "type" .type) | toJson }}
      {{- end }}
      {{- range $field := list "dnsPolicy" "dnsConfig" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
