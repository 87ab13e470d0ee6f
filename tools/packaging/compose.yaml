# Three nodes and one Kafka broker on one machine. See containers.md in the manual.
name: waybill

x-node: &node
  image: localhost/waybill:0.1.0
  pull_policy: never
  environment:
    WAYBILL_TOKEN: ${WAYBILL_TOKEN:?set it to the output of openssl rand -hex 32}
    WAYBILL_SECRET: ${WAYBILL_SECRET:?set it to the output of openssl rand -hex 32}
  configs:
    - {source: waybill, target: /etc/waybill/waybill.toml}
  depends_on:
    kafka: {condition: service_healthy}
  restart: unless-stopped
  # Longer than drain_grace_ms, so that running attempts can finish.
  stop_grace_period: 60s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  node-a:
    <<: *node
    command: [serve, --config, /etc/waybill/waybill.toml, --node, node-a, --advertise, "http://node-a:7420"]
    ports: ["127.0.0.1:7420:7420"]
    volumes: ["node-a:/var/lib/waybill"]
  node-b:
    <<: *node
    command: [serve, --config, /etc/waybill/waybill.toml, --node, node-b, --advertise, "http://node-b:7420"]
    ports: ["127.0.0.1:7421:7420"]
    volumes: ["node-b:/var/lib/waybill"]
  node-c:
    <<: *node
    command: [serve, --config, /etc/waybill/waybill.toml, --node, node-c, --advertise, "http://node-c:7420"]
    ports: ["127.0.0.1:7422:7420"]
    volumes: ["node-c:/var/lib/waybill"]

  kafka:
    image: docker.io/apache/kafka:4.4.0
    environment:
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_NODE_ID: "1"
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      # The image's default is outside the volume.
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "127.0.0.1:9092", --list]
      interval: 30s
      timeout: 30s
      start_period: 2m
    restart: unless-stopped
    stop_grace_period: 60s

configs:
  waybill:
    content: |
      listen = "0.0.0.0:7420"
      brokers = "kafka:9092"
      drain_grace_ms = 20_000

      [services.echo]
      command = ["cat"]

volumes:
  kafka:
  node-a:
  node-b:
  node-c:
