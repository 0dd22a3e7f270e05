{{- $name := include "fogline.name" . -}}
{{- $metadata := include "fogline.metadata" (list . "operator" "operator") -}}
apiVersion: v1
kind: ServiceAccount
{{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-operator}
subjects: [{kind: ServiceAccount, name: {{ $name }}-operator, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ $metadata }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services], resourceNames: [{{ $name }}-gateway-public], verbs: [update, patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}-operator], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}-plan, {{ $name }}-templates], verbs: [create, patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch, create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-keys, {{ $name }}-gateway, {{ $name }}-link], verbs: [get, update]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}-operator], verbs: [get, update]}
  {{- if eq .Values.role "hub" }}
  - {apiGroups: [""], resources: [secrets], verbs: [update, delete]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  - {apiGroups: [fogline.dev], resources: [workerpools, edgesites, games], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [fogline.dev], resources: [workerpools/status, edgesites/status, games/status], verbs: [patch]}
  {{- end }}
{{- if .Values.operator.watchNodes }}
{{- $role := print $name "-" .Release.Namespace "-nodes" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $role }}, labels: {{ include "fogline.labels" . | fromYaml | toJson }}}
rules: [{apiGroups: [""], resources: [nodes], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $role }}, labels: {{ include "fogline.labels" . | fromYaml | toJson }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}-operator, namespace: {{ quote .Release.Namespace }}}]
{{- end }}
