# For promtool test rules: each alert fires on its condition, and none fires on a healthy node.
rule_files: [../../../../tools/monitoring/alerts.yml]
tests:
  - name: healthy
    interval: 1m
    input_series:
      - {series: 'up{job="waybill"}', values: 1x90}
      - {series: waybill_ready, values: 1x90}
      - {series: waybill_shards, values: 8x90}
      - {series: 'waybill_shards_owned{instance="a"}', values: 5x90}
      - {series: 'waybill_shards_owned{instance="b"}', values: 3x90}
      - {series: 'waybill_http_replies_total{code="404"}', values: 0+9x90}
      - {series: 'waybill_commit_duration_seconds_bucket{le="0.005"}', values: 0+9x90}
      - {series: 'waybill_commit_duration_seconds_bucket{le="+Inf"}', values: 0+9x90}
      - {series: waybill_view_lag_bytes, values: 9000x90}
      - {series: waybill_task_topics_blocked, values: 0x90}
      - {series: waybill_source_failing, values: 0x90}
      - {series: waybill_source_lost_partitions, values: 0x90}
      - {series: waybill_oldest_waiting_seconds, values: 60x90}
      - {series: 'waybill_tasks{status="DONE"}', values: 9x90}
      - {series: 'waybill_tasks_finished_total{status="DONE"}', values: 0+99x90}
      - {series: 'waybill_tasks_finished_total{status="FAILED"}', values: 0+1x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 80m, exp_samples: []}
  - name: unhealthy
    interval: 1m
    input_series:
      - {series: waybill_ready, values: 0x90}
      - {series: waybill_shards, values: 8x90}
      - {series: waybill_shards_owned, values: 5x90}
      - {series: 'waybill_http_replies_total{code="503"}', values: 0+9x90}
      - {series: 'waybill_commit_duration_seconds_bucket{le="1"}', values: 0+9x90}
      - {series: 'waybill_commit_duration_seconds_bucket{le="+Inf"}', values: 0+9x90}
      - {series: waybill_view_lag_bytes, values: 20000000x90}
      - {series: waybill_task_topics_blocked, values: 1x90}
      - {series: waybill_source_failing, values: 1x90}
      - {series: waybill_source_lost_partitions, values: 1x90}
      - {series: waybill_oldest_waiting_seconds, values: 0+60x90}
      - {series: 'waybill_tasks{status="ABORTED"}', values: 1x90}
      - {series: 'waybill_tasks{status="HELD"}', values: 1x90}
      - {series: 'waybill_tasks_finished_total{status="DONE"}', values: 0+9x90}
      - {series: 'waybill_tasks_finished_total{status="FAILED"}', values: 0+1x90}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 80m
        exp_samples: [{labels: "{}", value: 12}]
