{{- if include "fogline.bundles" (list . "nats") }}
{{- $name := include "fogline.name" . }}
{{- $isHub := eq .Values.role "hub" }}
{{- $tlsSecret := $isHub | ternary (include "fogline.tlsSecret" (list . "link" .Values.edgeLink)) "" }}
{{- /* By default NATS takes three quarters of what is free when it starts, so a restart would shrink its store. */}}
{{- $size := .Values.worlds.storage.size }}
{{- $mebibytes := mul (regexFind "^[0-9]+" $size | atoi) (get (dict "Mi" 1 "Gi" 1024 "Ti" 1048576) (regexFind "[A-Z]i$" $size)) }}
{{- $storeBytes := .Values.worlds.enabled | ternary (div (mul $mebibytes 1048576 9) 10) 0 }}
{{- $config := include "fogline.natsConfig" (list $isHub $storeBytes ($tlsSecret | empty | ternary "link" "tls")) }}
apiVersion: v1
kind: ConfigMap
{{ include "fogline.metadata" (list . "nats" "nats") }}
data:
  nats.conf: |
    {{- $config | nindent 4 }}
---
{{ include "fogline.server" (list . "nats" 4222) }}
  template:
    {{- include "fogline.pod" (list . "nats" (dict "checksum/config" (sha256sum $config))) | nindent 4 }}
      shareProcessNamespace: true
      containers:
        - name: nats
          {{- include "fogline.container" (list . .Values.nats.image .Values.nats.resources) | nindent 10 }}
          command: [nats-server, --config, /etc/nats/nats.conf]
          env: [{name: NATS_PASSWORD, valueFrom: {secretKeyRef: {name: {{ $name }}-keys, key: nats-password}}}]
          ports:
            - {name: nats, containerPort: 4222}
            - {name: http, containerPort: 8222}
            {{- if $isHub }}
            - {name: link, containerPort: 7422}
            {{- end }}
          {{- /* The whole check fails for one damaged world, which must not stop the bus. */}}
          {{- $health := .Values.worlds.enabled | ternary "/healthz?js-enabled-only=true" "/healthz" }}
          {{- include "fogline.probes" (list $health $health) | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: run, mountPath: /run/nats}
            {{- if .Values.worlds.enabled }}
            - {name: worlds, mountPath: /var/lib/nats}
            {{- end }}
        # A hub's NATS reloads its edges and certificate. An edge's can only restart, which it does for a new token.
        # This is not in Fogline's image, so that an upgrade of that leaves NATS running.
        - name: reload
          {{- include "fogline.container" (list . .Values.nats.image (dict "requests" (dict "cpu" "5m" "memory" "4Mi") "limits" (dict "memory" "32Mi"))) | nindent 10 }}
          command:
            - sh
            - -c
            - |
              read_all() { cat {{ $isHub | ternary "/etc/nats/*" "/etc/nats/link*" }}; }
              old={{ $isHub | ternary "" "$$(read_all)" }}
              while sleep 1; do
                new=$$(read_all)
                [ "$new" = "$old" ] || { kill -{{ $isHub | ternary "HUP" "TERM" }} "$$(cat /run/nats/pid)" && old=$new; }
              done
          volumeMounts: [{name: config, mountPath: /etc/nats, readOnly: true}, {name: run, mountPath: /run/nats, readOnly: true}]
      volumes:
        - {name: run, emptyDir: {}}
        {{- if .Values.worlds.enabled }}
        - {name: worlds, persistentVolumeClaim: {claimName: {{ .Values.worlds.storage.existingClaim | default (print $name "-worlds") | quote }}}}
        {{- end }}
        - name: config
          projected:
            sources:
              - configMap: {name: {{ $name }}-nats}
              - secret: {name: {{ $name }}-link}
              {{- with $tlsSecret }}
              - secret: {name: {{ quote . }}}
              {{- end }}
{{- if and .Values.worlds.enabled (not .Values.worlds.storage.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "fogline.metadata" (list . "worlds" "nats") }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ .Values.worlds.storage.size }}}}
  {{- with .Values.worlds.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
{{- if $isHub }}
---
{{ include "fogline.exposure" (list . "link" "nats" (list (dict "name" "link" "targetPort" "link")) .Values.edgeLink) }}
{{- end }}
{{- end }}

{{- /* Takes (list isHub storeBytes certificate), where storeBytes is 0 without worlds. The operator writes the files that it includes. */ -}}
{{- define "fogline.natsConfig" -}}
http_port: 8222
pid_file: "/run/nats/pid"
ping_interval: "5s"
ping_max: 3
{{- if first . }}
{{- if index . 1 }}
jetstream {store_dir: "/var/lib/nats", max_file_store: {{ index . 1 }}, sync_interval: always}
{{- end }}
accounts {
  FOGLINE {
    {{- if index . 1 }}
    jetstream: enabled
    {{- end }}
    users: [{user: fogline, password: $NATS_PASSWORD, allowed_connection_types: ["STANDARD"]}]
    include "hub.conf"
  }
  include "edges.conf"
}
leafnodes {
  port: 7422
  no_advertise: true
  tls {cert_file: "/etc/nats/{{ last . }}.crt", key_file: "/etc/nats/{{ last . }}.key", timeout: 5}
}
{{- else }}
authorization {user: fogline, password: $NATS_PASSWORD}
leafnodes {
  include "link.conf"
}
{{- end }}
{{- end -}}
