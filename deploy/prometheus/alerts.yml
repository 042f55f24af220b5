groups:
  - name: tranche
    rules:
      - alert: TrancheDown
        expr: up{job="tranche"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Tranche on {{ $labels.instance }} does not answer. Running jobs go on."
      - alert: TrancheStoreUnwritable
        expr: tranche_store_writable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Tranche on {{ $labels.instance }} cannot write to its store. Check its disk."
      - alert: TrancheCardUnhealthy
        expr: tranche_card_healthy == 0 and tranche_card_drained == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Card {{ $labels.gpu }} of {{ $labels.instance }} takes no work. See tranche status."
      - alert: TrancheCardHot
        expr: DCGM_FI_DEV_GPU_TEMP > 85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Card {{ $labels.gpu }} of {{ $labels.instance }} is at {{ $value }} C."
      - alert: TrancheOutsideUse
        expr: tranche_card_outside_memory_bytes > 2 ^ 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Something outside Tranche holds card {{ $labels.gpu }} of {{ $labels.instance }}."
      - alert: TrancheCreditsLow
        expr: 0 < tranche_project_credits_left_seconds < 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Project {{ $labels.project }} has credits for {{ $value | humanizeDuration }}."
      - alert: TrancheProjectHalted
        expr: tranche_project_halted == 1 and on (instance, project) sum by (instance, project) (tranche_jobs) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Project {{ $labels.project }} has work, and no credits or GPU-hours."
      - alert: TrancheLongWait
        expr: tranche_queue_longest_wait_seconds > 86400
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "A job of project {{ $labels.project }} has waited for over a day. See tranche why."
      - alert: TrancheIdleSlice
        expr: tranche_slice_utilization_ratio < 0.01
        for: 4h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.holder }} of {{ $labels.user }} has left card {{ $labels.gpu }} idle for 4 hours."
      - alert: TrancheWebhookFailing
        expr: tranche_notices_waiting > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The webhook takes no notices. See the log of {{ $labels.instance }}."
