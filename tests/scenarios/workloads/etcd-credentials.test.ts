import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { requestGuest } from "../../../provider/clients/guest";
import { getEtcd } from "../../../tools/programs/packaged";
import { createCertificate } from "../../support/certificates";
import { runFailingUp, runUp } from "../../support/commands";
import { type Daemon, getFreePort, startDaemon } from "../../support/daemon";
import { pauseClockDuring } from "../../support/fake-clock";
import { closeFixtures, createInProcessFixture } from "../../support/fixture";
import { workloadApis } from "../../support/in-process-runtime";
import { buildWorkloadArgs } from "./cluster-stub";

describe("the etcd workload, with a real etcd that requires a client certificate", () => {
  let etcd: Daemon;
  let tls: { scheme: "https"; caCertificate: string; clientCertificate: string; clientKey: string };
  const send = (port: number, path: string, body?: object) =>
    requestGuest({ address: "127.0.0.1", timeoutSeconds: 20, http: { ...tls, port, path }, body }) as Promise<any>;

  function createFixture() {
    const fixture = createInProcessFixture({ guests: { ports: [etcd.port] } });
    workloadApis.set(fixture.sim, (call) => pauseClockDuring(requestGuest({ ...call, address: "127.0.0.1" })));
    return fixture;
  }
  const buildArgs = (settings: object) =>
    buildWorkloadArgs(
      { etcd: { port: etcd.port, timeoutSeconds: 20, ...settings } },
      { replicas: 1, timeouts: { readySeconds: 2 } },
    );

  beforeEach(async () => {
    const { cert, key } = createCertificate();
    tls = { scheme: "https", caCertificate: cert, clientCertificate: cert, clientKey: key };
    etcd = await startDaemon({
      program: await getEtcd(),
      async getArgs({ directory, port }) {
        writeFileSync(join(directory, "cert.pem"), cert);
        writeFileSync(join(directory, "key.pem"), key);
        return [
          ...["listen", "advertise"].map((flag) => `--${flag}-client-urls=https://127.0.0.1:${port}`),
          `--listen-peer-urls=http://127.0.0.1:${await getFreePort()}`,
          ...["--cert-file=cert.pem", "--key-file=key.pem", "--trusted-ca-file=cert.pem", "--client-cert-auth"],
          ...["--unsafe-no-fsync", "--bcrypt-cost=4"],
        ];
      },
      isReady: async ({ port }) => (await send(port, "/health")).status === 200,
    });
  });
  afterEach(async () => {
    await closeFixtures();
    etcd.stop();
  });

  it("is ready only with the certificate", async () => {
    const fixture = createFixture();
    const { output } = await runFailingUp(fixture, buildArgs({ scheme: "https", caCertificate: tls.caCertificate }));
    expect(output).to.match(/db-0 did not become ready: POST \S+\/v3\/maintenance\/status fails/);
    expect((await runUp(fixture, buildArgs(tls))).outputs.active).to.include({ index: 0, status: "READY" });
  });

  it("works before authentication is enabled, and logs in afterwards", async () => {
    const fixture = createFixture();
    const args = buildArgs({ ...tls, username: "root", password: "s3cret" });
    await runUp(fixture, args);
    for (const [path, body] of Object.entries({
      "user/add": { name: "root", password: "s3cret" },
      "role/add": { name: "root" },
      "user/grant": { user: "root", role: "root" },
      enable: {},
    }))
      expect(await send(etcd.port, `/v3/auth/${path}`, body)).to.include({ status: 200 });
    const { outputs } = await runUp(fixture, { ...args, restart: "now" });
    expect(fixture.downtimeOrder).to.eql(["db-0"]);
    expect(outputs.active).to.include({ index: 0, status: "READY" });
  });
});
