{{- if eq .Values.role "hub" }}
{{- $name := include "fogline.name" . }}
{{- $game := get (.Values.games | default dict) .Values.test.game | default dict }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $pod := include "fogline.pod" (list . "test" $hook) | fromYaml }}
apiVersion: v1
kind: Pod
metadata:
  {{- merge (dict "name" (print $name "-test") "namespace" .Release.Namespace) $pod.metadata | toYaml | nindent 2 }}
spec:
  {{- toYaml $pod.spec | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: game
      {{- include "fogline.container" (list . (include "fogline.image" .) (dict "requests" (dict "cpu" "50m" "memory" "32Mi") "limits" (dict "memory" "256Mi"))) | nindent 6 }}
      command: [fogline, play, "--gateway=http://{{ $name }}-gateway:7700", --objects=100, --placement=remote, --until-offloaded, --seconds=240]
      env:
        - name: FOGLINE_API_KEY
          valueFrom: {secretKeyRef: {name: {{ $game.keysSecret | default (print $name "-game-" .Values.test.game) | quote }}, key: api-key}}
{{- end }}
