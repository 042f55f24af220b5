# For `promtool test rules`: those that join series fire for the right ones alone.
rule_files: [../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'tranche_card_healthy{gpu="0",instance="a"}', values: 0x30}
      - {series: 'tranche_card_drained{gpu="0",instance="a"}', values: 0x30}
      - {series: 'tranche_card_healthy{gpu="1",instance="a"}', values: 0x30}
      - {series: 'tranche_card_drained{gpu="1",instance="a"}', values: 1x30}
      - {series: 'tranche_project_credits_left_seconds{project="low"}', values: 3600x30}
      - {series: 'tranche_project_credits_left_seconds{project="spent"}', values: 0x30}
      - {series: 'tranche_project_halted{project="spent",instance="a"}', values: 1x30}
      - {series: 'tranche_jobs{project="spent",instance="a",state="suspended"}', values: 1x30}
      - {series: 'tranche_project_halted{project="over",instance="a"}', values: 1x30}
      - {series: 'tranche_jobs{project="over",instance="a",state="queued"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, gpu, project) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TrancheCardUnhealthy",gpu="0"}', value: 1}
          - {labels: '{alertname="TrancheCreditsLow",project="low"}', value: 1}
          - {labels: '{alertname="TrancheProjectHalted",project="spent"}', value: 1}
