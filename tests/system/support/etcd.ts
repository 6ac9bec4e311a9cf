import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createFixture, type Fixture } from "../../support/fixture";
import { Cluster, readOutput } from "./cluster";

const CERTIFICATE_SCRIPT = join(__dirname, "../../../examples/etcd/create-certificates.sh");

export class EtcdCluster extends Cluster {
  readonly switchoverLogPattern = /starts leadership transfer/;
  private readonly certificateDirectory = this.fixture.stack.directory;

  constructor(fixture: Fixture) {
    super(fixture, {
      example: "etcd",
      setName: "etcd",
      mountPaths: { etcd: "/srv/etcd" },
      brokenImageScript: "echo ETCD_PEER_TRUSTED_CA_FILE=/etc/ssl/certs/ca-certificates.crt >>/etc/default/etcd",
    });
  }

  override async deploy(): Promise<this> {
    await readOutput(CERTIFICATE_SCRIPT, this.addresses, this.certificateDirectory);
    const readPem = (name: string) => readFileSync(join(this.certificateDirectory, name), "utf8");
    Object.assign(this.fixture.stack.config, {
      caCertificate: readPem("ca.crt"),
      memberCertificate: readPem("member.crt"),
      memberKey: { secret: readPem("member.key") },
      clientCertificate: readPem("client.crt"),
      clientKey: { secret: readPem("client.key") },
    });
    return super.deploy();
  }

  isLeader(replicaIndex: number): boolean {
    const args = [...this.getClientArgs([`${this.addresses[replicaIndex]}`]), "endpoint", "status"];
    const { stdout } = spawnSync("etcdctl", args, { env: { PATH: process.env.PATH }, encoding: "utf8" });
    return stdout.split(", ")[4] === "true";
  }

  async readKeys(): Promise<number[]> {
    const output = await readOutput("etcdctl", [...this.getClientArgs(), "get", "--prefix", "--keys-only", "writes/"]);
    return [...output.matchAll(/\d+/g)].map(([key]) => Number(key));
  }

  /** The client starts on the leader, which an update of another member must not disturb. */
  protected getWriterArgs(): string[] {
    const leaderAddresses = this.addresses.filter((_, index) => this.isLeader(index));
    return ["etcd", this.certificateDirectory, ...new Set([...leaderAddresses, ...this.addresses])];
  }

  private getClientArgs(addresses = this.addresses): string[] {
    const files = { cacert: "ca.crt", cert: "client.crt", key: "client.key" };
    return [
      `--endpoints=${addresses.map((address) => `https://${address}:2379`).join(",")}`,
      ...Object.entries(files).map(([flag, name]) => `--${flag}=${join(this.certificateDirectory, name)}`),
    ];
  }
}

export async function deployEtcd(): Promise<EtcdCluster> {
  return new EtcdCluster(await createFixture({ guests: {} })).deploy();
}
