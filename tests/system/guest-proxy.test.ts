// Calls to a guest through Debian's microsocks and tinyproxy.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect } from "chai";
import { callGuest, requestGuest } from "../../provider/clients/guest";
import { NEW_IMAGE, NEW_IMAGE_NAME, PORT } from "../support/args";
import { createCertificate } from "../support/certificates";
import { runFailingUp, runUp } from "../support/commands";
import { type Daemon, type DaemonLocation, getFreePort, startDaemon } from "../support/daemon";
import { closeFixtures, createFixture } from "../support/fixture";
import { withHttpStub } from "../support/http-stub";

const PASSWORD = "proxy-pass.w0rd";
const TARGET = { address: "127.0.0.1", timeoutSeconds: 20 };

const PROXIES = {
  socks5: {
    program: "microsocks",
    getArgs: ({ port }: DaemonLocation) => ["-i", "127.0.0.1", "-p", String(port), "-u", "ci", "-P", PASSWORD],
  },
  http: {
    program: "tinyproxy",
    getArgs({ directory, port }: DaemonLocation) {
      writeFileSync(join(directory, "config"), `Listen 127.0.0.1\nPort ${port}\nBasicAuth ci ${PASSWORD}\n`);
      return ["-d", "-c", "config"];
    },
  },
};

for (const [scheme, options] of Object.entries(PROXIES))
  describe(`guestProxy with ${options.program}`, () => {
    let daemon: Daemon;
    const buildUrl = (password = PASSWORD.replace(".", "%2E")) => `${scheme}://ci:${password}@127.0.0.1:${daemon.port}`;
    const buildCall = (url: string) => ({
      ...TARGET,
      proxy: buildUrl(),
      http: { scheme: "http" as const, port: Number(new URL(url).port), path: "/status" },
    });
    before(async () => {
      daemon = await startDaemon({
        ...options,
        isReady: async ({ port }) => !(await callGuest({ ...TARGET, tcp: { port } })),
      });
    });
    after(() => daemon.stop());
    afterEach(closeFixtures);

    it("carries a request and its response, without the proxy's credentials", async () => {
      const response = await withHttpStub(
        (request, response) => {
          response.writeHead(412).write(`${request.method} ${request.url} ${request.headers["proxy-authorization"]} `);
          request.pipe(response);
        },
        (url) => requestGuest({ ...buildCall(url), body: { leader: "db-0" } }),
      );
      expect(response).to.eql({ status: 412, text: 'POST /status undefined {"leader":"db-0"}' });
    });

    it("passes a TCP check only if the guest's port is open", async () => {
      const check = (port: number) => callGuest({ ...TARGET, proxy: buildUrl(), tcp: { port } });
      expect(
        await withHttpStub(
          () => {},
          (url) => check(Number(new URL(url).port)),
        ),
      ).to.equal(undefined);
      expect(await check(await getFreePort())).to.include("through guestProxy");
    });

    it("times out on a guest that does not answer", async () => {
      const error = await withHttpStub(
        () => {},
        (url) => callGuest({ ...buildCall(url), timeoutSeconds: 0.2 }),
      );
      expect(error).to.equal("no answer within 0.2 s");
    });

    it("verifies the guest's certificate, and presents the client's", async () => {
      const [guest, client] = [createCertificate(), createCertificate()];
      const server = createServer({ ...guest, ca: client.cert, requestCert: true }, (_, response) =>
        response.end("ok"),
      );
      await once(server.listen(0, "127.0.0.1"), "listening");
      const { port } = server.address() as AddressInfo;
      const http = { scheme: "https", port, path: "/", clientCertificate: client.cert, clientKey: client.key } as const;
      const send = (caCertificate: string) =>
        requestGuest({ ...TARGET, proxy: buildUrl(), http: { ...http, caCertificate } });
      const results = [await send(guest.cert), await send(client.cert)];
      server.close();
      expect(results[0]).to.eql({ status: 200, text: "ok" });
      expect(results[1]).to.match(/CERT|SIGNATURE/);
    });

    it("carries a rollout's checks and hooks, and keeps its password secret", async () => {
      const fixture = await createFixture();
      const args = {
        beforeStop: { port: PORT },
        healthCheck: { tcp: { port: PORT }, intervalSeconds: 0.02, timeoutSeconds: 20 },
      };
      await runUp(fixture, { ...args, guestProxy: buildUrl(PASSWORD) });
      const { output } = await runFailingUp(fixture, { ...args, ...NEW_IMAGE, guestProxy: buildUrl("wrong-password") });
      expect(output).to.include("through guestProxy").and.not.include("wrong-password");
      expect([...fixture.sim.downtime, ...fixture.sim.guests.requests]).to.eql([]);

      await runUp(fixture, { ...args, ...NEW_IMAGE, guestProxy: buildUrl(PASSWORD) });
      expect(fixture.runningImages).to.eql([NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
      expect(fixture.sim.guests.requests).to.have.length(2);
      expect(fixture.stack.stateText()).to.not.include(PASSWORD);
    });
  });
