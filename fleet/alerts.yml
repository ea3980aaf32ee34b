# Prometheus alert rules. They expect the sensors under a job named weir.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: up{job="weir"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Unless it has a bypass, nothing crosses it."
      - alert: WeirLinkDown
        expr: weir_link_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no link on port {{ $labels.port }}."
      - alert: WeirLosesFrames
        expr: rate(weir_port_missed_total[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} loses frames before it can inspect them."
      - alert: WeirPaces
        expr: rate(weir_drop_total{reason="paced"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is short of time or memory, and slows flows down."
      - alert: WeirWorkerBusy
        expr: rate(weir_worker_busy_seconds_total[5m]) > 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.worker }} of {{ $labels.instance }} is nearly full."
      - alert: WeirMeetsLimits
        expr: rate(weir_uninspected_packets_total[5m]) > 0.001 * rate(weir_decoder_pkts_total[5m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over one packet in 1,000 meets a limit on {{ $labels.instance }}. Its limit events say which."
      - alert: WeirBlocksMore
        expr: rate(weir_drop_total{reason="rule"}[5m]) > 1 + 10 * rate(weir_drop_total{reason="rule"}[1h] offset 1h)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} blocks ten times as much as before. Ask it: weirctl why any."
      - alert: WeirUpdateFailed
        expr: increase(weir_reload_failed_total[30m]) + increase(weir_dataset_reloads_failed_total[30m]) + increase(weir_upgrade_failed_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has refused an update, and keeps what it had."
      - alert: WeirRulesDiffer
        expr: min(weir_rules_loaded) != max(weir_rules_loaded)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The sensors do not all have the same number of rules."
      - alert: WeirLosesEvents
        expr: rate(weir_output_queue_full_total[5m]) + rate(weir_output_lines_lost_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot log all its events."
