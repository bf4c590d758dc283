# The monitor of docker-compose.yml. Add your sources, models and channels; monitor.yaml has examples.

database: postgresql://monitor@/monitor   # the driver takes the rest from PGHOST and PGPASSWORD

kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS}

step: 10s                                 # brisk enough for the demo's traffic

http:
  listen: ${MONITOR_LISTEN:-0.0.0.0:8080} # of the container; the host publishes it on loopback only
  token: "${MONITOR_TOKEN}"
  public_url: http://127.0.0.1:8080
