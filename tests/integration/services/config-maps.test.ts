import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { pipeline } from "node:stream";
import { expect } from "chai";
import { parse, stringify } from "yaml";
import { type ClusterSource, readConfigMap } from "../../../provider/clients/kubernetes/config-maps";
import { resolveContext } from "../../../provider/clients/kubernetes/kubeconfig";
import { getProxyUrl } from "../../../provider/clients/kubernetes/proxy";
import { withHttpStub, withSilentServer } from "../../support/http-stub";
import { type Cluster, startCluster } from "../../support/kubernetes";

const FOUND = { kind: "found", data: { identity: "db-1" } };
const VARIABLES = [
  "HOME",
  "USERPROFILE",
  "KUBECONFIG",
  "KUBERNETES_SERVICE_HOST",
  "KUBERNETES_SERVICE_PORT",
  "HTTPS_PROXY",
  "NO_PROXY",
  "no_proxy",
];

describe("reading a ConfigMap", function () {
  this.timeout(300_000);
  const originalEnv = { ...process.env };
  let cluster: Cluster;
  let namespace: string;
  let homeDirectory: string;

  /** Omits `cluster`, which has a test of its own. */
  async function readResult(source: ClusterSource, name = "identity") {
    const { cluster: _, ...result } = await readConfigMap(source, namespace, name);
    return result;
  }

  async function getReason(source: ClusterSource) {
    const result = await readResult(source);
    expect(result.kind).to.equal("unreadable");
    return (result as any).reason;
  }

  function writeHomeFile(name: string, content: string | Buffer) {
    const path = join(homeDirectory, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  }

  function editKubeconfig(edit: (entries: { cluster: any; user: any; config: any }) => unknown) {
    const config = parse(cluster.kubeconfig);
    edit({ cluster: config.clusters[0].cluster, user: config.users[0], config });
    return stringify(config);
  }

  const withServer = (server: string) => ({
    kubeconfig: editKubeconfig(({ cluster }) => Object.assign(cluster, { server })),
  });
  const withUser = (fields: object) => ({
    kubeconfig: editKubeconfig(({ user }) => Object.assign(user, { user: fields })),
  });

  before(async () => {
    cluster = await startCluster();
    namespace = await cluster.createNamespace();
    await cluster.setConfigMap(namespace, "identity", FOUND.data);
  });

  beforeEach(() => {
    homeDirectory = mkdtempSync(join(tmpdir(), "kube-home-"));
    for (const name of VARIABLES) delete process.env[name];
    Object.assign(process.env, { HOME: homeDirectory, USERPROFILE: homeDirectory });
  });

  afterEach(() => {
    for (const name of VARIABLES) {
      if (originalEnv[name] === undefined) delete process.env[name];
      else process.env[name] = originalEnv[name];
    }
    rmSync(homeDirectory, { recursive: true });
  });

  it("follows a ConfigMap as it is created, emptied and deleted", async () => {
    const source = { kubeconfig: cluster.kubeconfig };
    await cluster.setConfigMap(namespace, "moving", FOUND.data);
    expect(await readResult(source, "moving")).to.deep.equal(FOUND);
    await cluster.setConfigMap(namespace, "moving", {});
    expect(await readResult(source, "moving")).to.deep.equal({ kind: "found", data: {} });
    await cluster.deleteConfigMap(namespace, "moving");
    expect(await readResult(source, "moving")).to.deep.equal({ kind: "absent", contextNamespace: undefined });
  });

  it("takes YAML, JSON or a path, however it was saved", async () => {
    const windows = `\uFEFF${cluster.kubeconfig.replaceAll("\n", "\r\n")}`;
    const json = JSON.stringify(parse(cluster.kubeconfig));
    const literal = `\n${cluster.kubeconfig.replace(/^/gm, "    ")}`;
    for (const kubeconfig of [windows, json, `\uFEFF${json}`, literal, writeHomeFile("config", windows), "~/config"]) {
      expect(await readResult({ kubeconfig })).to.deep.equal(FOUND);
    }
  });

  it("uses the named context, and no other when that is missing", async () => {
    const kubeconfig = editKubeconfig(({ config }) => Object.assign(config, { "current-context": "missing" }));
    expect(await readResult({ kubeconfig, context: "test" })).to.deep.equal(FOUND);
    expect(await getReason({ kubeconfig: cluster.kubeconfig, context: "prod" })).to.include('no context "prod"');
  });

  it("looks in the home directory and KUBECONFIG at each call, where the first file wins", async () => {
    expect(await getReason({})).to.match(/no kubeconfig.*KUBECONFIG/);
    const forbidden = writeHomeFile(".kube/config", cluster.forbiddenKubeconfig);
    expect(await getReason({})).to.include("403");
    process.env.KUBECONFIG = [
      join(homeDirectory, "missing"),
      writeHomeFile("empty", ""),
      cluster.kubeconfigFile,
      forbidden,
    ].join(delimiter);
    expect(await readResult({})).to.deep.equal(FOUND);
    process.env.KUBECONFIG = join(homeDirectory, "missing");
    expect(await getReason({})).to.include("no file that KUBECONFIG lists");
  });

  it("names the cluster in every result, and the context's namespace if the ConfigMap is absent", async () => {
    const expectedCluster = `test (${new URL(cluster.url).host})`;
    const kubeconfig = editKubeconfig(({ config }) =>
      Object.assign(config.contexts[0].context, { namespace: "postgres" }),
    );
    expect(await readConfigMap({ kubeconfig }, "default", "identity")).to.deep.equal({
      kind: "absent",
      contextNamespace: "postgres",
      cluster: expectedCluster,
    });
    for (const kubeconfig of [cluster.kubeconfig, cluster.forbiddenKubeconfig]) {
      expect(await readConfigMap({ kubeconfig }, namespace, "identity")).to.include({ cluster: expectedCluster });
    }
  });

  it("merges a list of paths, as a k8s.Provider passes KUBECONFIG", async () => {
    const { users, ...config } = parse(cluster.kubeconfig);
    const paths = [writeHomeFile("a", stringify(config)), writeHomeFile("b", stringify({ users }))];
    expect(await readResult({ kubeconfig: paths.join(delimiter) })).to.deep.equal(FOUND);
  });

  describe("through a proxy", () => {
    /** Tunnels every CONNECT to the test cluster, and records its target. */
    async function withProxy(use: (url: string, targets: unknown[]) => Promise<void>) {
      const targets: unknown[] = [];
      const proxy = createServer().on("connect", (request, socket) => {
        targets.push(request.url);
        socket.write("HTTP/1.1 200 OK\r\n\r\n");
        pipeline(socket, connect(Number(new URL(cluster.url).port), "127.0.0.1"), socket, () => {});
      });
      await once(proxy.listen(0, "127.0.0.1"), "listening");
      await use(`http://127.0.0.1:${(proxy.address() as AddressInfo).port}`, targets).finally(() => proxy.close());
    }

    it("uses proxy-url for each of many consecutive and concurrent reads", () =>
      withProxy(async (url, targets) => {
        const kubeconfig = editKubeconfig(({ cluster }) => Object.assign(cluster, { "proxy-url": url }));
        for (let round = 0; round < 5; round++) {
          const results = await Promise.all([1, 2, 3].map(() => readResult({ kubeconfig })));
          expect(results).to.deep.equal([FOUND, FOUND, FOUND]);
        }
        expect(targets).to.deep.equal(Array(15).fill(new URL(cluster.url).host));
      }));

    it("uses HTTPS_PROXY, except for a loopback address", () =>
      withProxy(async (url, targets) => {
        process.env.HTTPS_PROXY = url;
        // A name under .localhost resolves to loopback, but is not exempt from the proxy.
        const fields = { server: "https://cluster.localhost:6443", "tls-server-name": "kubernetes" };
        expect(
          await readResult({ kubeconfig: editKubeconfig(({ cluster }) => Object.assign(cluster, fields)) }),
        ).to.deep.equal(FOUND);
        expect(await readResult({ kubeconfig: cluster.kubeconfig })).to.deep.equal(FOUND);
        expect(targets).to.deep.equal(["cluster.localhost:6443"]);
      }));

    it("matches NO_PROXY by name, domain, port and CIDR range", () => {
      const cases: [host: string, noProxy: string, isProxied: boolean][] = [
        ["api.example.test", "", true],
        ["api.example.test", "other.test, Example.test", false],
        ["api.example.test", ".example.test", false],
        ["api.example.test", "ample.test", true],
        ["api.example.test", "*", false],
        ["api.example.test", "api.example.test:443", false],
        ["api.example.test:6443", "api.example.test:443", true],
        ["192.0.2.1", "2001:db8::/32,192.0.2.0/24", false],
        ["192.0.2.1", "198.51.100.0/24", true],
        ["[2001:db8::1]", "2001:db8::/32", false],
      ];
      for (const [host, no_proxy, isProxied] of cases) {
        const proxyUrl = getProxyUrl(new URL(`https://${host}`), { https_proxy: "127.0.0.1:3128", no_proxy });
        expect(proxyUrl, `${host} with ${no_proxy}`).to.equal(isProxied ? "http://127.0.0.1:3128" : undefined);
      }
    });
  });

  it("impersonates a user with each of its groups", async () => {
    const user = { token: cluster.token, as: "alice" };
    expect(await getReason(withUser(user))).to.include("403");
    const identity = {
      "as-groups": ["developers", "system:masters"],
      "as-uid": "7",
      "as-user-extra": { "example.test/scope": ["a", "b"] },
    };
    expect(await readResult(withUser({ ...user, ...identity }))).to.deep.equal(FOUND);
  });

  it("passes the cluster to a credential plugin with provideClusterInfo", async () => {
    const outputPath = writeHomeFile("request.json", "");
    const script = "fs.writeFileSync(process.argv[1], process.env.KUBERNETES_EXEC_INFO); console.log(process.argv[2])";
    const args = ["-e", script, outputPath, JSON.stringify({ status: { token: cluster.token } })];
    const kubeconfig = editKubeconfig(({ cluster, user }) => {
      cluster.extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "db" } }];
      user.user = { exec: { command: process.execPath, args, provideClusterInfo: true } };
    });
    expect(await readResult({ kubeconfig })).to.deep.equal(FOUND);
    const expected = { ...parse(cluster.kubeconfig).clusters[0].cluster, config: { audience: "db" } };
    expect(JSON.parse(readFileSync(outputPath, "utf8")).spec.cluster).to.deep.equal(expected);
  });

  it("names an expired OIDC token, and sends one that has not expired", async () => {
    const withIdToken = (exp: number) => {
      const token = [{}, { exp }, {}].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
      return withUser({ "auth-provider": { name: "oidc", config: { "id-token": token } } });
    };
    expect(await getReason(withIdToken(1))).to.match(/OIDC id-token has expired.*kubectl/);
    expect(await getReason(withIdToken(2 ** 32))).to.include("401");
  });

  it("sends no credentials to an http:// server", async () => {
    const authorizations: unknown[] = [];
    const result = await withHttpStub(
      (request, response) => {
        authorizations.push(request.headers.authorization);
        response
          .writeHead(200, { "Content-Type": "application/json" })
          .end(JSON.stringify({ ...FOUND, kind: "ConfigMap" }));
      },
      (url) => readResult(withServer(url)),
    );
    expect([result, authorizations]).to.deep.equal([FOUND, [undefined]]);
  });

  it("falls back to the pod's service account", async () => {
    const { hostname, port } = new URL(cluster.url);
    Object.assign(process.env, { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port });
    writeHomeFile("account/token", cluster.token);
    writeHomeFile(
      "account/ca.crt",
      Buffer.from(parse(cluster.kubeconfig).clusters[0].cluster["certificate-authority-data"], "base64"),
    );
    writeHomeFile("account/namespace", "postgres\n");
    const context = await resolveContext({}, join(homeDirectory, "account"));
    expect(context.namespace).to.equal("postgres");
    const kubeconfig = editKubeconfig(({ config, user }) => {
      config.clusters[0].cluster = context.cluster;
      user.user = context.user;
    });
    expect(await readResult({ kubeconfig })).to.deep.equal(FOUND);
  });

  it("reads a token file beside the kubeconfig again for each read", async () => {
    const kubeconfig = writeHomeFile("config", withUser({ tokenFile: "token" }).kubeconfig);
    writeHomeFile("token", "expired\n");
    expect(await getReason({ kubeconfig })).to.include("401");
    writeHomeFile("token", `${cluster.token}\n`);
    expect(await readResult({ kubeconfig })).to.deep.equal(FOUND);
  });

  it("runs a credential plugin once until its token expires", async () => {
    const runs = writeHomeFile("runs", "");
    const credential = JSON.stringify({
      status: { token: cluster.token, expirationTimestamp: "2999-01-01T00:00:00Z" },
    });
    const script = "fs.appendFileSync(process.argv[1], 'x'); console.log(process.argv[2])";
    const source = withUser({ exec: { command: process.execPath, args: ["-e", script, runs, credential] } });
    expect([await readResult(source), await readResult(source)]).to.deep.equal([FOUND, FOUND]);
    expect(readFileSync(runs, "utf8")).to.equal("x");
  });

  it("does not report an unrelated 404 as an absent ConfigMap", async () => {
    expect(await getReason(withServer(`${cluster.url}/apis/wrong`))).to.include("404");
    for (const body of ["<h1>Not Found</h1>", '{"kind":"Status","reason":"NotFound","details":{"kind":"clusters"}}']) {
      const reason = await withHttpStub(
        (_, response) => response.writeHead(404).end(body),
        (url) => getReason(withServer(url)),
      );
      expect(reason).to.include("404");
    }
  });

  it("rejects a server certificate that the kubeconfig does not trust", async () => {
    const kubeconfig = editKubeconfig(({ cluster }) => delete cluster["certificate-authority-data"]);
    expect(await getReason({ kubeconfig })).to.include("CERT");
  });

  it("fails on a server that drops the connection or never responds", async () => {
    const getReasonAt = (url: string) => getReason(withServer(url));
    expect(await withHttpStub((request) => request.destroy(), getReasonAt)).to.match(/ECONNRESET|UND_ERR_SOCKET/);
    expect(await withSilentServer(10_000, getReasonAt)).to.include("within 10 s");
  });

  it("quotes nothing of a broken kubeconfig or a failing plugin", async () => {
    const plugin = withUser({ exec: { command: process.execPath, args: ["-e", "throw 'hunter2'"] } });
    expect(await getReason(plugin))
      .to.include("plugin")
      .and.not.include("hunter2");
    expect(await getReason({ kubeconfig: "a: 1\ntoken: hunter2: x\n" }))
      .to.include("line 2")
      .and.not.include("hunter2");
    expect(await getReason({ kubeconfig: "hunter2" }))
      .to.include("neither YAML text nor the path")
      .and.not.include("hunter2");
  });
});
