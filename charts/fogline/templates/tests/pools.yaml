{{- /* An old worker can pass the first test while new ones cannot start, so this one looks at the pools. */ -}}
{{- if eq .Values.role "hub" }}
{{- $name := include "fogline.name" . }}
{{- $metadata := include "fogline.metadata" (list . "check" "check") }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-weight" "1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $pod := include "fogline.pod" (list . "check" $hook) | fromYaml }}
apiVersion: v1
kind: ServiceAccount
{{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ $metadata }}
rules: [{apiGroups: [fogline.dev], resources: [workerpools], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-check}
subjects: [{kind: ServiceAccount, name: {{ $name }}-check, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: v1
kind: Pod
metadata:
  {{- merge (dict "name" (print $name "-check") "namespace" .Release.Namespace) $pod.metadata | toYaml | nindent 2 }}
spec:
  {{- toYaml $pod.spec | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: check
      {{- include "fogline.container" (list . (include "fogline.image" .) (dict "requests" (dict "cpu" "5m" "memory" "16Mi") "limits" (dict "memory" "128Mi"))) | nindent 6 }}
      command: [fogline-operator, check]
{{- end }}
