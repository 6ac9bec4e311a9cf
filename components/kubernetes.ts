// The set's links to `@pulumi/kubernetes`, which is loaded only by programs that ask for a connection Secret.
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { escapeForKey } from "../spec/names";
import type { ReplicaStatus, SetStatus } from "../spec/reports";
import type { ClusterSettings } from "../spec/server-set";
import type { AliasesOf } from "./child-aliases";
import type { Inputs } from "./inputs";
import type { ConfigMapResource, ServerSetArgs } from "./server-set-args";

const ANY_KUBERNETES_TYPE = "kubernetes:core/v1:ConfigMap";

function isResource<T extends pulumi.CustomResource>(value: unknown): value is T {
  return pulumi.CustomResource.isInstance(value);
}

function configMapIn(value: unknown): ConfigMapResource | undefined {
  const candidate = isResource(value) ? value : (value as { configMap?: unknown } | undefined)?.configMap;
  return isResource<ConfigMapResource>(candidate) ? candidate : undefined;
}

/** The provider given as `kubernetes`, else that of a ConfigMap resource, else the one that the set inherits. */
function providerOf(args: ServerSetArgs, set: pulumi.Resource): pulumi.ProviderResource | undefined {
  if (args.kubernetes) return isResource<pulumi.ProviderResource>(args.kubernetes) ? args.kubernetes : undefined;
  return (configMapIn(args.identityConfigMap) ?? configMapIn(args.stateMap) ?? set).getProvider(ANY_KUBERNETES_TYPE);
}

function plainNames(value: unknown): unknown {
  const map = configMapIn(value);
  if (!map) return value;
  const { configMap, ...rest } = isResource(value) ? { configMap: value } : (value as { configMap: unknown });
  return { ...rest, name: map.metadata.name, namespace: map.metadata.namespace };
}

/** Replaces Kubernetes resources among the arguments with the values that the provider process needs. */
export function withPlainKubernetes(args: ServerSetArgs, set: pulumi.Resource): Record<string, unknown> {
  // A k8s.Provider has these outputs at run time, though its types omit them.
  const provider = providerOf(args, set) as Inputs<ClusterSettings> | undefined;
  const readsCluster = [args.identityConfigMap, args.identityLease, args.stateMap].some(
    (source) => source !== undefined,
  );
  const cluster = provider ? { kubeconfig: provider.kubeconfig, context: provider.context } : args.kubernetes;
  return {
    ...args,
    identityConfigMap: plainNames(args.identityConfigMap),
    stateMap: plainNames(args.stateMap),
    kubernetes: readsCluster ? cluster : undefined,
  };
}

type Addresses = Pick<SetStatus, "replicas" | "floatingIps"> & { active?: ReplicaStatus };

function replicaDetails(prefix: string, { hostname, serverId = "", nics }: ReplicaStatus): string[][] {
  return [
    [`${prefix}.hostname`, hostname],
    [`${prefix}.serverId`, serverId],
    ...nics.flatMap(({ name, ips: [ip = ""], ipv6Ips: [ipv6] }) => [
      [`${prefix}.${escapeForKey(name)}.ip`, ip],
      ...(ipv6 ? [[`${prefix}.${escapeForKey(name)}.ipv6`, ipv6]] : []),
    ]),
  ];
}

/** Under `setMocks`, each of the three may be undefined. */
function connectionDetails({ replicas = [], active, floatingIps = {} }: Partial<Addresses>): Record<string, string> {
  const [first] = replicas;
  // A pod that refers to a missing key cannot start, so the keys stay while it is unknown who is ACTIVE.
  const blanks = first ? replicaDetails("active", first).map(([key]) => [key, ""]) : [];
  return Object.fromEntries([
    ...replicas.flatMap((replica) => replicaDetails(`replica.${replica.index}`, replica)),
    ...(active ? replicaDetails("active", active) : blanks),
    ...Object.entries(floatingIps).map(([nic, ip]) => [`${escapeForKey(nic)}.floatingIp`, ip]),
  ]);
}

export function createConnectionSecret(
  name: string,
  args: ServerSetArgs,
  set: pulumi.Resource & { [K in keyof Addresses]-?: pulumi.Output<Addresses[K]> },
  aliasesOf: AliasesOf,
): void {
  const { core, Provider }: typeof k8s = require("@pulumi/kubernetes");
  // The Secret holds only what the next `up` writes again, and each change of its data replaces it.
  const disposable = { parent: set, protect: false, retainOnDelete: false };
  const cluster = args.kubernetes && pulumi.output(args.kubernetes as pulumi.Input<ClusterSettings>);
  const provider =
    providerOf(args, set) ??
    (cluster &&
      new Provider(
        `${name}-cluster`,
        { kubeconfig: pulumi.secret(cluster.kubeconfig), context: cluster.context } as k8s.ProviderArgs,
        { ...disposable, aliases: aliasesOf("pulumi:providers:kubernetes", "cluster") },
      ));
  const { replicas, active, floatingIps } = set;
  new core.v1.Secret(
    `${name}-connection`,
    {
      metadata: args.connectionSecret as k8s.types.input.meta.v1.ObjectMeta,
      stringData: pulumi.output({ replicas, active, floatingIps }).apply(connectionDetails),
    },
    {
      ...disposable,
      provider,
      deleteBeforeReplace: true,
      aliases: aliasesOf("kubernetes:core/v1:Secret", "connection"),
    },
  );
}
