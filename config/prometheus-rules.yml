# The monitor pages about models itself. These rules cover what it cannot report: its own silence.
# List this file under `rule_files` in prometheus.yml.
groups:
  - name: mcc-monitor
    rules:
      - alert: MccMonitorStale
        # Evaluation waits for the counts to be complete, so this covers a stalled reader too.
        expr: >
          time() - max by (job) (mcc_monitor_evaluated_to_timestamp_seconds)
          > max by (job) (mcc_monitor_step_seconds) + 300
        for: 5m
        labels:
          severity: page
        annotations:
          summary: mcc-monitor has stopped judging models, so its quiet means nothing. Its /readyz says why.

      - alert: MccMonitorAbsent
        expr: absent(mcc_monitor_complete_to_timestamp_seconds)
        for: 5m
        labels:
          severity: page
        annotations:
          summary: No mcc-monitor worker answers, or none can read its database.

      - alert: MccMonitorCannotNotify
        expr: min by (job, channel) (mcc_monitor_notices_waiting) > 0
        for: 15m
        labels:
          severity: page
        annotations:
          summary: mcc-monitor has alerts that the channel {{ $labels.channel }} does not take.
