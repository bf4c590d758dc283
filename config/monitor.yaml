# mcc-monitor run -c config/monitor.yaml
#
# This works as it is: the lines in force are the defaults, and those after a # are examples.
# docs/configuration.md lists every key. Write a secret as "${NAME}" to take it from the environment.

database: sqlite:///monitor.db          # or postgresql://monitor:${PASSWORD}@host/monitor

kafka:                                  # TLS and SASL: docs/kafka.md
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-localhost:9092}
  group_id: mcc-monitor

# With no sources, it reads the topics predictions and outcomes; one of them is enough.
# `mcc-monitor check` shows how your events are read, and suggests the lines to put here.
# sources:
#   - topic: scores
#     fields: {id: $key, score: result.risk, segments: [user.country]}
#   - topic: chargebacks
#     fields: {id: order.id, actual: {value: 1}}
#     where: {reason: [fraud, stolen_card]}
#     applies_to: "fraud*"
#   - file: exports/*.csv

step: 1m                                # how wide a bucket is, and how often the rules run
windows: [1h, 24h, 7d]                  # a bare number is the latest so many pairs
horizon: 30d                            # how long a prediction waits for its outcome

# Models need no entry: each appears with its first event, learns its own baseline, and is watched.
# models:
#   "*":
#     retire_after: 30d
#   fraud:
#     threshold: 0.8
#     labels: {chargeback: 1, settled: 0}
#     settle: 21d                       # judge a prediction only when it is this old,
#     default_outcome: 0                # with this label if none has come
#     floor: {mcc: 0.4, window: 24h, for: 5m}
#     tags: {team: risk}
#     runbook: https://wiki.example.com/fraud

# Alerts always go to the log, and to every channel here.
# channels:
#   oncall: {type: pagerduty, routing_key: "${PAGERDUTY_KEY}", severity: page}
#   team: {type: slack, url: "${SLACK_URL}"}
#   bot: {type: webhook, url: "${HOOK_URL}"}
# heartbeat_url: "${DEAD_MAN_URL}"

http:
  listen: 127.0.0.1:8080                # the dashboard and the API; any other address needs a token
