import { spawnSync } from "node:child_process";
import { createFixture, type Fixture } from "../../support/fixture";
import { waitUntil } from "../../support/wait";
import { Cluster, readOutput } from "./cluster";

// With characters that YAML, a URL and a shell treat specially.
export const PASSWORD = `s3cret: "#1" $HOME`;

type ReplicationMode = "async" | "sync";

export class PatroniCluster extends Cluster {
  readonly switchoverLogPattern = /received switchover request/;
  /** Where the writer and `runSql` connect. */
  url = this.buildUrl(`${this.addresses.join(",")}/postgres?target_session_attrs=read-write`);

  constructor(fixture: Fixture) {
    super(fixture, {
      example: "patroni",
      setName: "db",
      mountPaths: { pgdata: "/srv/pgdata", etcd: "/srv/etcd" },
      brokenImageScript: "echo PATRONI_REPLICATION_PASSWORD=outdated >/etc/patroni_env.conf",
    });
    for (const user of ["superuser", "replication", "api"])
      fixture.stack.config[`${user}Password`] = { secret: PASSWORD };
  }

  buildUrl(location: string): string {
    return `postgresql://postgres:${encodeURIComponent(PASSWORD)}@${location}`;
  }

  isLeader(replicaIndex: number): boolean {
    const url = `http://${this.addresses[replicaIndex]}:8008/primary`;
    return spawnSync("curl", ["--fail", "--max-time", "10", url], { env: { PATH: process.env.PATH } }).status === 0;
  }

  async runSql(statement: string, url = this.url): Promise<string[]> {
    const output = await readOutput("psql", ["--no-psqlrc", "--quiet", "-At", "-c", statement, url]);
    return output.split("\n").filter(Boolean);
  }

  async readKeys(): Promise<number[]> {
    return (await this.runSql("SELECT key FROM writes")).map(Number);
  }

  /** Replaces the example's quorum commit with another of Patroni's replication modes. */
  async setReplicationMode(mode: ReplicationMode): Promise<void> {
    const response = await fetch(`http://${this.addresses[0]}:8008/config`, {
      method: "PATCH",
      headers: { Authorization: `Basic ${btoa(`patroni:${PASSWORD}`)}` },
      body: JSON.stringify({
        synchronous_mode: mode === "sync",
        postgresql: { parameters: { synchronous_standby_names: null } },
      }),
    });
    if (!response.ok) throw new Error(`PATCH /config returned ${response.status}: ${await response.text()}`);
    await waitUntil(`${mode} replication`, async () => {
      const states = await this.runSql("SELECT sync_state FROM pg_stat_replication ORDER BY 1");
      return states.join() === `async,${mode}`;
    });
  }

  protected getWriterArgs(): string[] {
    return ["postgres", this.url];
  }
}

export async function deployPatroni(mode?: ReplicationMode): Promise<PatroniCluster> {
  const cluster = await new PatroniCluster(await createFixture({ guests: {} })).deploy();
  await cluster.runSql("CREATE TABLE writes (key integer PRIMARY KEY)");
  if (mode) await cluster.setReplicationMode(mode);
  return cluster;
}
