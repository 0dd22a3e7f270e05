# For `promtool test rules`. In each test all is well for 20 minutes, and then it is not.
rule_files: [../charts/fogline/files/rules.yaml]
group_eval_order: [fogline-records, fogline-alerts]
tests:
  - interval: 1m
    input_series:
      - {series: 'fogline_build_info{component="gateway"}', values: 1x20 stale}
    alert_rule_test: [{alertname: FoglineNotScraped, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineNotScraped", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_build_info{component="decision"}', values: 1x20 stale}
      - {series: 'fogline_build_info{component="ai-worker"}', values: 1x2 stale}
    alert_rule_test: [{alertname: FoglineServiceDown, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineServiceDown", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
      - {expr: 'round(namespace_component:fogline_replicas:count{component="decision"}, 0.01)', eval_time: 50m, exp_samples: [{labels: '{component="decision"}', value: 0}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_bus_connected{pod="a"}', values: 1x20 0x40}
      - {series: 'fogline_bus_connected{pod="b"}', values: 1x60}
    alert_rule_test: [{alertname: FoglineBusDown, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineBusDown", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_bus_dropped_messages_total', values: 0+60x20 2400+1200x40}
    alert_rule_test: [{alertname: FoglineBusDropping, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineBusDropping", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_site_connections{site="paris"}', values: 0x20 stale}
    alert_rule_test: [{alertname: FoglineSiteSilent, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineSiteSilent", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
      - {expr: 'round(namespace_site:fogline_site_up:bool, 0.01)', eval_time: 50m, exp_samples: [{labels: '{site="paris"}', value: 0}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_game_fps_ratio_bucket{le="0.9"}', values: 0+600x20 13800+1800x40}
      - {series: 'fogline_game_fps_ratio_count', values: 0+6000x20 126000+6000x40}
    alert_rule_test: [{alertname: FoglineGamesSlow, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineGamesSlow", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
      - {expr: 'round(namespace:fogline_slow_games:ratio_rate5m, 0.01)', eval_time: 50m, exp_samples: [{labels: '{}', value: 0.3}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_game_fallbacks_total{cause="silence"}', values: 0+1x20 30+10x40}
      - {series: 'fogline_game_groups_total{placement="cloud"}', values: 0+6000x20 126000+6000x40}
      - {series: 'fogline_game_groups_total{placement="local"}', values: 0+60000x20 1260000+60000x40}
    alert_rule_test: [{alertname: FoglineFallbacksHigh, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineFallbacksHigh", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
      - {expr: 'round(namespace:fogline_fallbacks_per_group_minute:ratio_rate5m, 0.01)', eval_time: 50m, exp_samples: [{labels: '{}', value: 0.1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_demand_groups{kind="ai",at="none",sites="hub",pod="a"}', values: 0x20 3x40}
      - {series: 'fogline_demand_groups{kind="ai",at="none",sites="hub",pod="b"}', values: 0x20 3x40}
      - {series: 'fogline_demand_groups{kind="ai",at="hub",sites="hub"}', values: 9x60}
    alert_rule_test: [{alertname: FoglineDemandUnmet, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineDemandUnmet", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
      - {expr: 'round(namespace_kind:fogline_unserved_groups:sum, 0.01)', eval_time: 50m, exp_samples: [{labels: '{kind="ai"}', value: 3}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_gateway_asks_total{outcome="unanswered"}', values: 0+6x20 320+200x40}
      - {series: 'fogline_gateway_asks_total{outcome="answered"}', values: 0+600x20 12600+600x40}
    alert_rule_test: [{alertname: FoglineDecisionsUnanswered, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineDecisionsUnanswered", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
      - {expr: 'round(namespace:fogline_unanswered_asks:ratio_rate5m, 0.01)', eval_time: 50m, exp_samples: [{labels: '{}', value: 0.25}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_gateway_decision_seconds_bucket{le="0.05"}', values: 0+100x20 2050+50x40}
      - {series: 'fogline_gateway_decision_seconds_bucket{le="0.55"}', values: 0+100x20 2100+100x40}
      - {series: 'fogline_gateway_decision_seconds_bucket{le="+Inf"}', values: 0+100x20 2100+100x40}
    alert_rule_test: [{alertname: FoglineDecisionsSlow, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineDecisionsSlow", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
      - {expr: 'round(namespace:fogline_decision_seconds:p99_rate5m, 0.01)', eval_time: 50m, exp_samples: [{labels: '{}', value: 0.54}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_site_late_ratio{site="hub",kind="ai"}', values: 0.05x20 0.3x40}
      - {series: 'fogline_site_late_ratio{site="peers",kind="ai"}', values: 1x60}
    alert_rule_test: [{alertname: FoglineWorkersLate, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineWorkersLate", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_physics_worker_failed_leases_total{pod="a"}', values: 0+0x20 0+0x40}
      - {series: 'fogline_ai_worker_failed_leases_total{pod="a"}', values: 0+0x20 6+6x40}
    alert_rule_test: [{alertname: FoglineLeasesFailing, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineLeasesFailing", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_gateway_connections{instance="a",transport="quic"}', values: 70x60}
      - {series: 'fogline_gateway_connections{instance="a",transport="websocket"}', values: 5x20 15x40}
      - {series: 'fogline_gateway_max_connections{instance="a"}', values: 100x60}
    alert_rule_test: [{alertname: FoglineGatewayNearlyFull, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineGatewayNearlyFull", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_gateway_held_bytes{instance="a"}', values: 70x20 85x40}
      - {series: 'fogline_gateway_memory_budget_bytes{instance="a"}', values: 100x60}
    alert_rule_test: [{alertname: FoglineGatewayNearlyFull, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineGatewayNearlyFull", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_gateway_limited_total{limit="requests-per-game"}', values: 0+6x20 720+600x40}
    alert_rule_test: [{alertname: FoglineClientsLimited, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineClientsLimited", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_gateway_http_requests_total{code="5xx"}', values: 0+6x20 270+150x40}
      - {series: 'fogline_gateway_http_requests_total{code="2xx"}', values: 0+600x20 12600+600x40}
    alert_rule_test: [{alertname: FoglineApiErrors, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineApiErrors", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
      - {expr: 'round(namespace:fogline_http_errors:ratio_rate5m, 0.01)', eval_time: 50m, exp_samples: [{labels: '{}', value: 0.2}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_unstored_reports_total', values: 0+0x20 600+600x40}
    alert_rule_test: [{alertname: FoglineRecordsLost, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineRecordsLost", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_operator_leader{pod="a"}', values: 1x20 0x40}
      - {series: 'fogline_operator_leader{pod="b"}', values: 0x60}
    alert_rule_test: [{alertname: FoglineOperatorLeaderless, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineOperatorLeaderless", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_gateway_worlds{state="waiting"}', values: 0x17 1 1 0 1x40}
    alert_rule_test: [{alertname: FoglineWorldsStopped, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineWorldsStopped", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_gateway_worlds{state="stopped"}', values: 0x20 1x40}
    alert_rule_test: [{alertname: FoglineWorldsStopped, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineWorldsStopped", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_gateway_world_rewinds_total', values: 0x30 1x30}
    alert_rule_test: [{alertname: FoglineWorldRewound, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineWorldRewound", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_gateway_world_store_bytes{amount="used"}', values: 40x20 60x40}
      - {series: 'fogline_gateway_world_store_bytes{amount="capacity"}', values: 100x60}
    alert_rule_test: [{alertname: FoglineWorldStoreNearlyFull, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineWorldStoreNearlyFull", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_gateway_clock_skew_seconds', values: 1x20 -90x40}
    alert_rule_test: [{alertname: FoglineClockWrong, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineClockWrong", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_world_failed_writes_total', values: 0+1x20 80+60x40}
    alert_rule_test: [{alertname: FoglineWorldsStopped, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineWorldsStopped", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_operator_failures_total', values: 0+1x20 80+60x40}
    alert_rule_test: [{alertname: FoglineOperatorFailing, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineOperatorFailing", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_operator_desired_workers{pool="ai",site="hub"}', values: 2x20 4x40}
      - {series: 'fogline_operator_ready_workers{pool="ai",site="hub"}', values: 2x60}
    alert_rule_test: [{alertname: FoglineWorkersNotReady, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineWorkersNotReady", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_operator_condition{resource="WorkerPool", name="physics", condition="Ready", reason="PodsStuck"}', values: _x20 0x40}
      - {series: 'fogline_operator_condition{resource="EdgeSite", name="paris", condition="Ready", reason="Drained"}', values: 0x60}
    alert_rule_test: [{alertname: FoglineResourceNotReady, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineResourceNotReady", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'fogline_game_quota_refusals_total{game="racer"}', values: 0x20 1+5x40}
      - {series: 'fogline_game_quota_refusals_total{game="other"}', values: 0x60}
    alert_rule_test: [{alertname: FoglineGameAtQuota, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineGameAtQuota", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 1}]}
  # Each objective fails for a while: the API and decisions badly, and continuity slowly.
  - interval: 1m
    input_series:
      - {series: 'fogline_gateway_http_requests_total{code="2xx"}', values: 0+540x200}
      - {series: 'fogline_gateway_http_requests_total{code="5xx"}', values: 0x20 60+60x39 2400x140}
      - {series: 'fogline_gateway_asks_total{outcome="answered"}', values: 0+600x200}
      - {series: 'fogline_gateway_decision_seconds_bucket{le="0.25"}', values: 0+600x20 12300+300x39 24600+600x140}
      - {series: 'fogline_game_groups_total{placement="cloud"}', values: 0+6000x200}
      - {series: 'fogline_game_fallbacks_total{cause="silence"}', values: 0x20 10+10x180}
    alert_rule_test: [{alertname: FoglineBudgetBurningFast, eval_time: 20m, exp_alerts: []}, {alertname: FoglineBudgetBurning, eval_time: 20m, exp_alerts: []}]
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FoglineBudgetBurningFast", alertstate="firing"})', eval_time: 50m, exp_samples: [{value: 2}]}
      - {expr: 'count(ALERTS{alertname="FoglineBudgetBurningFast", alertstate="firing"})', eval_time: 70m, exp_samples: []}
      - {expr: 'count(ALERTS{alertname="FoglineBudgetBurning", alertstate="firing"})', eval_time: 120m, exp_samples: [{value: 1}]}
      - expr: round(namespace_slo:fogline_slo_burn:rate5m)
        eval_time: 50m
        exp_samples: [{labels: '{slo="api"}', value: 100}, {labels: '{slo="decisions"}', value: 50}, {labels: '{slo="continuity"}', value: 10}]
      - {expr: 'round(namespace_slo:fogline_slo_failures:rate5m{slo="api"})', eval_time: 50m, exp_samples: [{labels: '{slo="api"}', value: 1}]}
      - {expr: 'round(100 * namespace_slo:fogline_slo_budget:rate5m{slo="api"})', eval_time: 50m, exp_samples: [{labels: '{slo="api"}', value: 1}]}
      - {expr: 'round(namespace_slo:fogline_slo_burn:rate30m{slo="continuity"})', eval_time: 120m, exp_samples: [{labels: '{slo="continuity"}', value: 10}]}
      - {expr: 'round(namespace_slo:fogline_slo_burn:rate1h{slo="api"})', eval_time: 150m, exp_samples: [{labels: '{slo="api"}', value: 0}]}
      - {expr: 'round(namespace_slo:fogline_slo_burn:rate6h{slo="continuity"})', eval_time: 200m, exp_samples: [{labels: '{slo="continuity"}', value: 9}]}
