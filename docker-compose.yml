# The cluster shape on one host. Copy .env.example to .env, fill it in, then:
#   docker compose up --detach --build --wait
name: hopcount

x-settings: &settings
  HOPCOUNT_DATA_DIR: /data
  HOPCOUNT_BASE_URL: ${HOPCOUNT_BASE_URL:?set it in .env to the address of the short links}
  HOPCOUNT_DATABASE_URL: postgresql://hopcount:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/hopcount
  HOPCOUNT_REDIS_URL: redis://default:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  HOPCOUNT_KAFKA_URL: kafka://kafka:9092
  HOPCOUNT_CLICKHOUSE_URL: http://hopcount:${CLICKHOUSE_PASSWORD:?set it in .env}@clickhouse:8123/hopcount

x-server: &server
  restart: unless-stopped
  logging:
    driver: local # rotates, which the default driver does not

x-health: &health
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 2m

x-role: &role
  <<: *server
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 15s
  environment:
    <<: *settings
    HOPCOUNT_PROBE_LISTEN: 0.0.0.0:8082
  volumes: ["geo:/data/geo:ro"]
  depends_on:
    migrate: { condition: service_completed_successfully }
  healthcheck:
    <<: *health
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8082/readyz')"]

x-redirect: &redirect
  <<: *role
  command: [redirect]
  environment:
    <<: *settings
    HOPCOUNT_LISTEN: 0.0.0.0:8080
    HOPCOUNT_PROBE_LISTEN: 0.0.0.0:8082
    HOPCOUNT_TRUSTED_PROXIES: 172.29.81.0/24${OUTER_PROXIES:+,${OUTER_PROXIES}}

services:
  balancer:
    <<: *server
    image: nginxinc/nginx-unprivileged:1.30.6-alpine
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # IPv4 only: Docker would relay IPv6 through a proxy that hides the visitor's address.
    ports: ["${PUBLIC_LISTEN:-0.0.0.0:8080}:8080"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]
    networks:
      public:
      balanced: { ipv4_address: 172.29.81.10 }
    depends_on:
      redirect-1: { condition: service_healthy }
      redirect-2: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8082/healthz"]

  # A spool holds clicks that Kafka has not taken yet: never remove one that is not empty.
  redirect-1:
    <<: *redirect
    volumes: ["spool-1:/data", "geo:/data/geo:ro"]
    networks:
      default:
      balanced: { ipv4_address: 172.29.81.11 }

  redirect-2:
    <<: *redirect
    volumes: ["spool-2:/data", "geo:/data/geo:ro"]
    networks:
      default:
      balanced: { ipv4_address: 172.29.81.12 }

  # Client commands run here too: docker compose exec api hopcount geo update
  api:
    <<: *role
    command: [api]
    environment:
      <<: *settings
      HOPCOUNT_API_LISTEN: 0.0.0.0:8081
      HOPCOUNT_API_URL: http://127.0.0.1:8081
      HOPCOUNT_API_KEY: ${HOPCOUNT_API_KEY:?set it in .env}
    ports: ["127.0.0.1:${API_PORT:-8081}:8081"]
    volumes: ["api:/data", "geo:/data/geo"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8081/readyz')"]

  enrich:
    <<: *role
    command: [stream, enrich]

  count:
    <<: *role
    command: [stream, count]

  store:
    <<: *role
    command: [stream, store]

  migrate:
    <<: *role
    command: [migrate]
    restart: "no"
    environment: *settings
    healthcheck: { disable: true }
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
      kafka: { condition: service_healthy }
      clickhouse: { condition: service_healthy }

  postgres:
    <<: *server
    image: postgres:17.11-alpine
    environment:
      POSTGRES_USER: hopcount
      POSTGRES_DB: hopcount
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      # Over TCP, which the image's temporary first-start server does not offer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=hopcount]

  redis:
    <<: *server
    image: redis:8.2.9-alpine
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env}
      - --maxmemory
      - ${REDIS_MEMORY:-512mb}
      - --maxmemory-policy
      - volatile-lru
      - --lazyfree-lazy-expire
      - "yes"
      - --lazyfree-lazy-eviction
      - "yes"
      # Everything here can be rebuilt, so a failed snapshot must not stop writes.
      - --stop-writes-on-bgsave-error
      - "no"
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    volumes: ["redis:/data"]
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, -e, ping]

  kafka:
    <<: *server
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # A spool deletes what Kafka acknowledges, and a lone broker has no replica to recover from.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
      # Retention deletes whole files, so a slow roll would keep addresses past their time.
      KAFKA_LOG_ROLL_HOURS: 6
    stop_grace_period: 1m
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *health
      # The port opens once the broker serves. Kafka's own tools would start a JVM for each check.
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/9092"]

  clickhouse:
    <<: *server
    image: clickhouse/clickhouse-server:26.11.3.10-alpine
    environment:
      CLICKHOUSE_DB: hopcount
      CLICKHOUSE_USER: hopcount
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?set it in .env}
      ANALYST_PASSWORD: ${ANALYST_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:${CLICKHOUSE_PORT:-8123}:8123"]
    ulimits:
      nofile: { soft: 262144, hard: 262144 }
    stop_grace_period: 1m
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./deploy/clickhouse-server.xml:/etc/clickhouse-server/config.d/hopcount.xml:ro
      - ./deploy/clickhouse-users.xml:/etc/clickhouse-server/users.d/hopcount.xml:ro
    healthcheck:
      <<: *health
      # By name, since the image's temporary first-start server answers on loopback.
      test: [CMD, wget, -q, --spider, "http://clickhouse:8123/ping"]

networks:
  public:
    ipam:
      config: [{ subnet: 172.29.80.0/24 }]
  # The redirectors believe X-Forwarded-For from this network. Its addresses are fixed so that
  # deploy/nginx.conf still holds after a redirector is replaced.
  balanced:
    internal: true
    ipam:
      config: [{ subnet: 172.29.81.0/24 }]

volumes:
  spool-1:
  spool-2:
  api:
  geo:
  postgres:
  redis:
  kafka:
  clickhouse:
