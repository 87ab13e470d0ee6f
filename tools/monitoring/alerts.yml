# Prometheus alert rules for waybill. They expect a scrape job named "waybill".
groups:
  - name: waybill
    rules:
      - alert: WaybillNodeDown
        expr: up{job="waybill"} == 0 or waybill_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down or not accepting tasks. Check its log."
      - alert: WaybillShardsUnowned
        expr: sum by (job) (waybill_shards_owned) < max by (job) (waybill_shards)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Some shards have no owner, so writes to their domains fail. Check the disk or the brokers.
      - alert: WaybillRefusesRequests
        expr: sum by (instance, code) (rate(waybill_http_replies_total{code=~"429|5.."}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has been returning HTTP {{ $labels.code }} for 10 minutes."
      - alert: WaybillCommitsSlow
        expr: >-
          histogram_quantile(0.99, sum by (instance, le) (rate(waybill_commit_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits on {{ $labels.instance }} take over 250 ms. Check the disk or the brokers."
      - alert: WaybillViewsBehind
        expr: waybill_view_lag_bytes > 16 * 1024 * 1024
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The views on {{ $labels.instance }} lag by over 16 MiB. At 32 MiB new tasks are rejected."
      - alert: WaybillTaskTopicBlocked
        expr: waybill_task_topics_blocked > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write a task topic. Its log names the topic and the error."
      - alert: WaybillTasksWaiting
        expr: max by (domain, service, partner) (waybill_oldest_waiting_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A task for {{ $labels.service }}{{ $labels.partner }} is overdue by more than 15 minutes."
      # The next two alerts use the waybill_tasks gauge, because rate() would miss a service's first task.
      - alert: WaybillTasksAborted
        expr: sum by (domain, service, partner) (waybill_tasks{status="ABORTED"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Tasks for {{ $labels.service }}{{ $labels.partner }} are ABORTED and may have partial effects. Restart them or clean them up."
      - alert: WaybillPartnerHeld
        expr: sum by (domain, partner) (waybill_tasks{status="HELD"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Deliveries to {{ $labels.partner }} have been held for an hour."
      - alert: WaybillTasksFailing
        expr: >-
          sum by (domain, service, partner) (rate(waybill_tasks_finished_total{status="FAILED"}[15m]))
          / sum by (domain, service, partner) (rate(waybill_tasks_finished_total[15m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the tasks for {{ $labels.service }}{{ $labels.partner }} end FAILED."
      - alert: WaybillSourceFailing
        expr: waybill_source_failing > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} has read nothing for 5 minutes. `waybill source list` shows the error."
      - alert: WaybillSourceOffsetLost
        expr: waybill_source_lost_partitions > 0
        labels: {severity: critical}
        annotations:
          summary: "The topic of {{ $labels.source }} no longer has the offset to read next. `waybill source list` shows it."
