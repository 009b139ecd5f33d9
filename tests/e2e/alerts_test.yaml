# For `promtool test rules`: the rules whose expressions do more than compare one gauge.
rule_files: [../../config/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="rehome-agent", instance="ie-1"}', values: 1x60}
      # Prometheus has only just begun to scrape uk-1, so nothing says when its restarts were.
      - {series: 'up{job="rehome-agent", instance="uk-1"}', values: _x29 1x30}
      - {series: 'rehome_app_restarts_total{instance="uk-1", host="unseen"}', values: _x29 9x30}
      - {series: 'rehome_app_restarts_total{instance="ie-1", host="long-ago"}', values: 9x60}
      - {series: 'rehome_app_restarts_total{instance="ie-1", host="once"}', values: _x29 1x30}
      - {series: 'rehome_app_restarts_total{instance="ie-1", host="burst"}', values: _x29 4x30}
      - {series: 'rehome_app_restarts_total{instance="ie-1", host="looping"}', values: 1+1x60}
    promql_expr_test:
      - expr: count by (host) (ALERTS{alertname="RehomeAppRestarting"})
        eval_time: 35m
        exp_samples:
          - {labels: '{host="burst"}', value: 1}
          - {labels: '{host="looping"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'rehome_instances_unhealthy{job="rehome-agent", instance="ie-1"}', values: 1x20}
      - {series: 'rehome_instances_unhealthy{job="rehome-console", instance="ops"}', values: 1x20}
      - {series: 'rehome_moves{instance="ie-1", state="preparing"}', values: 1x20}
      - {series: 'rehome_moves{instance="ie-1", state="sealed"}', values: 1x20}
      - {series: 'rehome_moves{instance="uk-1", state="sealed"}', values: 1x20}
    promql_expr_test:
      # Each is counted by two processes, and fires once.
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="RehomeAppUnhealthy"}', value: 1}
          - {labels: '{alertname="RehomeAppDownInMove"}', value: 1}
