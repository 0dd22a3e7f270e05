# It lists every pod that has metrics, so that Prometheus needs no access to the Kubernetes API.
apiVersion: v1
kind: Service
{{ include "fogline.metadata" (list . "metrics" "metrics") }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "fogline.labels" . | nindent 4 }}
    fogline.dev/metrics: "true"
  ports: [{name: http, port: 80, targetPort: http}]
{{- if include "fogline.bundles" (list . "prometheus") }}
{{- $config := include "fogline.prometheusConfig" . }}
{{- $rules := .Files.Get "files/rules.yaml" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "fogline.metadata" (list . "prometheus" "prometheus") }}
data:
  prometheus.yaml: |
    {{- $config | nindent 4 }}
  rules.yaml: |
    {{- trim $rules | nindent 4 }}
---
{{ include "fogline.server" (list . "prometheus" 9090) }}
  template:
    {{- include "fogline.pod" (list . "prometheus" (dict "checksum/config" (print $config $rules | sha256sum))) | nindent 4 }}
      containers:
        - name: prometheus
          {{- include "fogline.container" (list . .Values.prometheus.image .Values.prometheus.resources) | nindent 10 }}
          command: [prometheus, --config.file=/etc/fogline/prometheus.yaml, --storage.tsdb.path=/data, --storage.tsdb.retention.time=1d]
          ports: [{name: http, containerPort: 9090}]
          {{- include "fogline.probes" (list "/-/healthy" "/-/ready") | nindent 10 }}
          volumeMounts: [{name: config, mountPath: /etc/fogline, readOnly: true}, {name: data, mountPath: /data}]
      volumes:
        - {name: config, configMap: {name: {{ include "fogline.name" . }}-prometheus}}
        - {name: data, emptyDir: {}}
{{- end }}

{{- define "fogline.prometheusConfig" -}}
global: {scrape_interval: 5s, scrape_timeout: 4s, evaluation_interval: 15s}
rule_files: [rules.yaml]
scrape_configs:
  - job_name: fogline
    dns_sd_configs: [{names: [_http._tcp.{{ include "fogline.name" . }}-metrics], refresh_interval: 5s}]
{{- end -}}
