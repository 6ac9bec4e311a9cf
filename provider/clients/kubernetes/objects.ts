// Reads one object from Kubernetes.
import type { ConfigurationOptions, KubeConfig, RequestContext, ResponseContext } from "@kubernetes/client-node";
import { LRUCache } from "lru-cache";
import { sleep } from "../../wait";
import { buildClientConfig, getImpersonationHeaders } from "./client-config";
import {
  type ClusterContext,
  ClusterError,
  type ClusterSource,
  parseFields,
  resolveContext,
  toFields,
} from "./kubeconfig";

export type ReadResult<Content> = (
  | ({ kind: "found" } & Content)
  | { kind: "absent" /** The namespace of the kubeconfig context, or of the pod. */; contextNamespace?: string }
  | { kind: "unreadable"; reason: string }
) & {
  /** The context name and server host. Never contains a credential. */
  cluster?: string;
};

type Library = typeof import("./library");

export interface ObjectQuery<Content> {
  kind: "ConfigMap" | "Lease";
  namespace: string;
  name: string;
  read(library: Library, config: KubeConfig, options: ConfigurationOptions): Promise<Content & { kind?: string }>;
}

const TIMEOUT_SECONDS = 10;

/** By client config, so that a credential plugin runs once per token and not once per read. */
const configs = new LRUCache<string, KubeConfig>({ max: 16 });

/** Never rejects, and resolves within the timeout. */
export async function readObject<Content>(
  source: ClusterSource,
  query: ObjectQuery<Content>,
): Promise<ReadResult<Content>> {
  const controller = new AbortController();
  let cluster: string | undefined;
  try {
    const context = await resolveContext(source);
    cluster = `${context.name} (${new URL(context.cluster.server).host})`;
    // Loaded on first use, and outside the timeout, which it can exceed on a busy machine.
    const library: Library = require("./library");
    // A race, because a credential plugin cannot be aborted.
    const result = await Promise.race([
      requestObject(library, context, query, controller.signal),
      sleep(TIMEOUT_SECONDS * 1000, controller.signal),
    ]);
    if (result) return { ...result, cluster };
    throw new ClusterError(
      `Kubernetes did not respond within ${TIMEOUT_SECONDS} s; check that the cluster is reachable`,
    );
  } catch (error) {
    const loadFailure = `the kubeconfig's credentials cannot be loaded${formatCode(error)}; check the files and the plugin that it names`;
    return { kind: "unreadable", reason: error instanceof ClusterError ? error.message : loadFailure, cluster };
  } finally {
    controller.abort();
  }
}

async function requestObject<Content>(
  library: Library,
  context: ClusterContext,
  query: ObjectQuery<Content>,
  signal: AbortSignal,
): Promise<ReadResult<Content>> {
  const clientConfig = buildClientConfig(context);
  const config = configs.get(clientConfig) ?? loadConfig(library, clientConfig);
  configs.set(clientConfig, config);
  let dispatcher: ReturnType<RequestContext["getDispatcher"]>;
  const headers = getImpersonationHeaders(context);
  const middleware = {
    pre: (request: RequestContext) => {
      dispatcher = request.getDispatcher();
      request.setSignal(signal);
      // fetch and undici's HTTP/2 client would both join the values of a repeated header.
      const composed = dispatcher?.compose(
        (dispatch) => (options, handler) =>
          dispatch({ ...options, allowH2: false, headers: { ...options.headers, ...headers } } as never, handler),
      );
      if (composed) request.setDispatcher(composed);
      return new library.Observable(Promise.resolve(request));
    },
    post: (response: ResponseContext) => new library.Observable(Promise.resolve(response)),
  };
  try {
    const content = await query.read(library, config, { middleware: [middleware], middlewareMergeStrategy: "append" });
    if (content.kind === query.kind) return { ...content, kind: "found" };
    return { kind: "unreadable", reason: formatStatus(200, query) };
  } catch (error) {
    // The library loads the credentials before it runs the middleware.
    if (!dispatcher) throw error;
    if (!(error instanceof library.ApiException)) {
      throw new ClusterError(`the request to Kubernetes failed${formatCode(error)}; check the kubeconfig with kubectl`);
    }
    if (error.code === 401) configs.delete(clientConfig);
    // Absence decides the role, so only a Kubernetes Status that names this object counts.
    const { kind, reason, details } = parseFields(error.body);
    const isNotFound = error.code === 404 && kind === "Status" && reason === "NotFound";
    const isAbsent =
      isNotFound && toFields(details).kind === `${query.kind.toLowerCase()}s` && toFields(details).name === query.name;
    return isAbsent
      ? { kind: "absent", contextNamespace: context.namespace }
      : { kind: "unreadable", reason: formatStatus(error.code, query) };
  } finally {
    // The library creates one for each request, and never closes it.
    await dispatcher?.destroy();
  }
}

function loadConfig(library: Library, clientConfig: string): KubeConfig {
  const config = new library.KubeConfig();
  config.loadFromString(clientConfig);
  return config;
}

function formatStatus(status: number, { kind, namespace, name }: ObjectQuery<unknown>): string {
  if (status === 401) return "Kubernetes refused the credentials (401); renew the kubeconfig";
  if (status === 403) return `Kubernetes denied access (403); grant "get" on the ${kind} ${namespace}/${name}`;
  if (status === 429 || status >= 500) return `Kubernetes is unavailable (${status}); try again`;
  return `the response (${status}) is not about the ${kind} ${namespace}/${name}; check that name and the kubeconfig's server`;
}

/** Only the code: the library's message may quote a token or a plugin's output. */
function formatCode(error: unknown): string {
  const { code } = toFields(toFields(error).cause ?? error);
  return typeof code === "string" ? ` (${code})` : "";
}
