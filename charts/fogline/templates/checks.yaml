{{- /* What the schema cannot say. */ -}}
{{- $values := .Values -}}
{{- $hasToken := or $values.join.token $values.join.existingSecret -}}
{{- if and (eq $values.role "edge") (not $hasToken) }}
{{- fail "role=edge needs join.token or join.existingSecret: apply an EdgeSite at the hub, and take the token from its Secret" }}
{{- else if and (eq $values.role "hub") $hasToken }}
{{- fail "join.token and join.existingSecret are for role=edge" }}
{{- else if and $values.join.token $values.join.existingSecret }}
{{- fail "give join.token or join.existingSecret, not both" }}
{{- else if and $values.worlds.enabled (eq $values.role "edge") }}
{{- fail "worlds.enabled is for role=hub: an edge has no store, and no game's API key" }}
{{- else if and (gt (int64 $values.worlds.copies) (int64 $values.nats.replicas)) (include "fogline.bundles" (list . "nats")) }}
{{- fail "worlds.copies needs that many NATS servers: raise nats.replicas, or give nats.external.url" }}
{{- else if and $values.gateway.websocketService.enabled (not $values.gateway.websocket) }}
{{- fail "gateway.websocketService.enabled needs gateway.websocket" }}
{{- else if and $values.gateway.websocketService.enabled $values.gateway.tls.certManager.issuer (not $values.gateway.websocketService.publicAddress) }}
{{- fail "gateway.tls.certManager.issuer needs gateway.websocketService.publicAddress too, whose host the certificate is also for" }}
{{- else if gt (int $values.gateway.autoscaling.minReplicas) (int $values.gateway.autoscaling.maxReplicas) }}
{{- fail "gateway.autoscaling.minReplicas must not be over its maxReplicas" }}
{{- else if regexMatch "^(none|peers|peer-.*)$" $values.site }}
{{- fail "site must not be none or peers, or start with peer-" }}
{{- end }}
{{- if and $values.worlds.enabled (include "fogline.bundles" (list . "nats")) }}
{{- $name := include "fogline.name" . }}
{{- $isCluster := gt (int $values.nats.replicas) 1 }}
{{- $otherClaim := printf ($isCluster | ternary "%s-worlds" "worlds-%s-nats-worlds-0") $name }}
{{- if and $isCluster $values.worlds.storage.existingClaim }}
{{- fail "worlds.storage.existingClaim is for one NATS server: each of nats.replicas claims a volume of its own" }}
{{- else if lookup "v1" "PersistentVolumeClaim" .Release.Namespace $otherClaim }}
{{- fail (printf "the worlds on the claim %s would be left behind, since a lone NATS server and a cluster cannot read each other's store: see 'Shared worlds' in docs/kubernetes.md" $otherClaim) }}
{{- end }}
{{- end }}
{{- range $part := list "gateway" "edgeLink" }}
{{- $own := get $values $part }}
{{- if and $own.tls.existingSecret $own.tls.certManager.issuer }}
{{- fail (printf "give %s.tls.existingSecret or %s.tls.certManager.issuer, not both" $part $part) }}
{{- else if and $own.tls.certManager.issuer (not $own.publicAddress) }}
{{- fail (printf "%s.tls.certManager.issuer needs %s.publicAddress, whose host the certificate is for" $part $part) }}
{{- end }}
{{- end }}
{{- range $server := list "nats" "redis" "prometheus" }}
{{- $external := (get $values $server).external }}
{{- if and $external.url $external.urlSecret }}
{{- fail (printf "give %s.external.url or %s.external.urlSecret, not both" $server $server) }}
{{- else if and (not $external.url) (not $external.urlSecret) (include "fogline.files" (list $ $server)) }}
{{- fail (printf "the Secrets under %s.external need %s.external.url or urlSecret" $server $server) }}
{{- else if and $external.url (not (regexMatch (get (dict "nats" "^(nats|tls)://" "redis" "^rediss?://" "prometheus" "^https?://") $server) $external.url)) }}
{{- fail (printf "%s.external.url is not a URL for %s" $server $server) }}
{{- end }}
{{- end }}
{{- range $part := list "gateway" "decision" "ingest" "operator" "worker" "nats" "redis" "prometheus" }}
{{- $resources := (get $values $part).resources | default dict }}
{{- range $name, $request := $resources.requests }}
{{- $limit := get ($resources.limits | default dict) $name }}
{{- if and $limit (gt (include "fogline.amount" $request | float64) (include "fogline.amount" $limit | float64)) }}
{{- fail (printf "%s.resources.requests.%s is %v, which is over its limit of %v" $part $name $request $limit) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $name, $pool := include "fogline.seeds" (list . "pools" "workerpools") | fromJson }}
{{- $limit := dig "limits" "cpu" "" ($values.worker.resources | default dict) }}
{{- $request := $pool.cpuBudget | default 1 }}
{{- range dig "template" "spec" "containers" list $pool }}
{{- if eq .name "worker" }}
{{- $limit = dig "resources" "limits" "cpu" $limit . }}
{{- $request = dig "resources" "requests" "cpu" $request . }}
{{- end }}
{{- end }}
{{- if and $limit (gt (include "fogline.amount" $request | float64) (include "fogline.amount" $limit | float64)) }}
{{- fail (printf "pools.%s.cpuBudget has its workers request %v cores, which is over their CPU limit of %v" $name $request $limit) }}
{{- end }}
{{- end }}

{{- /* A Kubernetes quantity, as a number. */ -}}
{{- define "fogline.amount" -}}
{{- $unit := toString . | regexFind "[A-Za-z]*$" -}}
{{- $units := dict "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- mulf (toString . | trimSuffix $unit) (get $units $unit | default 1) -}}
{{- end -}}
