# For `promtool test rules`. Each alert must fire for the instance `bad`, and not for `good`.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - { series: 'weir_ready{instance="bad"}', values: 0x30 }
      - { series: 'weir_ready{instance="good"}', values: 1x30 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirNotReady",alertstate="firing"})
        eval_time: 25m
        exp_samples: &only-bad [{ labels: '{instance="bad"}', value: 1 }]

  - interval: 1m
    input_series:
      - { series: 'weir_broker_oldest_request_seconds{instance="bad"}', values: 0+60x30 }
      - { series: 'weir_broker_oldest_request_seconds{instance="good"}', values: 0.1x30 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirBrokerSlow",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'weir_request_broker_seconds_bucket{instance="bad",api="Produce",le="2.5"}', values: 0x30 }
      - { series: 'weir_request_broker_seconds_bucket{instance="good",api="Produce",le="2.5"}', values: 0+60x30 }
      - { series: 'weir_request_broker_seconds_bucket{instance="bad",api="Produce",le="10"}', values: 0+60x30 }
      - { series: 'weir_request_broker_seconds_bucket{instance="good",api="Produce",le="10"}', values: 0+60x30 }
      - { series: 'weir_request_broker_seconds_bucket{instance="bad",api="Produce",le="+Inf"}', values: 0+60x30 }
      - { series: 'weir_request_broker_seconds_bucket{instance="good",api="Produce",le="+Inf"}', values: 0+60x30 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirBrokerSlow",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'weir_reply_errors_total{instance="bad"}', values: 0+60x30 }
      - { series: 'weir_reply_errors_total{instance="good"}', values: 0+1x30 }
      - { series: 'weir_reply_errors_total{instance="good",code="29"}', values: 0+60x30 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirBrokerErrors",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'weir_reply_errors_total{instance="bad",code="29"}', values: 0+60x30 }
      - { series: 'weir_reply_errors_total{instance="good",code="19"}', values: 0+60x30 }
      - { series: 'weir_reply_errors_total{instance="good",api="Fetch",code="2"}', values: 0+60x30 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirClientErrors",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'weir_broker_throttled_seconds_total{instance="bad"}', values: 0+30x30 }
      - { series: 'weir_broker_throttled_seconds_total{instance="good"}', values: 0+1x30 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirBrokerThrottling",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'weir_client_paused_connections{instance="bad",reason="client_not_reading"}', values: 1x30 }
      - { series: 'weir_client_paused_connections{instance="good",reason="client_not_reading"}', values: 1 1 stale }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirClientNotReading",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'weir_client_paused_seconds_total{instance="bad"}', values: 0+50x30 }
      - { series: 'weir_client_paused_seconds_total{instance="good"}', values: 0+50x30 }
      - { series: 'weir_client_paused_connections{instance="good",reason="rate_limit"}', values: 1x30 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirClientHeldBack",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'weir_connections_closed_total{instance="bad",reason="login_failed"}', values: 0+60x30 }
      - { series: 'weir_connections_closed_total{instance="good",reason="client_closed"}', values: 0+60x30 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirConnectionsFailing",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'process_cpu_seconds_total{instance="bad"}', values: 0+59x30 }
      - { series: 'process_cpu_seconds_total{instance="good"}', values: 0+59x30 }
      - { series: 'weir_threads{instance="bad"}', values: 1x30 }
      - { series: 'weir_threads{instance="good"}', values: 2x30 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirSaturated",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'weir_config_last_reload_successful{instance="bad"}', values: 0x30 }
      - { series: 'weir_config_last_reload_successful{instance="good"}', values: 1x30 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirConfigRejected",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'weir_faults_live{instance="bad"}', values: 1x30 }
      - { series: 'weir_faults_live{instance="good"}', values: 0x30 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirFaultInjected",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'weir_certificate_expiry_timestamp_seconds{instance="bad"}', values: 86400x30 }
      - { series: 'weir_certificate_expiry_timestamp_seconds{instance="good"}', values: 8640000x30 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirCertificateExpiring",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'weir_findings{instance="bad",rule="stuck-consumer"}', values: 1x30 }
      - { series: 'weir_findings{instance="good",rule="stuck-consumer"}', values: 0x30 }
      - { series: 'weir_findings{instance="good",rule="uncompressed"}', values: 1x30 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirApplicationFailing",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'weir_findings{instance="bad",rule="uncompressed"}', values: 1x30 }
      - { series: 'weir_findings{instance="good",rule="uncompressed"}', values: 0x20 1x10 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirApplicationWasteful",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad

  - interval: 1m
    input_series:
      - { series: 'weir_group_committed_lag_records{instance="bad"}', values: 0+500x30 }
      - { series: 'weir_group_committed_lag_records{instance="good",group="catching-up"}', values: 900000-500x30 }
      - { series: 'weir_group_committed_lag_records{instance="good",group="commits-seldom"}', values: 0+9000x3 0+9000x3 0+9000x3 0+9000x3 0+9000x3 0+9000x3 0+9000x3 0+9000x3 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="WeirCommittedLagGrowing",alertstate="firing"})
        eval_time: 25m
        exp_samples: *only-bad
