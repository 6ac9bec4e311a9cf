import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { Agent } from "node:https";
import { join } from "node:path";
import { CoreV1Api, KubeConfig } from "@kubernetes/client-node";
import axios from "axios";
import { parseAllDocuments, stringify } from "yaml";
import { getEtcd, getKubeApiserver } from "../../tools/programs/packaged";
import { type DaemonLocation, getFreePort, startDaemon } from "./daemon";
import { pauseClockDuring } from "./fake-clock";
import { waitUntil } from "./wait";

const ADMIN_TOKEN = randomUUID();
const UNPRIVILEGED_TOKEN = randomUUID();

/** A real kube-apiserver with RBAC. It runs no controllers, and tests share it: each test needs its own namespace. */
export class Cluster {
  readonly url: string;
  readonly token = ADMIN_TOKEN;
  readonly kubeconfig: string;
  readonly kubeconfigFile: string;
  /** Authenticates as the user `unprivileged`, who gets 403 until a test binds a role. */
  readonly forbiddenKubeconfig: string;
  readonly core: CoreV1Api;
  private readonly certificate: string;

  constructor({ directory, port }: DaemonLocation) {
    this.url = `https://127.0.0.1:${port}`;
    this.certificate = readFileSync(join(directory, "apiserver.crt"), "base64");
    this.kubeconfig = this.buildKubeconfig(ADMIN_TOKEN);
    this.forbiddenKubeconfig = this.buildKubeconfig(UNPRIVILEGED_TOKEN);
    this.kubeconfigFile = join(directory, "kubeconfig");
    writeFileSync(this.kubeconfigFile, this.kubeconfig);
    const config = new KubeConfig();
    config.loadFromString(this.kubeconfig);
    this.core = config.makeApiClient(CoreV1Api);
  }

  /** A kubeconfig whose one context is named `test`. */
  buildKubeconfig(token: string): string {
    return stringify({
      apiVersion: "v1",
      kind: "Config",
      clusters: [{ name: "test", cluster: { server: this.url, "certificate-authority-data": this.certificate } }],
      users: [{ name: "test", user: { token } }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
      "current-context": "test",
    });
  }

  async createNamespace(): Promise<string> {
    const name = `test-${randomUUID().slice(0, 8)}`;
    await this.core.createNamespace({ body: { metadata: { name } } });
    return name;
  }

  /** Creates the ConfigMap, or replaces all of its data. */
  async setConfigMap(namespace: string, name: string, data: Record<string, string>): Promise<void> {
    const body = { metadata: { name }, data };
    const replaced = await ignoreNotFound(this.core.replaceNamespacedConfigMap({ namespace, name, body }));
    if (!replaced) await pauseClockDuring(this.core.createNamespacedConfigMap({ namespace, body }));
  }

  async deleteConfigMap(namespace: string, name: string): Promise<void> {
    await ignoreNotFound(this.core.deleteNamespacedConfigMap({ namespace, name }));
  }

  /** The Secret's decoded data, or `undefined` if there is no such Secret. */
  async getSecret(namespace: string, name: string): Promise<Record<string, string> | undefined> {
    const secret = await ignoreNotFound(this.core.readNamespacedSecret({ namespace, name }));
    if (!secret) return undefined;
    const entries = Object.entries(secret.data ?? {});
    return Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value, "base64").toString()]));
  }

  /** Applies each document on the server side, which rejects unknown fields. Waits until a CRD is served. */
  async apply(yaml: string): Promise<any[]> {
    const applied: any[] = [];
    for (const document of parseAllDocuments(yaml)) {
      if (document.errors[0]) throw document.errors[0];
      const object = document.toJS();
      if (!object) continue;
      const path = `${await this.getCollectionPath(object)}/${object.metadata.name}`;
      applied.push(await this.request("PATCH", `${path}?fieldManager=tests&force=true&fieldValidation=Strict`, object));
      if (object.kind === "CustomResourceDefinition") await this.waitUntilServed(object.spec);
    }
    return applied;
  }

  /** A plain request as the administrator. The typed client would drop unknown fields before the server saw them. */
  async request(method: string, path: string, body?: unknown): Promise<any> {
    const { status, data } = await pauseClockDuring(
      axios.request({
        method,
        url: this.url + path,
        data: JSON.stringify(body),
        headers: {
          authorization: `Bearer ${ADMIN_TOKEN}`,
          "content-type": method === "PATCH" ? "application/apply-patch+yaml" : "application/json",
        },
        httpsAgent: new Agent({ ca: Buffer.from(this.certificate, "base64") }),
        proxy: false,
        validateStatus: null,
      }),
    );
    if (status >= 300) throw new Error(`${method} ${path} returned ${status}: ${data.message ?? data}`);
    return data;
  }

  private async getCollectionPath({ apiVersion, kind, metadata }: any): Promise<string> {
    const group = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
    const { resources } = await this.request("GET", group);
    const resource = resources.find((entry: any) => entry.kind === kind && !entry.name.includes("/"));
    if (!resource) throw new Error(`The cluster serves no ${kind} in ${apiVersion}`);
    const scope = resource.namespaced ? `/namespaces/${metadata?.namespace ?? "default"}` : "";
    return `${group}${scope}/${resource.name}`;
  }

  private async waitUntilServed({ group, names: { kind }, versions }: any): Promise<void> {
    for (const { name } of versions.filter((version: any) => version.served)) {
      await waitUntil(`${kind} to be served`, () => this.getCollectionPath({ apiVersion: `${group}/${name}`, kind }));
    }
  }
}

