// Selects a context as kubectl does. The library's loader fails on a missing file or a repeated name in KUBECONFIG,
// takes current-context from the last file, falls back to localhost, and drops `tokenFile` and `as-groups`.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { parseAllDocuments } from "yaml";

export interface ClusterSource {
  /** YAML or JSON text, a path, or a list of paths as in KUBECONFIG. */
  kubeconfig?: string;
  context?: string;
}

/** Unlike the library's errors, its message never quotes a kubeconfig. */
export class ClusterError extends Error {}

export type Fields = Record<string, unknown>;

/** One context. `cluster` and `user` have the kubeconfig's field names, and absolute paths. */
export interface ClusterContext {
  readonly name: string;
  readonly namespace?: string;
  readonly cluster: Fields & { server: string };
  readonly user: Fields;
}

interface Kubeconfig {
  readonly content: Fields;
  /** The base of its relative paths. */
  readonly directory: string;
}

const SERVICE_ACCOUNT_DIRECTORY = "/var/run/secrets/kubernetes.io/serviceaccount";
const PATH_FIELDS = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

export async function resolveContext(
  source: ClusterSource,
  accountDirectory = SERVICE_ACCOUNT_DIRECTORY,
): Promise<ClusterContext> {
  const { kubeconfig, context } = source;
  if (kubeconfig !== undefined && /^\{|\n/.test(kubeconfig.trim())) {
    return selectContext([parseKubeconfig(kubeconfig, "the given kubeconfig", process.cwd())], context);
  }
  // A k8s.Provider passes the value of KUBECONFIG as its `kubeconfig`.
  const pathList = kubeconfig?.trim() ?? (process.env.KUBECONFIG || "~/.kube/config");
  const paths = pathList
    .split(delimiter)
    .map((path) => path.replace(/^~(?=[/\\])/, homedir))
    .filter(existsSync);
  if (paths.length > 0) return selectContext(await Promise.all(paths.map(readKubeconfig)), context);
  // The value is not shown: it may be an encoded kubeconfig rather than a path.
  if (kubeconfig !== undefined)
    throw new ClusterError("the given kubeconfig is neither YAML text nor the path of a file");
  if (process.env.KUBECONFIG) throw new ClusterError("no file that KUBECONFIG lists exists; correct or unset it");

  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = process.env;
  const tokenFile = join(accountDirectory, "token");
  // The pod's cluster is no substitute for a named context.
  if (!host || context || !existsSync(tokenFile)) {
    throw new ClusterError(
      "no kubeconfig was found; pass one, set kubernetes:kubeconfig or KUBECONFIG, or create ~/.kube/config",
    );
  }
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const cluster = { server, "certificate-authority": join(accountDirectory, "ca.crt") };
  const namespace = await readFile(join(accountDirectory, "namespace"), "utf8").catch(() => undefined);
  return { name: "in-cluster", namespace: namespace?.trim(), cluster, user: { tokenFile } };
}

async function readKubeconfig(path: string): Promise<Kubeconfig> {
  const text = await readFile(path, "utf8").catch((error: NodeJS.ErrnoException) => {
    throw new ClusterError(`the kubeconfig ${path} cannot be read (${error.code})`);
  });
  return parseKubeconfig(text, `the kubeconfig ${path}`, dirname(resolve(path)));
}

function parseKubeconfig(text: string, description: string, directory: string): Kubeconfig {
  const [document] = parseAllDocuments(text, { uniqueKeys: false, merge: true, logLevel: "silent" });
  const [error] = document?.errors ?? [];
  if (error) throw new ClusterError(`${description} is not valid YAML at line ${error.linePos?.[0].line}; correct it`);
  return { content: toFields(document?.toJS()), directory };
}

function selectContext(files: readonly Kubeconfig[], requestedName: string | undefined): ClusterContext {
  const name = requestedName || files.map(({ content }) => content["current-context"]).find(Boolean);
  if (!name) throw new ClusterError("the kubeconfig has no current-context; set one, or name a context");
  const context = findEntry(files, "context", name);
  if (!context) throw new ClusterError(`the kubeconfig has no context "${name}"; see \`kubectl config get-contexts\``);
  const cluster = findEntry(files, "cluster", context.cluster);
  const server = cluster?.server;
  if (typeof server !== "string" || !/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw new ClusterError(`the kubeconfig's context "${name}" has no cluster with an https:// server; add one`);
  }
  const namespace = context.namespace ? String(context.namespace) : undefined;
  return {
    name: String(name),
    namespace,
    cluster: { ...cluster, server },
    user: findEntry(files, "user", context.user) ?? {},
  };
}

/** The first file that has `name` takes precedence. */
function findEntry(files: readonly Kubeconfig[], kind: string, name: unknown): Fields | undefined {
  for (const { content, directory } of files) {
    const entry = toList(content[`${kind}s`])
      .map(toFields)
      .find((candidate) => candidate.name === name);
    if (entry) return resolvePaths(toFields(entry[kind]), directory);
  }
  return undefined;
}

function resolvePaths(fields: Fields, directory: string): Fields {
  const result = { ...fields };
  for (const field of PATH_FIELDS) if (fields[field]) result[field] = resolve(directory, String(fields[field]));
  const exec = toFields(fields.exec);
  if (/[/\\]/.test(String(exec.command))) result.exec = { ...exec, command: resolve(directory, String(exec.command)) };
  return result;
}

export function toFields(value: unknown): Fields {
  return typeof value === "object" && value !== null ? (value as Fields) : {};
}

export function toList(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** Empty if `text` is not a JSON object. */
export function parseFields(text: unknown): Fields {
  try {
    return toFields(JSON.parse(String(text)));
  } catch {
    return {};
  }
}
