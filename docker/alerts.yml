groups:
  - name: keyphrase
    rules:
      - alert: KeyphraseDown
        expr: up{job="keyphrase"} == 0 or absent(up{job="keyphrase"})
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Prometheus cannot reach the service

      - alert: KeyphraseErrors
        expr: >-
          sum by (instance) (rate(keyphrase_request_duration_seconds_count{route=~"/keyphrases.*", status=~"5.."}[5m]))
          / sum by (instance) (rate(keyphrase_request_duration_seconds_count{route=~"/keyphrases.*"}[5m]))
          > 0.02
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Over 2% of requests get a 5xx

      - alert: KeyphraseSlow
        expr: >-
          histogram_quantile(0.99, sum by (instance, le)
          (rate(keyphrase_request_duration_seconds_bucket{route="/keyphrases", status="200"}[5m])))
          > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The slowest 1% of single papers take over a second

      # Large requests are left out: a bulk client that fills its share and retries is at work.
      - alert: KeyphraseSaturated
        expr: >-
          avg_over_time((keyphrase_queue_characters{size="small"}
          / keyphrase_queue_limit_characters{size="small"})[5m:15s]) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The queue is nearly full, and single papers are being refused

      - alert: KeyphraseWrongDevice
        expr: keyphrase_model_info{device="cpu", requested_device!="cpu"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The service fell back to the CPU. Set KEYPHRASE_DEVICE=cpu if that is meant.
