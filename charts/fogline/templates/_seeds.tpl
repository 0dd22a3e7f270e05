{{- /*
Takes (list path values schema). `--set` gives a fraction as a string, so this turns those that should be numbers into
numbers, in place, and holds them to their bounds.
*/ -}}
{{- define "fogline.numbers" -}}
{{- $path := first . -}}
{{- $values := index . 1 -}}
{{- $properties := (last .).properties | default dict -}}
{{- range $key, $value := $values }}
{{- $schema := get $properties $key | default dict }}
{{- if and (kindIs "map" $value) (ne $key "template") }}
{{- include "fogline.numbers" (list (print $path "." $key) $value $schema) }}
{{- else if and (kindIs "string" $value) (eq ($schema.type | toString) "number") }}
{{- if or (lt (float64 $value) (float64 $schema.minimum)) (gt (float64 $value) (float64 $schema.maximum)) }}
{{- fail (printf "%s.%s is %s, and must be from %v to %v" $path $key $value $schema.minimum $schema.maximum) }}
{{- end }}
{{- $_ := set $values $key (float64 $value) }}
{{- end }}
{{- end }}
{{- end -}}

{{- /* Takes (list $ value plural). The resources of one kind that the values ask for, as JSON. */ -}}
{{- define "fogline.seeds" -}}
{{- $ := first . -}}
{{- $value := index . 1 -}}
{{- $crd := $.Files.Get (print "files/" (last .) ".json") | fromJson -}}
{{- $schema := (first $crd.spec.versions).schema.openAPIV3Schema.properties.spec -}}
{{- $seeds := dict -}}
{{- if eq $value "sites" }}{{ $_ := set $seeds $.Values.site dict }}{{ end -}}
{{- range $name, $seed := get $.Values $value | default dict | deepCopy }}
{{- if kindIs "map" $seed }}
{{- include "fogline.numbers" (list (print $value "." $name) $seed $schema) }}
{{- range $least := eq $value "pools" | ternary (list "minReplicas" "minReplicasPerSite") list }}
{{- $most := hasKey $seed "maxReplicas" | ternary $seed.maxReplicas $schema.properties.maxReplicas.default }}
{{- if gt (get $seed $least | int) (int $most) }}
{{- fail (printf "pools.%s.%s must not be over maxReplicas, which is %v" $name $least $most) }}
{{- end }}
{{- end }}
{{- $_ := set $seeds $name $seed }}
{{- end }}
{{- end }}
{{- eq $.Values.role "hub" | ternary $seeds dict | toJson }}
{{- end -}}
