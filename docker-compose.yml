# Kafka, PostgreSQL and the monitor on one machine. docs/operations.md has the commands.
name: mcc-monitor

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # The other containers use kafka:19092, and producers on this machine 127.0.0.1:9092.
      KAFKA_LISTENERS: INSIDE://kafka:19092,HOST://kafka:9092,CONTROLLER://kafka:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/kafka/19092"]
      interval: 5s
      start_period: 60s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: monitor
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put one in .env, as docs/operations.md shows}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, monitor]
      interval: 5s
      start_period: 60s

  monitor:
    build: .
    restart: unless-stopped
    command: [run]
    environment:
      MCC_MONITOR_CONFIG: /etc/mcc-monitor/compose.yaml
      KAFKA_BOOTSTRAP_SERVERS: kafka:19092
      PGHOST: postgres
      PGPASSWORD: ${POSTGRES_PASSWORD:?put one in .env, as docs/operations.md shows}
      MONITOR_TOKEN: ${MONITOR_TOKEN:?put one in .env, as docs/operations.md shows}
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./config:/etc/mcc-monitor:ro", "monitor:/var/lib/mcc-monitor"]
    stop_grace_period: 30s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

  traffic:
    profiles: [demo]
    build: .
    entrypoint: [python, -m, monitor.demo.send, "kafka:19092"]
    healthcheck: {disable: true}
    cap_drop: [ALL]
    depends_on:
      kafka: {condition: service_healthy}

volumes:
  kafka:
  postgres:
  monitor:
