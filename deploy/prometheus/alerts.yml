# Each alert has a section of the same name in docs/troubleshooting.md.
groups:
  - name: weir
    rules:
      - alert: WeirNotReady
        expr: weir_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot serve clients. /readyz says why."

      - alert: WeirBrokerSlow
        expr: |
          weir_broker_oldest_request_seconds > 10
          or
          histogram_quantile(0.99, sum without (api) (
            rate(weir_request_broker_seconds_bucket{api="Produce"}[5m])
          )) > 2.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Broker {{ $labels.broker }} is slow to answer {{ $labels.instance }}."

      # The codes that are left out are a client's own mistakes, except damaged records in a fetch.
      - alert: WeirBrokerErrors
        expr: |
          rate(weir_reply_errors_total{code!~"1|2|3|4|10|17|18|21|23|24|26|29|30|31|32|33|34|35|42|43|44|45|46|47|48|49|50|53|58|59|76|81|82|87|90|100|111|112|120|121|128"}[5m]) > 0.1
          or
          rate(weir_reply_errors_total{code="2", api=~".*Fetch"}[5m]) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Broker {{ $labels.broker }} answers {{ $labels.api }} with error {{ $labels.code }}."

      - alert: WeirClientErrors
        expr: |
          rate(weir_reply_errors_total{code=~"1|2|3|4|10|17|18|21|23|24|26|29|30|31|32|33|34|35|42|43|44|45|46|47|48|49|50|53|58|59|76|81|82|87|90|100|111|112|120|121|128"}[5m]) > 0.1
          unless
          weir_reply_errors_total{code="2", api=~".*Fetch"}
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A client of {{ $labels.instance }} causes error {{ $labels.code }}. weir top names it."

      - alert: WeirBrokerThrottling
        expr: rate(weir_broker_throttled_seconds_total[5m]) > 0.25
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "Broker {{ $labels.broker }} throttles the clients of {{ $labels.instance }}."

      - alert: WeirClientNotReading
        expr: weir_client_paused_connections{reason="client_not_reading"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.client_id }} has stopped reading its replies."

      - alert: WeirClientHeldBack
        expr: |
          rate(weir_client_paused_seconds_total[5m]) > 0.5
          unless ignoring (reason) max_over_time(weir_client_paused_connections{reason="rate_limit"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.client_id }} sends faster than the brokers take it."

      - alert: WeirApplicationFailing
        expr: weir_findings{rule=~"login-failed|not-authorized|missing-topic|stuck-consumer|rebalance-loop|producer-churn"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has found {{ $labels.rule }}. weir doctor names the client and the fix."

      - alert: WeirApplicationWasteful
        expr: weir_findings{rule!~"login-failed|not-authorized|missing-topic|stuck-consumer|rebalance-loop|producer-churn"} > 0
        for: 20m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} has found {{ $labels.rule }}. weir doctor names the client and the fix."

      # The lowest value in five minutes leaves out what builds up between two commits.
      - alert: WeirCommittedLagGrowing
        expr: |
          min_over_time(weir_group_committed_lag_records[5m])
            > min_over_time(weir_group_committed_lag_records[5m] offset 5m) + 1000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Group {{ $labels.group }} falls further behind in {{ $labels.topic }}."

      - alert: WeirConnectionsFailing
        expr: rate(weir_connections_closed_total{reason!~"client_closed|broker_closed|shutdown|rerouted"}[5m]) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} closes connections for {{ $labels.reason }}. Its log has the fix."

      - alert: WeirSaturated
        expr: |
          rate(process_cpu_seconds_total[5m]) / weir_threads > 0.9
          or weir_connections_open / weir_connections_limit > 0.9
          or rate(weir_paused_seconds_total{reason="memory"}[5m]) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is short of CPU, connections or buffer memory."

      - alert: WeirFaultInjected
        expr: weir_faults_live > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is injecting a fault, which may have been forgotten."

      - alert: WeirConfigRejected
        expr: weir_config_last_reload_successful == 0 or weir_files_rejected > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} rejected a changed file, and would not start with it. Its log says which."

      - alert: WeirCertificateExpiring
        expr: weir_certificate_expiry_timestamp_seconds - time() < 7 * 24 * 3600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "--{{ $labels.setting }} of {{ $labels.instance }} expires within a week."
