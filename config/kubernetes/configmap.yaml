# Add your sources, models and channels; ../monitor.yaml has examples. docs/kubernetes.md has the commands.
apiVersion: v1
kind: ConfigMap
metadata:
  name: mcc-monitor
data:
  monitor.yaml: |
    database: "${DATABASE_URL}"
    schema: mcc_monitor

    kafka:
      bootstrap_servers: "${KAFKA_BOOTSTRAP_SERVERS}"

    http:
      listen: 0.0.0.0:8080
      token: "${MONITOR_TOKEN}"
      read_token: "${MONITOR_READ_TOKEN}"
      public_url: http://localhost:8080   # where the links in alerts lead; give your Ingress's address
