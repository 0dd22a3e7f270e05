{{- if include "fogline.bundles" (list . "nats") }}
{{- $name := include "fogline.name" . }}
{{- $isHub := eq .Values.role "hub" }}
{{- $tlsSecret := $isHub | ternary (include "fogline.tlsSecret" (list . "link" .Values.edgeLink)) "" }}
{{- /* By default NATS takes three quarters of what is free when it starts, so a restart would shrink its store. */}}
{{- $size := .Values.worlds.storage.size }}
{{- $mebibytes := mul (regexFind "^[0-9]+" $size | atoi) (get (dict "Mi" 1 "Gi" 1024 "Ti" 1048576) (regexFind "[A-Z]i$" $size)) }}
{{- $storeBytes := .Values.worlds.enabled | ternary (div (mul $mebibytes 1048576 9) 10) 0 }}
{{- $hosts := include "fogline.natsHosts" . | splitList " " }}
{{- $isCluster := gt (len $hosts) 1 }}
{{- $config := include "fogline.natsConfig" (list $isHub $storeBytes $hosts ($tlsSecret | empty | ternary "link" "tls")) }}
{{- $claim := dict "accessModes" (list "ReadWriteOnce") "resources" (dict "requests" (dict "storage" $size)) }}
{{- with .Values.worlds.storage.className }}{{ $_ := set $claim "storageClassName" . }}{{ end }}
apiVersion: v1
kind: ConfigMap
{{ include "fogline.metadata" (list . "nats" "nats") }}
data:
  nats.conf: |
    {{- $config | nindent 4 }}
---
{{- if $isCluster }}
{{ include "fogline.serverService" (list . "nats" 4222) }}
{{- include "fogline.budget" (list . "nats") }}
---
{{- $selector := include "fogline.selector" (list . "nats") | fromYaml | toJson }}
apiVersion: v1
kind: Service
{{ include "fogline.metadata" (list . "nats-routes" "nats") }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ $selector }}
  ports: [{name: nats, port: 4222}, {name: routes, port: 6222}]
---
apiVersion: apps/v1
kind: StatefulSet
{{ include "fogline.metadata" (list . (include "fogline.natsSet" .) "nats") }}
spec:
  replicas: {{ len $hosts }}
  serviceName: {{ $name }}-nats-routes
  podManagementPolicy: Parallel
  {{- /* A server that has restarted gets this long to catch up before the next one goes. */}}
  minReadySeconds: 5
  selector: {matchLabels: {{ $selector }}}
  {{- if .Values.worlds.enabled }}
  volumeClaimTemplates: [{metadata: {name: worlds}, spec: {{ toJson $claim }}}]
  {{- end }}
{{- else }}
{{ include "fogline.server" (list . "nats" 4222) }}
{{- end }}
  template:
    {{- include "fogline.pod" (list . "nats" (dict "checksum/config" (sha256sum $config))) | nindent 4 }}
      shareProcessNamespace: true
      containers:
        - name: nats
          {{- include "fogline.container" (list . .Values.nats.image .Values.nats.resources) | nindent 10 }}
          command: [nats-server, --config, /etc/nats/nats.conf]
          env:
            - {name: NATS_PASSWORD, valueFrom: {secretKeyRef: {name: {{ $name }}-keys, key: nats-password}}}
            {{- if $isCluster }}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: SERVER_NAME, value: "{{ .Values.role }}-$(POD)"}
            {{- range $index, $host := $hosts }}
            - {name: ROUTE_{{ $index }}, value: '"nats://route:$(NATS_PASSWORD)@{{ $host }}:6222"'}
            {{- end }}
            {{- end }}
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
        {{- if and .Values.worlds.enabled (not $isCluster) }}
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
{{- if and .Values.worlds.enabled (not $isCluster) (not .Values.worlds.storage.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "fogline.metadata" (list . "worlds" "nats") }}
  annotations: {helm.sh/resource-policy: keep}
spec: {{ toJson $claim }}
{{- end }}
{{- if $isHub }}
---
{{ include "fogline.publicService" (list . "link" "nats" (list (dict "name" "link" "targetPort" "link")) .Values.edgeLink.service) }}
{{- include "fogline.certificate" (list . "link" "nats" (list .Values.edgeLink.publicAddress) .Values.edgeLink) }}
{{- end }}
{{- end }}

{{- /* Takes (list isHub storeBytes hosts certificate), where storeBytes is 0 without worlds. The operator writes the files that it includes. */ -}}
{{- define "fogline.natsConfig" -}}
http_port: 8222
pid_file: "/run/nats/pid"
ping_interval: "5s"
ping_max: 3
{{- if gt (len (index . 2)) 1 }}
server_name: $SERVER_NAME
cluster {
  name: {{ first . | ternary "hub" "edge" }}
  port: 6222
  no_advertise: true
  authorization {user: route, password: $NATS_PASSWORD}
  routes: [{{ range $index, $_ := index . 2 }}{{ if $index }}, {{ end }}$ROUTE_{{ $index }}{{ end }}]
  # Until a frozen server has been given up, requests are still sent to the services that it had.
  ping_interval: "500ms"
  ping_max: 2
}
{{- end }}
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
  # An edge must not learn a pod's address, but one before NATS 2.15 hangs up on a hub that names none. This one is refused at once.
  advertise: "127.0.0.1:1"
  tls {cert_file: "/etc/nats/{{ last . }}.crt", key_file: "/etc/nats/{{ last . }}.key", timeout: 5}
}
{{- else }}
authorization {user: fogline, password: $NATS_PASSWORD}
leafnodes {
  include "link.conf"
}
{{- end }}
{{- end -}}