let sharedCluster: Promise<Cluster> | undefined;

/** This process's cluster, started on first use and stopped at exit. */
export function startCluster(): Promise<Cluster> {
  sharedCluster ??= startEtcd().then(startApiserver);
  return sharedCluster;
}

async function startEtcd(): Promise<string> {
  const buildUrl = (port: number) => `http://127.0.0.1:${port}`;
  const etcd = await startDaemon({
    program: await getEtcd(),
    getArgs: async ({ port }) => [
      `--listen-client-urls=${buildUrl(port)}`,
      `--advertise-client-urls=${buildUrl(port)}`,
      `--listen-peer-urls=${buildUrl(await getFreePort())}`,
      "--unsafe-no-fsync",
    ],
    isReady: async ({ port }) => (await fetch(`${buildUrl(port)}/health`)).ok,
  });
  return buildUrl(etcd.port);
}

async function startApiserver(etcdUrl: string): Promise<Cluster> {
  const apiserver = await startDaemon({
    program: await getKubeApiserver(),
    getArgs({ directory, port }) {
      const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
      writeFileSync(join(directory, "accounts.key"), privateKey.export({ type: "sec1", format: "pem" }));
      writeFileSync(
        join(directory, "tokens.csv"),
        `${ADMIN_TOKEN},admin,1,system:masters\n${UNPRIVILEGED_TOKEN},unprivileged,2\n`,
      );
      return [
        `--etcd-servers=${etcdUrl}`,
        `--secure-port=${port}`,
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.0.0.0/24",
        // No controller runs here, so a foreground delete, which Pulumi asks for, would never finish.
        "--enable-garbage-collector=false",
        "--authorization-mode=RBAC",
        "--token-auth-file=tokens.csv",
        `--cert-dir=${directory}`,
        "--service-account-issuer=https://127.0.0.1",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
      ];
    },
    async isReady(location) {
      const cluster = new Cluster(location);
      await cluster.request("GET", "/readyz");
      // The apiserver creates this namespace asynchronously, after it starts to serve.
      await cluster.core.readNamespace({ name: "default" });
      return true;
    },
  });
  return new Cluster(apiserver);
}

async function ignoreNotFound<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await pauseClockDuring(request);
  } catch (error: any) {
    if (error.code === 404) return undefined;
    throw error;
  }
}
