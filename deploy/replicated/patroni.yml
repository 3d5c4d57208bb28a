# What all members share. Names, addresses and passwords come from docker-compose.yml.
scope: hopcount

etcd3:
  hosts: etcd-1:2379,etcd-2:2379,etcd-3:2379

restapi:
  listen: 0.0.0.0:8008

# Read at the first start only. Change it later with `patronictl edit-config`.
bootstrap:
  dcs:
    ttl: 20 # The least that Patroni takes, and most of a failover's time.
    loop_wait: 1
    retry_timeout: 9
    synchronous_mode: true
    synchronous_mode_strict: true # With no standby, writes wait instead of going unprotected.
    failsafe_mode: true # Losing etcd alone demotes nobody.
    postgresql:
      parameters:
        max_connections: 300
        wal_keep_size: 256MB
        max_slot_wal_keep_size: 4GB # Or a member that stays away could fill the others' disks.
  initdb: [data-checksums, { encoding: UTF8 }]
  post_bootstrap: psql --command "CREATE DATABASE hopcount"

postgresql:
  listen: 0.0.0.0:5432
  data_dir: /var/lib/postgresql/data/cluster
  pgpass: /tmp/pgpass
  authentication:
    superuser: { username: hopcount }
    replication: { username: replicator }
  pg_hba:
    - host all all all scram-sha-256
    - host replication replicator all scram-sha-256
  parameters:
    # For a frozen peer.
    wal_sender_timeout: 5s
    wal_receiver_timeout: 5s
  # An old leader may hold commits that nobody else has, and that it never confirmed.
  use_pg_rewind: true
  remove_data_directory_on_rewind_failure: true

# A container has none. On machines of their own, use one: it ends a primary whose Patroni hangs.
watchdog:
  mode: "off"
