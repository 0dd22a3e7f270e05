# Recording rules and alerts. infra/alerts.test.yaml tests each, and docs/runbook.md says what to do about each.
# Every alert ends in a comparison with a number, so that a test can run the rest of it on real metrics.
groups:
  - name: fogline-records
    rules:
      # It is 0, not absent, for a service that has run in the last six hours.
      - record: namespace_component:fogline_replicas:count
        expr: >-
          count by (namespace, component) (fogline_build_info)
          or 0 * count by (namespace, component) (last_over_time(fogline_build_info[6h]))
      - record: namespace_site:fogline_site_up:bool
        expr: >-
          group by (namespace, site) (fogline_site_connections)
          or 0 * group by (namespace, site) (last_over_time(fogline_site_connections[1h]))
      # Each ratio has a least divisor, so that a few events in a quiet hour raise no alert.
      - record: namespace:fogline_slow_games:ratio_rate5m
        expr: >-
          sum by (namespace) (rate(fogline_game_fps_ratio_bucket{le="0.9"}[5m]))
          / clamp_min(sum by (namespace) (rate(fogline_game_fps_ratio_count[5m])), 10)
      - record: namespace:fogline_fallbacks_per_group_minute:ratio_rate5m
        expr: >-
          60 * sum by (namespace) (rate(fogline_game_fallbacks_total[5m]))
          / clamp_min(sum by (namespace) (rate(fogline_game_groups_total{placement!="local"}[5m])), 10)
      - record: namespace:fogline_unanswered_asks:ratio_rate5m
        expr: >-
          sum by (namespace) (rate(fogline_gateway_asks_total{outcome="unanswered"}[5m]))
          / clamp_min(sum by (namespace) (rate(fogline_gateway_asks_total[5m])), 0.5)
      - record: namespace:fogline_http_errors:ratio_rate5m
        expr: >-
          sum by (namespace) (rate(fogline_gateway_http_requests_total{code="5xx"}[5m]))
          / clamp_min(sum by (namespace) (rate(fogline_gateway_http_requests_total[5m])), 0.5)
      - record: namespace:fogline_decision_seconds:p99_rate5m
        expr: histogram_quantile(0.99, sum by (namespace, le) (rate(fogline_gateway_decision_seconds_bucket[5m])))
      # Every ingest replica exports every cohort.
      - record: namespace_kind:fogline_unserved_groups:sum
        expr: sum by (namespace, kind) (max by (namespace, kind, sites) (fogline_demand_groups{at="none"}))
      # For each objective: its failures in a second, and how many it allows.
      - record: namespace_slo:fogline_slo_failures:rate5m
        labels: {slo: api}
        expr: sum by (namespace) (rate(fogline_gateway_http_requests_total{code="5xx"}[5m]))
      - record: namespace_slo:fogline_slo_budget:rate5m
        labels: {slo: api}
        expr: 0.001 * clamp_min(sum by (namespace) (rate(fogline_gateway_http_requests_total[5m])), 0.5)
      - record: namespace_slo:fogline_slo_failures:rate5m
        labels: {slo: decisions}
        expr: >-
          sum by (namespace) (rate(fogline_gateway_asks_total[5m]))
          - sum by (namespace) (rate(fogline_gateway_decision_seconds_bucket{le="0.25"}[5m]))
      - record: namespace_slo:fogline_slo_budget:rate5m
        labels: {slo: decisions}
        expr: 0.01 * clamp_min(sum by (namespace) (rate(fogline_gateway_asks_total[5m])), 0.5)
      - record: namespace_slo:fogline_slo_failures:rate5m
        labels: {slo: continuity}
        expr: sum by (namespace) (rate(fogline_game_fallbacks_total{cause=~"silence|ended|evicted"}[5m]))
      - record: namespace_slo:fogline_slo_budget:rate5m
        labels: {slo: continuity}
        expr: 0.01 / 60 * clamp_min(sum by (namespace) (rate(fogline_game_groups_total{placement!="local"}[5m])), 10)
      - record: namespace_slo:fogline_slo_burn:rate5m
        expr: namespace_slo:fogline_slo_failures:rate5m / namespace_slo:fogline_slo_budget:rate5m
      - record: namespace_slo:fogline_slo_burn:rate30m
        expr: avg_over_time(namespace_slo:fogline_slo_failures:rate5m[30m]) / avg_over_time(namespace_slo:fogline_slo_budget:rate5m[30m])
      - record: namespace_slo:fogline_slo_burn:rate1h
        expr: avg_over_time(namespace_slo:fogline_slo_failures:rate5m[1h]) / avg_over_time(namespace_slo:fogline_slo_budget:rate5m[1h])
      - record: namespace_slo:fogline_slo_burn:rate6h
        expr: avg_over_time(namespace_slo:fogline_slo_failures:rate5m[6h]) / avg_over_time(namespace_slo:fogline_slo_budget:rate5m[6h])
  - name: fogline-alerts
    rules:
      - alert: FoglineNotScraped
        expr: (count(fogline_build_info) or vector(0)) < 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus has no metrics from Fogline."
          runbook_url: docs/runbook.md#foglinenotscraped
      - alert: FoglineServiceDown
        expr: namespace_component:fogline_replicas:count{component!~".*-worker"} < 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "No replica of the service {{ $labels.component }} is running."
          runbook_url: docs/runbook.md#foglineservicedown
      - alert: FoglineBusDown
        expr: min by (namespace) (fogline_bus_connected) < 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A service is not connected to NATS."
          runbook_url: docs/runbook.md#foglinebusdown
      - alert: FoglineBusDropping
        expr: sum by (namespace) (rate(fogline_bus_dropped_messages_total[5m])) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Services are dropping {{ $value | humanize }} messages a second."
          runbook_url: docs/runbook.md#foglinebusdropping
      - alert: FoglineSiteSilent
        expr: namespace_site:fogline_site_up:bool < 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The site {{ $labels.site }} has stopped sending its status."
          runbook_url: docs/runbook.md#foglinesitesilent
      - alert: FoglineGamesSlow
        expr: namespace:fogline_slow_games:ratio_rate5m > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of games are under their frame rate."
          runbook_url: docs/runbook.md#foglinegamesslow
      - alert: FoglineFallbacksHigh
        expr: namespace:fogline_fallbacks_per_group_minute:ratio_rate5m > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "In each minute, {{ $value | humanizePercentage }} of offloaded groups are forced back to their games."
          runbook_url: docs/runbook.md#foglinefallbackshigh
      - alert: FoglineDemandUnmet
        expr: namespace_kind:fogline_unserved_groups:sum > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} {{ $labels.kind }} groups want a worker and have none."
          runbook_url: docs/runbook.md#foglinedemandunmet
      - alert: FoglineDecisionsUnanswered
        expr: namespace:fogline_unanswered_asks:ratio_rate5m > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests for help get no answer."
          runbook_url: docs/runbook.md#foglinedecisionsunanswered
      - alert: FoglineDecisionsSlow
        expr: namespace:fogline_decision_seconds:p99_rate5m > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One decision in a hundred takes over {{ $value | humanizeDuration }}."
          runbook_url: docs/runbook.md#foglinedecisionsslow
      - alert: FoglineWorkersLate
        expr: max by (namespace, site, kind) (fogline_site_late_ratio{site!="peers"}) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.kind }} steps at {{ $labels.site }} come late."
          runbook_url: docs/runbook.md#foglineworkerslate
      - alert: FoglineLeasesFailing
        expr: sum by (namespace) (rate(fogline_physics_worker_failed_leases_total[10m]) or label_replace(rate(fogline_ai_worker_failed_leases_total[10m]), "kind", "ai", "", "") or label_replace(rate(fogline_component_worker_failed_leases_total[10m]), "kind", "component", "", "") or label_replace(rate(fogline_render_worker_failed_leases_total[10m]), "kind", "render", "", "")) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Workers are ending {{ $value | humanize }} leases a second for bad input or a crash."
          runbook_url: docs/runbook.md#foglineleasesfailing
      - alert: FoglineGatewayNearlyFull
        expr: >-
          sum by (namespace, instance) (fogline_gateway_connections) / max by (namespace, instance) (fogline_gateway_max_connections) > 0.8
          or max by (namespace, instance) (fogline_gateway_held_bytes / fogline_gateway_memory_budget_bytes) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The gateway {{ $labels.instance }} has {{ $value | humanizePercentage }} of the connections that it takes, or of its memory budget."
          runbook_url: docs/runbook.md#foglinegatewaynearlyfull
      - alert: FoglineClientsLimited
        expr: sum by (namespace, limit) (rate(fogline_gateway_limited_total{limit!="datagrams-per-session"}[5m])) > 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Clients keep running into the limit {{ $labels.limit }}."
          runbook_url: docs/runbook.md#foglineclientslimited
      - alert: FoglineApiErrors
        expr: namespace:fogline_http_errors:ratio_rate5m > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of HTTP requests fail."
          runbook_url: docs/runbook.md#foglineapierrors
      - alert: FoglineRecordsLost
        expr: sum by (namespace) (rate(fogline_unstored_reports_total[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Redis is not taking {{ $value | humanize }} reports a second."
          runbook_url: docs/runbook.md#foglinerecordslost
      - alert: FoglineOperatorLeaderless
        expr: sum by (namespace) (fogline_operator_leader) < 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of the operator is acting."
          runbook_url: docs/runbook.md#foglineoperatorleaderless
      - alert: FoglineWorldsStopped
        expr: >-
          sum by (namespace) (fogline_gateway_worlds{state=~"waiting|stopped"}) > 0
          or sum by (namespace) (rate(fogline_world_failed_writes_total[2m])) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A shared world has no worker, has been stopped, or cannot use its log."
          runbook_url: docs/runbook.md#foglineworldsstopped
      - alert: FoglineWorldRewound
        expr: sum by (namespace) (increase(fogline_gateway_world_rewinds_total[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "A world's log was restored, cut short or lost, so acknowledged commands may be lost."
          runbook_url: docs/runbook.md#foglineworldrewound
      - alert: FoglineWorldStoreNearlyFull
        expr: >-
          max by (namespace) (fogline_gateway_world_store_bytes{amount="used"})
          * max by (namespace) (sgn(fogline_gateway_world_store_bytes{amount="capacity"}))
          / max by (namespace) (clamp_min(fogline_gateway_world_store_bytes{amount="capacity"}, 1)) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Worlds' logs fill over half of their store, so a game's commands may soon be refused."
          runbook_url: docs/runbook.md#foglineworldstorenearlyfull
      - alert: FoglineClockWrong
        expr: max by (namespace) (abs(fogline_gateway_clock_skew_seconds)) > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A gateway's clock is {{ $value | humanizeDuration }} from the decision engine's."
          runbook_url: docs/runbook.md#foglineclockwrong
      - alert: FoglineOperatorFailing
        expr: sum by (namespace) (rate(fogline_operator_failures_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The operator fails {{ $value | humanize }} times a second."
          runbook_url: docs/runbook.md#foglineoperatorfailing
      - alert: FoglineWorkersNotReady
        expr: max by (namespace, pool, site) (fogline_operator_desired_workers - fogline_operator_ready_workers) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The pool {{ $labels.pool }} lacks {{ $value | humanize }} workers at {{ $labels.site }}."
          runbook_url: docs/runbook.md#foglineworkersnotready
      - alert: FoglineResourceNotReady
        expr: max by (namespace, resource, name, reason) (fogline_operator_condition{condition="Ready", reason!~"Cordoned|Drained|Draining|NotJoined|Revoked|Starting|Updating"}) < 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.resource }} {{ $labels.name }} has {{ $labels.reason }}."
          runbook_url: docs/runbook.md#foglineresourcenotready
      - alert: FoglineGameAtQuota
        expr: sum by (namespace, game) (rate(fogline_game_quota_refusals_total[5m])) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Players of {{ $labels.game }} get no help because of its quota."
          runbook_url: docs/runbook.md#foglinegameatquota
      # Each takes the lower of a long and a short window, so that it ends soon after the failures do.
      - alert: FoglineBudgetBurningFast
        expr: (namespace_slo:fogline_slo_burn:rate5m < namespace_slo:fogline_slo_burn:rate1h or namespace_slo:fogline_slo_burn:rate1h) > 14.4
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The objective {{ $labels.slo }} is spending its error budget {{ $value | humanize }} times too fast."
          runbook_url: docs/runbook.md#foglinebudgetburningfast
      - alert: FoglineBudgetBurning
        expr: (namespace_slo:fogline_slo_burn:rate30m < namespace_slo:fogline_slo_burn:rate6h or namespace_slo:fogline_slo_burn:rate6h) > 6
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The objective {{ $labels.slo }} has been spending its error budget {{ $value | humanize }} times too fast for hours."
          runbook_url: docs/runbook.md#foglinebudgetburning
