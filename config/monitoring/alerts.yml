# Prometheus alert rules for rehome. List this file under `rule_files`.
#
# Agents and consoles export metrics of the same names, so the rules tell them apart by job: scrape the agents as
# `rehome-agent`, and the consoles as `rehome-console`. docs/monitoring.md has the scrape config.
groups:
  - name: rehome
    rules:
      - alert: RehomeAgentDown
        expr: up{job="rehome-agent"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The agent at {{ $labels.instance }} does not answer, so nothing watches its apps."
          command: rehome status

      - alert: RehomeConsoleDown
        expr: up{job="rehome-console"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The console at {{ $labels.instance }} does not answer."
          command: systemctl status rehome-console

      - alert: RehomeBoxSilent
        expr: max(rehome_boxes{job="rehome-console", state="silent"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Boxes that are not heard from: {{ $value }}."
          command: rehome status

      - alert: RehomeStoreDown
        expr: rehome_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the store. Apps keep running, but none can move."
          command: rehome check

      - alert: RehomeAppUnhealthy
        expr: rehome_instances_unhealthy{job="rehome-agent"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Unhealthy apps on {{ $labels.instance }}: {{ $value }}."
          command: rehome instance list --health unhealthy

      # An app has no series until its first restart, and increase() misses the restarts before the first sample.
      # The second half catches an app that has had them all within the window.
      - alert: RehomeAppRestarting
        expr: >-
          increase(rehome_app_restarts_total[15m]) >= 3
          or (rehome_app_restarts_total >= 3 unless rehome_app_restarts_total offset 15m)
          and on (instance) (up{job="rehome-agent"} offset 15m == 1)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} has been restarted at least three times in 15 minutes."
          command: "rehome logs {{ $labels.host }}"

      - alert: RehomeMoveStuck
        expr: max(rehome_moves_stuck) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A move is stuck, and needs an operator.
          command: rehome status

      - alert: RehomeAppDownInMove
        expr: >-
          max by (state) (rehome_moves{state=~"stopping|sealing|sealed|landing|landed|rolling_back"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "A move has been in state {{ $labels.state }} for ten minutes, and its app may be down."
          command: rehome status

      - alert: RehomeMoveRolledBack
        expr: max(increase(rehome_moves_ended_total{outcome="rolled_back"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A move has been rolled back.
          command: rehome status

      - alert: RehomeStandbyOverdue
        expr: rehome_standby_overdue > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Overdue standby copies on {{ $labels.instance }}: {{ $value }}."
          command: rehome instance list --problems

      - alert: RehomePagesUndelivered
        expr: rehome_pages_pending{job="rehome-agent"} > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Pages from {{ $labels.instance }} are not reaching a pager."
          command: rehome page list

      - alert: RehomeEdgeDown
        expr: rehome_edge_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The edge on {{ $labels.instance }} accepts no connections."
          command: rehome check

      - alert: RehomeWakeFailed
        expr: rate(rehome_edge_errors_total{kind="wake_failed"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The edge on {{ $labels.instance }} has refused requests for an instance that did not wake."
          command: rehome instance list --health unhealthy

      - alert: RehomeEdgeRefusesHeldRequests
        expr: rate(rehome_edge_errors_total{kind="held_too_long"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The edge on {{ $labels.instance }} has refused requests that it held for too long."
          command: rehome status
