# Apache Kafka behind weir. The broker publishes no port, so the host can reach it only through weir.
#
#   docker compose up --build --detach
#   docker compose run --rm client        # a client in a container
#   kcat -b 127.0.0.1:19092 -C -t hello   # a client on the host
#   docker compose exec weir weir top     # who is slow, and why
#   docker compose --profile monitoring up --detach   # Grafana on 127.0.0.1:3000
name: weir

services:
  kafka:
    image: &kafka-image apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1

  weir:
    build: .
    depends_on: [kafka]
    environment:
      WEIR_UPSTREAM: kafka:9092
      # Published ports arrive on the container's own interface, but clients dial their loopback.
      WEIR_LISTEN: 0.0.0.0:19092
      WEIR_ADVERTISE: 127.0.0.1
      WEIR_BROKER_PORTS: 19093-19102
      WEIR_ADMIN_LISTEN: 0.0.0.0:19091
    ports:
      - 127.0.0.1:19091-19102:19091-19102
    read_only: true
    cap_drop: [ALL]

  # Shares weir's network, as an application does with its sidecar. Writes a record and reads it.
  client:
    image: *kafka-image
    profiles: [client]
    network_mode: service:weir
    working_dir: /opt/kafka/bin
    entrypoint: [bash, -ec]
    command:
      - |
        echo "hello through weir" |
          ./kafka-console-producer.sh --bootstrap-server 127.0.0.1:19092 --topic hello
        ./kafka-console-consumer.sh --bootstrap-server 127.0.0.1:19092 --topic hello \
          --from-beginning --max-messages 1

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
    ports:
      - 127.0.0.1:9090:9090

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    depends_on: [prometheus]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/weir.json
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/weir.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/weir.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/weir.json:ro
    ports:
      - 127.0.0.1:3000:3000
