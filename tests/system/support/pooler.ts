import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Daemon, startDaemon } from "../../support/daemon";
import { PASSWORD, type PatroniCluster } from "./patroni";

const POOLER_DIRECTORY = join(__dirname, "../../../examples/patroni/pooler");
const EXAMPLE_SUBNET = "10.10.0";

/** Runs the example's HAProxy and PgBouncer, and connects the cluster's clients and its switchover to them. */
export async function startPooler(cluster: PatroniCluster): Promise<PatroniCluster> {
  const { config } = cluster.fixture.stack;
  const address = `${config.subnet}.20`;
  const copyConfig = (name: string, directory: string) => {
    const text = readFileSync(join(POOLER_DIRECTORY, name), "utf8");
    writeFileSync(join(directory, name), text.replaceAll(EXAMPLE_SUBNET, `${config.subnet}`));
    return name;
  };
  const canQuery = (port: number) => cluster.runSql("SELECT 1", cluster.buildUrl(`${address}:${port}`)).then(Boolean);
  const stopWithCluster = (daemon: Daemon) => cluster.cleanup.defer(daemon.stop);

  await startDaemon({
    program: "/usr/sbin/haproxy",
    getArgs: ({ directory }) => ["-f", copyConfig("haproxy.cfg", directory)],
    isReady: () => canQuery(5000),
  }).then(stopWithCluster);
  await startDaemon({
    program: "/usr/sbin/pgbouncer",
    getArgs({ directory }) {
      chmodSync(directory, 0o755);
      writeFileSync(join(directory, "userlist.txt"), `"postgres" "${PASSWORD.replaceAll('"', '""')}"\n`);
      return ["--user=postgres", copyConfig("pgbouncer.ini", directory)];
    },
    isReady: () => canQuery(6432),
  }).then(stopWithCluster);
  config.pooler = address;
  cluster.url = cluster.buildUrl(`${address}:6432`);
  return cluster;
}
