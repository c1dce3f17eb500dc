# Unit tests for `promtool test rules`. Instance "bad" sets each alert off, and "good" does not.
rule_files: [../../docker/alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="keyphrase", instance="bad"}', values: 0x10}
      - {series: 'up{job="keyphrase", instance="good"}', values: 1x8 0 1} # a restart
    alert_rule_test:
      - alertname: KeyphraseDown
        eval_time: 9m30s
        exp_alerts:
          - exp_labels: {severity: page, job: keyphrase, instance: bad}
            exp_annotations: {summary: Prometheus cannot reach the service}

  - interval: 1m
    input_series: []
    alert_rule_test:
      - alertname: KeyphraseDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: page, job: keyphrase}
            exp_annotations: {summary: Prometheus cannot reach the service}

  - interval: 1m
    input_series:
      - {series: 'keyphrase_request_duration_seconds_count{instance="bad", route="/keyphrases", status="200"}', values: 0+100x20}
      - {series: 'keyphrase_request_duration_seconds_count{instance="bad", route="/keyphrases/batch", status="503"}', values: 0+5x20}
      - {series: 'keyphrase_request_duration_seconds_count{instance="good", route="/keyphrases", status="429"}', values: 0+100x20}
      - {series: 'keyphrase_request_duration_seconds_count{instance="good", route="/keyphrases", status="500"}', values: 0+1x20}
    alert_rule_test:
      - alertname: KeyphraseErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: page, instance: bad}
            exp_annotations: {summary: Over 2% of requests get a 5xx}

  - interval: 1m
    input_series:
      - {series: 'keyphrase_request_duration_seconds_bucket{instance="bad", route="/keyphrases", status="200", le="1.0"}', values: 0+90x20}
      - {series: 'keyphrase_request_duration_seconds_bucket{instance="bad", route="/keyphrases", status="200", le="5.0"}', values: 0+100x20}
      - {series: 'keyphrase_request_duration_seconds_bucket{instance="bad", route="/keyphrases", status="200", le="+Inf"}', values: 0+100x20}
      - {series: 'keyphrase_request_duration_seconds_bucket{instance="good", route="/keyphrases", status="200", le="1.0"}', values: 0+100x20}
      - {series: 'keyphrase_request_duration_seconds_bucket{instance="good", route="/keyphrases", status="200", le="+Inf"}', values: 0+100x20}
      - {series: 'keyphrase_request_duration_seconds_bucket{instance="good", route="/keyphrases/batch", status="200", le="5.0"}', values: 0+100x20}
      - {series: 'keyphrase_request_duration_seconds_bucket{instance="good", route="/keyphrases/batch", status="200", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - alertname: KeyphraseSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: The slowest 1% of single papers take over a second}

  - interval: 1m
    input_series:
      - {series: 'keyphrase_queue_characters{instance="bad", size="small"}', values: 95x20}
      - {series: 'keyphrase_queue_limit_characters{instance="bad", size="small"}', values: 100x20}
      - {series: 'keyphrase_queue_characters{instance="good", size="large"}', values: 100x20}
      - {series: 'keyphrase_queue_limit_characters{instance="good", size="large"}', values: 100x20}
    alert_rule_test:
      - alertname: KeyphraseSaturated
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, size: small}
            exp_annotations: {summary: "The queue is nearly full, and single papers are being refused"}

  - interval: 1m
    input_series:
      - {series: 'keyphrase_model_info{instance="bad", device="cpu", requested_device="auto"}', values: 1x10}
      - {series: 'keyphrase_model_info{instance="good", device="cpu", requested_device="cpu"}', values: 1x10}
      - {series: 'keyphrase_model_info{instance="good", device="cuda", requested_device="auto"}', values: 1x10}
    alert_rule_test:
      - alertname: KeyphraseWrongDevice
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, device: cpu, requested_device: auto}
            exp_annotations: {summary: The service fell back to the CPU. Set KEYPHRASE_DEVICE=cpu if that is meant.}
