export interface ClusterSettings {
  /** The cluster's name in etcd. */
  scope: string;
  addresses: string[];
  passwords: { superuser: string; replication: string; api: string };
}

/** Turns Debian 12 into a member of the cluster. The set replaces `__NAME__` and `__ADDRESS__` for each replica. */
export function buildUserData({ scope, addresses, passwords }: ClusterSettings): string {
  // A JSON string is a YAML string, whatever characters it holds.
  const quote = JSON.stringify;
  return `
    #cloud-config
    packages: [patroni, postgresql-15, python3-etcd, etcd-server]
    write_files:
      - path: /etc/postgresql-common/createcluster.d/patroni.conf
        content: create_main_cluster = false
      - path: /etc/default/etcd
        defer: true
        content: |
          ETCD_NAME=__NAME__
          ETCD_DATA_DIR=/srv/etcd/data
          ETCD_INITIAL_CLUSTER=${addresses.map((address, index) => `db-${index}=http://${address}:2380`).join(",")}
          ETCD_LISTEN_PEER_URLS=http://__ADDRESS__:2380
          ETCD_INITIAL_ADVERTISE_PEER_URLS=http://__ADDRESS__:2380
          ETCD_LISTEN_CLIENT_URLS=http://__ADDRESS__:2379
          ETCD_ADVERTISE_CLIENT_URLS=http://__ADDRESS__:2379
          ETCD_LISTEN_METRICS_URLS=http://__ADDRESS__:2381
          ETCD_AUTO_COMPACTION_RETENTION=1h
          # Otherwise a member that was cut off forces an election when it returns.
          ETCD_PRE_VOTE=true
      - path: /etc/patroni/config.yml
        defer: true
        owner: postgres:postgres
        permissions: "0600"
        content: |
          scope: ${quote(scope)}
          name: __NAME__
          etcd3: { host: "__ADDRESS__:2379", use_proxies: true }
          restapi:
            listen: __ADDRESS__:8008
            connect_address: __ADDRESS__:8008
            authentication: { username: patroni, password: ${quote(passwords.api)} }
          bootstrap:
            initdb: [data-checksums, { encoding: UTF8 }]
            dcs:
              ttl: 20
              loop_wait: 1
              retry_timeout: 9
              postgresql:
                use_pg_rewind: true
                parameters:
                  # A commit waits for either replica, so neither a failover loses it nor a replica's reboot delays it.
                  synchronous_standby_names: ANY 1 (*)
                  wal_keep_size: 4GB
          postgresql:
            listen: __ADDRESS__:5432
            connect_address: __ADDRESS__:5432
            bin_dir: /usr/lib/postgresql/15/bin
            data_dir: /srv/pgdata/15
            authentication:
              superuser: { username: postgres, password: ${quote(passwords.superuser)} }
              replication: { username: replicator, password: ${quote(passwords.replication)} }
            pg_hba:
              - local all postgres peer
              - host all all samenet scram-sha-256
              - host replication replicator samenet scram-sha-256
    runcmd:
      # A new boot volume may give these users other ids.
      - "chown -R etcd: /srv/etcd"
      - "chown -R postgres: /srv/pgdata"
      - systemctl restart --no-block etcd patroni
  `;
}
