# Kafka, Redis, two workers, a feed and the dashboard, whose log has the link to open.
# STIMMUNG_SOURCE chooses the feed, like "bluesky --only-lang de". From the host:
#   export STIMMUNG_KAFKA=127.0.0.1:9092 STIMMUNG_REDIS=redis://127.0.0.1:6379
# `--profile monitoring` adds Prometheus on 127.0.0.1:9090 and Grafana on 127.0.0.1:3000.
name: stimmung

x-servers: &servers
  STIMMUNG_KAFKA: kafka:19092
  STIMMUNG_REDIS: redis://redis:6379

x-stimmung: &stimmung
  build:
    context: .
    dockerfile: ops/Dockerfile
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    kafka:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:9092:9092
    environment:
      # Kafka opens its volume only under the id that it was formatted with: the image's default.
      CLUSTER_ID: 5L6g3nShT-eMCtK--X86sw
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 60s

  redis:
    image: redis:7.2-alpine
    restart: unless-stopped
    # What the learner has learned lives here, so every write goes to disk.
    command: [redis-server, --appendonly, "yes"]
    ports:
      - 127.0.0.1:6379:6379
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      timeout: 3s

  worker:
    <<: *stimmung
    # The port is open to the other containers only.
    command: [worker, --host, 0.0.0.0, --port, "8000"]
    deploy:
      replicas: 2
    environment: *servers
    healthcheck: &health
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/healthz")
      interval: 10s
      timeout: 5s
      start_period: 30s

  ingest:
    <<: *stimmung
    command: ingest ${STIMMUNG_SOURCE:-demo}
    # A file ends, and is not sent again.
    restart: on-failure
    environment:
      <<: *servers
      STIMMUNG_STATE: /home/stimmung/state
      STIMMUNG_MASTODON_URL:
      STIMMUNG_MASTODON_TOKEN:
      STIMMUNG_X_TOKEN:
    volumes:
      - cursors:/home/stimmung

  dashboard:
    <<: *stimmung
    # A container must listen on all its addresses, and that takes a token.
    command: dashboard --host 0.0.0.0 --port 8050 --new-token
    ports:
      - 127.0.0.1:8050:8050
    environment:
      <<: *servers
      STIMMUNG_DASHBOARD_TOKEN:
      STIMMUNG_WEBHOOK:
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8050/healthz")

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./ops/monitoring/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    restart: unless-stopped
    ports:
      - 127.0.0.1:3000:3000
    environment:
      # Anyone on this machine may look. There is no account, and so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/stimmung.json
    volumes:
      - ./ops/monitoring/grafana:/etc/grafana/provisioning:ro
    depends_on: [prometheus]

volumes:
  cursors:
  kafka:
  redis:
  prometheus:
