# The cluster shape with three of PostgreSQL, Redis and Kafka, on one host. See docs/failover.md.
# Copy .env.example to .env and fill it in. Then, from the project's root:
#   docker compose --env-file .env --file deploy/replicated/docker-compose.yml up --detach --build --wait
name: hopcount-replicated

x-settings: &settings
  HOPCOUNT_DATABASE_URL: &postgres-url postgresql://hopcount:${POSTGRES_PASSWORD:?set it in .env}@postgres-1:5432,postgres-2:5432,postgres-3:5432/hopcount
  HOPCOUNT_DATABASE_REPLICA_URL: *postgres-url
  HOPCOUNT_REDIS_URL: redis+sentinel://default:${REDIS_PASSWORD:?set it in .env}@172.29.82.21,172.29.82.22,172.29.82.23/hopcount/0?sentinel_password=${REDIS_PASSWORD:?set it in .env}
  HOPCOUNT_KAFKA_URL: kafka://kafka-1:9092,kafka-2:9092,kafka-3:9092

x-patroni-image: &patroni-image
  build: .
  restart: unless-stopped
  logging: { driver: local }
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-health: &health
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 2m

x-etcd: &etcd
  <<: *patroni-image
  command: [etcd]
  networks: [election]
  healthcheck:
    <<: *health
    test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:2379/health')"]

x-etcd-settings: &etcd-settings
  ETCD_DATA_DIR: /var/lib/postgresql/data/etcd
  ETCD_LISTEN_CLIENT_URLS: http://0.0.0.0:2379
  ETCD_LISTEN_PEER_URLS: http://0.0.0.0:2380
  ETCD_INITIAL_CLUSTER: etcd-1=http://etcd-1:2380,etcd-2=http://etcd-2:2380,etcd-3=http://etcd-3:2380
  # A busy host must cause no election, as each one renews Patroni's leases.
  ETCD_HEARTBEAT_INTERVAL: 300
  ETCD_ELECTION_TIMEOUT: 3000
  # Or Patroni's updates would fill its quota.
  ETCD_AUTO_COMPACTION_RETENTION: 1h

x-postgres: &postgres
  <<: *patroni-image
  networks: [default, election]
  shm_size: 256mb
  stop_grace_period: 1m
  depends_on: [etcd-1, etcd-2, etcd-3]
  healthcheck:
    <<: *health
    test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8008/health')"]

x-patroni-settings: &patroni-settings
  PATRONI_SUPERUSER_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
  PATRONI_REPLICATION_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
  PATRONI_RESTAPI_USERNAME: hopcount
  PATRONI_RESTAPI_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}

x-redis: &redis
  extends: { file: ../../docker-compose.yml, service: redis }
  user: redis
  # The file is written once, since the server keeps in it who leads.
  entrypoint:
    - sh
    - -c
    - 'umask 077; [ -e redis.conf ] || echo "$$FIRST_SETTINGS" >redis.conf; exec "$$0" redis.conf "$$@"'

x-redis-replica: &redis-replica
  <<: *redis
  environment:
    FIRST_SETTINGS: |
      masterauth ${REDIS_PASSWORD:?set it in .env}
      replicaof 172.29.82.11 6379

x-sentinel: &sentinel
  <<: *redis
  command: [redis-server, --sentinel]
  environment:
    FIRST_SETTINGS: |
      requirepass ${REDIS_PASSWORD:?set it in .env}
      sentinel monitor hopcount 172.29.82.11 6379 2
      sentinel auth-pass hopcount ${REDIS_PASSWORD:?set it in .env}
      sentinel down-after-milliseconds hopcount 3000
      sentinel failover-timeout hopcount 5000
  healthcheck:
    test: [CMD, redis-cli, -e, -p, "26379", ping]

x-kafka: &kafka
  extends: { file: ../../docker-compose.yml, service: kafka }

x-kafka-settings: &kafka-settings
  CLUSTER_ID: aG9wY291bnQtY2x1c3Rlcg
  KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka-1:9093,2@kafka-2:9093,3@kafka-3:9093
  KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 3
  KAFKA_MIN_INSYNC_REPLICAS: 2
  # How long the partitions of a dead broker wait.
  KAFKA_BROKER_SESSION_TIMEOUT_MS: 3000
  KAFKA_BROKER_HEARTBEAT_INTERVAL_MS: 500

