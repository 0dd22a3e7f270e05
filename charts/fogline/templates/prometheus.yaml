{{- if include "fogline.bundles" (list . "prometheus") }}
{{- $config := include "fogline.prometheusConfig" . }}
apiVersion: v1
kind: ConfigMap
{{ include "fogline.metadata" (list . "prometheus" "prometheus") }}
data:
  prometheus.yaml: |
    {{- $config | nindent 4 }}
---
{{ include "fogline.server" (list . "prometheus" 9090) }}
  template:
    {{- include "fogline.pod" (list . "prometheus" (dict "checksum/config" (sha256sum $config))) | nindent 4 }}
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
global: {scrape_interval: 5s, scrape_timeout: 4s}
scrape_configs:
  - job_name: fogline
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [{{ quote .Release.Namespace }}]}
        selectors: [{role: pod, label: "app.kubernetes.io/name=fogline,app.kubernetes.io/instance={{ .Release.Name }}"}]
    relabel_configs:
      - action: keep
        source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_scrape, __meta_kubernetes_pod_container_port_name]
        regex: "true;http"
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
      - {source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], target_label: component}
{{- end -}}
