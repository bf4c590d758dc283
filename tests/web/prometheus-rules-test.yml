rule_files: [../../config/prometheus-rules.yml]
tests:
  - name: a monitor that stops evaluating after 20 minutes, while it still answers
    interval: 1m
    input_series:
      - {series: 'mcc_monitor_evaluated_to_timestamp_seconds{job="m"}', values: 0+60x20 1200x20}
      - {series: 'mcc_monitor_complete_to_timestamp_seconds{job="m"}', values: 0+60x40}
      - {series: 'mcc_monitor_step_seconds{job="m"}', values: 60x40}
    alert_rule_test:
      - {eval_time: 25m, alertname: MccMonitorStale}
      - {eval_time: 35m, alertname: MccMonitorAbsent}
      - eval_time: 35m
        alertname: MccMonitorStale
        exp_alerts:
          - exp_labels: {job: m, severity: page}
            exp_annotations:
              summary: mcc-monitor has stopped judging models, so its quiet means nothing. Its /readyz says why.

  - name: an hourly step is not staleness
    interval: 1m
    input_series:
      - {series: 'mcc_monitor_evaluated_to_timestamp_seconds{job="m"}', values: 0x59}
      - {series: 'mcc_monitor_step_seconds{job="m"}', values: 3600x59}
    alert_rule_test:
      - {eval_time: 59m, alertname: MccMonitorStale}

  - name: a monitor that is gone
    interval: 1m
    input_series:
      - {series: 'mcc_monitor_complete_to_timestamp_seconds{job="m"}', values: 0+60x5 stale}
    alert_rule_test:
      - eval_time: 12m
        alertname: MccMonitorAbsent
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "No mcc-monitor worker answers, or none can read its database."}

  - name: a channel that takes nothing
    interval: 1m
    input_series:
      - {series: 'mcc_monitor_notices_waiting{job="m", channel="oncall"}', values: 1x20}
      - {series: 'mcc_monitor_notices_waiting{job="m", channel="log"}', values: 1 0x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: MccMonitorCannotNotify
        exp_alerts:
          - exp_labels: {job: m, channel: oncall, severity: page}
            exp_annotations: {summary: mcc-monitor has alerts that the channel oncall does not take.}