services:
  balancer:
    extends: { file: ../../docker-compose.yml, service: balancer }

  clickhouse:
    extends: { file: ../../docker-compose.yml, service: clickhouse }

  redirect-1:
    extends: { file: ../../docker-compose.yml, service: redirect-1 }
    environment: *settings

  redirect-2:
    extends: { file: ../../docker-compose.yml, service: redirect-2 }
    environment: *settings

  api:
    extends: { file: ../../docker-compose.yml, service: api }
    environment: *settings

  enrich:
    extends: { file: ../../docker-compose.yml, service: enrich }
    environment: *settings

  count:
    extends: { file: ../../docker-compose.yml, service: count }
    environment: *settings

  store:
    extends: { file: ../../docker-compose.yml, service: store }
    environment: *settings

  migrate:
    extends: { file: ../../docker-compose.yml, service: migrate }
    environment: *settings
    # All three brokers, as a topic gets a replica on each one that is up.
    depends_on: !override
      clickhouse: { condition: service_healthy }
      postgres-1: { condition: service_healthy }
      postgres-2: { condition: service_healthy }
      postgres-3: { condition: service_healthy }
      sentinel-1: { condition: service_healthy }
      sentinel-2: { condition: service_healthy }
      sentinel-3: { condition: service_healthy }
      kafka-1: { condition: service_healthy }
      kafka-2: { condition: service_healthy }
      kafka-3: { condition: service_healthy }

  etcd-1:
    <<: *etcd
    environment:
      <<: *etcd-settings
      ETCD_NAME: etcd-1
      ETCD_ADVERTISE_CLIENT_URLS: http://etcd-1:2379
      ETCD_INITIAL_ADVERTISE_PEER_URLS: http://etcd-1:2380
    volumes: ["etcd-1:/var/lib/postgresql/data"]

  etcd-2:
    <<: *etcd
    environment:
      <<: *etcd-settings
      ETCD_NAME: etcd-2
      ETCD_ADVERTISE_CLIENT_URLS: http://etcd-2:2379
      ETCD_INITIAL_ADVERTISE_PEER_URLS: http://etcd-2:2380
    volumes: ["etcd-2:/var/lib/postgresql/data"]

  etcd-3:
    <<: *etcd
    environment:
      <<: *etcd-settings
      ETCD_NAME: etcd-3
      ETCD_ADVERTISE_CLIENT_URLS: http://etcd-3:2379
      ETCD_INITIAL_ADVERTISE_PEER_URLS: http://etcd-3:2380
    volumes: ["etcd-3:/var/lib/postgresql/data"]

  postgres-1:
    <<: *postgres
    environment:
      <<: *patroni-settings
      PATRONI_NAME: postgres-1
      PATRONI_POSTGRESQL_CONNECT_ADDRESS: postgres-1:5432
      PATRONI_RESTAPI_CONNECT_ADDRESS: postgres-1:8008
    volumes: ["postgres-1:/var/lib/postgresql/data"]

  postgres-2:
    <<: *postgres
    environment:
      <<: *patroni-settings
      PATRONI_NAME: postgres-2
      PATRONI_POSTGRESQL_CONNECT_ADDRESS: postgres-2:5432
      PATRONI_RESTAPI_CONNECT_ADDRESS: postgres-2:8008
    volumes: ["postgres-2:/var/lib/postgresql/data"]

  postgres-3:
    <<: *postgres
    environment:
      <<: *patroni-settings
      PATRONI_NAME: postgres-3
      PATRONI_POSTGRESQL_CONNECT_ADDRESS: postgres-3:5432
      PATRONI_RESTAPI_CONNECT_ADDRESS: postgres-3:8008
    volumes: ["postgres-3:/var/lib/postgresql/data"]

  redis-1:
    <<: *redis
    environment:
      FIRST_SETTINGS: masterauth ${REDIS_PASSWORD:?set it in .env}
    networks: { default: { ipv4_address: 172.29.82.11 } }
    volumes: ["redis-1:/data"]

  redis-2:
    <<: *redis-replica
    networks: { default: { ipv4_address: 172.29.82.12 } }
    volumes: ["redis-2:/data"]

  redis-3:
    <<: *redis-replica
    networks: { default: { ipv4_address: 172.29.82.13 } }
    volumes: ["redis-3:/data"]

  sentinel-1:
    <<: *sentinel
    networks: { default: { ipv4_address: 172.29.82.21 } }
    volumes: ["sentinel-1:/data"]

  sentinel-2:
    <<: *sentinel
    networks: { default: { ipv4_address: 172.29.82.22 } }
    volumes: ["sentinel-2:/data"]

  sentinel-3:
    <<: *sentinel
    networks: { default: { ipv4_address: 172.29.82.23 } }
    volumes: ["sentinel-3:/data"]

  kafka-1:
    <<: *kafka
    environment:
      <<: *kafka-settings
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-1:9092
    volumes: ["kafka-1:/var/lib/kafka/data"]

  kafka-2:
    <<: *kafka
    environment:
      <<: *kafka-settings
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-2:9092
    volumes: ["kafka-2:/var/lib/kafka/data"]

  kafka-3:
    <<: *kafka
    environment:
      <<: *kafka-settings
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-3:9092
    volumes: ["kafka-3:/var/lib/kafka/data"]

networks:
  # Sentinel remembers servers by address, so theirs are fixed, outside the range that is handed out.
  default:
    ipam:
      config: [{ subnet: 172.29.82.0/24, ip_range: 172.29.82.128/25 }]
  # etcd asks for no password, so only PostgreSQL's members reach it.
  election:
    internal: true
  # These two are as in ../../docker-compose.yml.
  public:
    ipam:
      config: [{ subnet: 172.29.80.0/24 }]
  balanced:
    internal: true
    ipam:
      config: [{ subnet: 172.29.81.0/24 }]

volumes:
  spool-1:
  spool-2:
  api:
  geo:
  clickhouse:
  etcd-1:
  etcd-2:
  etcd-3:
  postgres-1:
  postgres-2:
  postgres-3:
  redis-1:
  redis-2:
  redis-3:
  sentinel-1:
  sentinel-2:
  sentinel-3:
  kafka-1:
  kafka-2:
  kafka-3:
