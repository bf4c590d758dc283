# For the Prometheus Operator; without it, leave this file out. Add the labels that your Prometheus selects.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: mcc-monitor
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: mcc-monitor}
  endpoints:
    - port: http
      path: /metrics
      interval: 30s
      authorization:
        credentials: {name: mcc-monitor, key: MONITOR_READ_TOKEN}
