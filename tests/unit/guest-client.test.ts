import { once } from "node:events";
import { createServer } from "node:https";
import { type AddressInfo, createServer as createTcpServer } from "node:net";
import { expect } from "chai";
import { runCommand } from "../../provider/clients/command";
import { requestGuest } from "../../provider/clients/guest";
import { createCertificate } from "../support/certificates";
import { getFreePort } from "../support/daemon";
import { withHttpStub } from "../support/http-stub";

const buildCall = (port: number | string, timeoutSeconds = 20) => ({
  address: "127.0.0.1",
  timeoutSeconds,
  http: { scheme: "http" as const, port: Number(port), path: "/" },
});

describe("a request to a guest", () => {
  it("times out in the middle of a body, and refuses one that is too large", async () => {
    const send = (body: string, timeoutSeconds: number) =>
      withHttpStub(
        (_, response) => void response.write(body),
        (url) => requestGuest(buildCall(new URL(url).port, timeoutSeconds)),
      );
    expect(await send("{", 0.2)).to.equal("no answer within 0.2 s");
    expect(await send("x".repeat(2 ** 21), 20)).to.equal("the response exceeds 1048576 bytes");
  });

  it("checks the certificate against the address, or against the Host header", async () => {
    const { cert, key } = createCertificate();
    const server = createServer({ cert, key }, (request, response) => response.end(request.headers.host));
    await once(server.listen(0, "127.0.0.1"), "listening");
    const call = buildCall((server.address() as AddressInfo).port);
    const send = (options: object) => requestGuest({ ...call, http: { ...call.http, scheme: "https", ...options } });
    const results = await Promise.all([
      send({}),
      send({ insecure: true }),
      send({ caCertificate: cert, headers: { Host: "db.test" } }),
      send({ caCertificate: cert, headers: { Host: "other.test" } }),
    ]).finally(() => server.close());
    expect(results).to.eql([
      "DEPTH_ZERO_SELF_SIGNED_CERT",
      { status: 200, text: `127.0.0.1:${call.http.port}` },
      { status: 200, text: "db.test" },
      "ERR_TLS_CERT_ALTNAME_INVALID",
    ]);
  });

  for (const scheme of ["socks5", "http"])
    it(`never bypasses a ${scheme} proxy that is down or silent`, async () => {
      const send = (port: number | string, timeoutSeconds?: number) =>
        withHttpStub(
          (_, response) => response.end(),
          (url) =>
            requestGuest({ ...buildCall(new URL(url).port, timeoutSeconds), proxy: `${scheme}://127.0.0.1:${port}` }),
        );
      expect(await send(await getFreePort())).to.equal("through guestProxy: ECONNREFUSED");
      const silent = createTcpServer((socket) => socket.resume());
      await once(silent.listen(0, "127.0.0.1"), "listening");
      const result = await send((silent.address() as AddressInfo).port, 0.2).finally(() => silent.close());
      expect(result).to.equal("no answer within 0.2 s");
    });
});

describe("a command", () => {
  const run = (command: string[], timeoutSeconds = 20) => runCommand({ command, env: { GIVEN: "1" }, timeoutSeconds });

  it("gets its arguments as they are, its environment, and no input", async () => {
    expect((await run(["echo", "$GIVEN; *"])).stdout).to.equal("$GIVEN; *\n");
    expect(await run(["sh", "-c", "cat; echo $GIVEN"])).to.eql({ stdout: "1\n", stderr: "" });
  });

  it("fails with its reason and its output", async () => {
    expect(await run(["sh", "-c", "echo no >&2; exit 3"])).to.eql({
      stdout: "",
      stderr: "no\n",
      error: "exited with 3",
    });
    expect((await run(["no-such-program"])).error).to.equal('cannot start "no-such-program" (ENOENT)');
    expect((await run(["sleep", "60"], 0.2)).error).to.equal("did not end within 0.2 s");
    expect((await run(["yes"])).error).to.equal("printed more than 1048576 bytes");
  });
});
