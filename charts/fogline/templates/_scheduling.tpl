{{- /*
Takes (list $ component). Where its pods go: by its own values, or else by those for every pod. Replicas prefer different
zones and nodes. Workers prefer different zones too, but the same nodes, so that an autoscaler can remove the others.

Nodes are chosen by affinity and not by a second spread constraint, since the scheduler ignores all of a pod's
constraints on a node that has no zone.
*/ -}}
{{- define "fogline.scheduling" -}}
{{- $ := first . -}}
{{- $component := last . -}}
{{- $own := has $component (list "test" "check") | ternary dict (get $.Values $component) -}}
{{- $fields := dict -}}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $own $field | default (get $.Values.pods $field) }}{{ $_ := set $fields $field (deepCopy .) }}{{ end }}
{{- end }}
{{- $isLone := or (has $component (list "redis" "prometheus" "test" "check")) (and (eq $component "nats") (eq (int $own.replicas) 1)) }}
{{- if not $isLone }}
{{- $selector := dict "matchLabels" (include "fogline.selector" . | fromYaml) }}
{{- $term := dict "weight" 100 "podAffinityTerm" (dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $selector) }}
{{- $affinity := $fields.affinity | default dict }}
{{- if not (or $affinity.podAffinity $affinity.podAntiAffinity) }}
{{- $_ := set $affinity (eq $component "worker" | ternary "podAffinity" "podAntiAffinity") (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $term)) }}
{{- end }}
{{- $_ := set $fields "affinity" $affinity }}
{{- $zones := dict "maxSkew" 1 "topologyKey" "topology.kubernetes.io/zone" "whenUnsatisfiable" "ScheduleAnyway" }}
{{- $spread := list }}
{{- range $own.topologySpreadConstraints | default (list $zones) }}
{{- $spread = append $spread (set (deepCopy .) "labelSelector" (.labelSelector | default $selector)) }}
{{- end }}
{{- $_ := set $fields "topologySpreadConstraints" $spread }}
{{- end }}
{{- range $field, $value := $fields }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end -}}
