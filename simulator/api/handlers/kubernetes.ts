import { parse as parseYaml, stringify } from "yaml";
import type { Job } from "../../runtime/job";
import { defaultKubernetesVersion, kubernetesVersions } from "../../state/catalog";
import { getCpuArchitectures } from "../../state/locations";
import type { Cluster, NodePool } from "../../state/model";
import { checkLimit } from "../../state/quota";
import {
  type ApiResponse,
  buildCreateJob,
  buildDeleteJob,
  buildUpdateJob,
  type Context,
  createOkResponse,
  getResource,
} from "../context";
import { ApiError } from "../errors";
import { getUpgradeVersions } from "../properties";
import { assertAbsent, parseProperties } from "../validation";

const maintenanceWindow = { dayOfTheWeek: "Sunday", time: "03:00:00Z" } as const;

export function getCluster(context: Context): Cluster {
  return getResource(context, context.cloud.clusters, "cluster");
}

export function getNodePool(context: Context): NodePool {
  return getResource(context, getCluster(context).nodePools, "pool");
}

export function createCluster(context: Context): Job {
  const { cloud } = context;
  const properties = {
    k8sVersion: defaultKubernetesVersion,
    maintenanceWindow,
    public: true,
    ...parseProperties("cluster", context.body, ["name"]),
  };
  checkVersion(properties.k8sVersion, kubernetesVersions);
  checkLimit(cloud, "k8sClusterLimitTotal", cloud.clusters.size + 1);
  const cluster = cloud.addResource(cloud.clusters, "/k8s", { type: "k8s", properties, nodePools: new Map() });
  return withKubernetesStates(buildCreateJob(context, cluster), "DEPLOYING");
}

export function updateCluster(context: Context): Job {
  const cluster = getCluster(context);
  const changes = parseProperties("cluster", context.body, ["name"]);
  assertAbsent(changes, ["public", "location", "natGatewayIp", "nodeSubnet"]);
  checkUpgrade(cluster, changes.k8sVersion);
  return withKubernetesStates(
    buildUpdateJob(context, cluster, { apiSubnetAllowList: undefined, s3Buckets: undefined, ...changes }),
    "UPDATING",
  );
}

export function deleteCluster(context: Context): Job {
  const cluster = getCluster(context);
  if (cluster.nodePools.size > 0) throw ApiError.createVdcError("A cluster cannot be deleted while it has node pools");
  return withKubernetesStates(buildDeleteJob(context, cluster), "DESTROYING");
}

export function createNodePool(context: Context): Job {
  const { cloud } = context;
  const cluster = getCluster(context);
  const input = parseProperties("nodePool", context.body, [
    "name",
    "datacenterId",
    "nodeCount",
    "coresCount",
    "ramSize",
    "availabilityZone",
    "storageType",
    "storageSize",
  ]);
  if (cluster.pending)
    throw ApiError.createVdcError(`Node pools need a deployed cluster, and this one is ${cluster.state}`);
  const datacenter = cloud.datacenters.get(input.datacenterId);
  if (!datacenter) throw ApiError.createInvalidProperty("datacenterId", "Datacenter does not exist");
  const { k8sVersion } = cluster.properties;
  const properties = {
    k8sVersion,
    maintenanceWindow,
    serverType: "DedicatedCore" as const,
    cpuFamily: getCpuArchitectures(datacenter.properties.location)[0]?.cpuFamily,
    ...input,
  };
  checkPoolVersion(cluster, properties.k8sVersion);
  return withKubernetesStates(
    buildCreateJob(context, cloud.addResource(cluster.nodePools, context.path, { type: "nodepool", properties })),
    "DEPLOYING",
  );
}

export function updateNodePool(context: Context): Job {
  const pool = getNodePool(context);
  const changes = parseProperties("nodePool", context.body, ["nodeCount"]);
  assertAbsent(changes, [
    "name",
    "datacenterId",
    "cpuFamily",
    "coresCount",
    "ramSize",
    "availabilityZone",
    "storageType",
    "storageSize",
  ]);
  checkUpgrade(pool, changes.k8sVersion);
  if (changes.k8sVersion) checkPoolVersion(getCluster(context), changes.k8sVersion);
  return withKubernetesStates(buildUpdateJob(context, pool, { taints: undefined, ...changes }), "UPDATING");
}

export function deleteNodePool(context: Context): Job {
  return withKubernetesStates(buildDeleteJob(context, getNodePool(context)), "DESTROYING");
}

export function getKubeconfig(context: Context): ApiResponse {
  const cluster = getCluster(context);
  if (cluster.pending) throw ApiError.createNotFound();
  const text = cluster.kubeconfig ?? context.cloud.kubeconfig ?? createPlaceholderKubeconfig(cluster);
  if (context.headers.accept === "application/json") return createOkResponse(parseYaml(text));
  return { status: 200, headers: { "content-type": "application/yaml" }, body: text };
}

/** Simulates a maintenance window: upgrades to the latest patch of the same minor version. */
export function applyPatchUpgrade(cluster: Cluster): string {
  for (const { properties } of [cluster, ...cluster.nodePools.values()]) {
    const minor = properties.k8sVersion.replace(/\d+$/, "");
    properties.k8sVersion =
      kubernetesVersions.findLast((version) => version.startsWith(minor)) ?? properties.k8sVersion;
  }
  return cluster.properties.k8sVersion;
}

/** Reports the progress of `job` in `metadata.state` instead of a request status. */
function withKubernetesStates(job: Job, state: "DEPLOYING" | "UPDATING" | "DESTROYING"): Job {
  const { target } = job;
  if (target.state === "DESTROYING") {
    throw ApiError.createVdcError("Operation cannot be executed since this resource is already marked for deletion");
  }
  return {
    ...job,
    isUntracked: true,
    onAccepted: () => {
      target.state = state;
    },
    apply: () => {
      job.apply?.();
      if (target.requestQueue.length <= 1) target.state = "ACTIVE";
    },
    onFailure: () => {
      target.state = state === "DEPLOYING" ? "FAILED" : `FAILED_${state}`;
    },
  };
}

function checkVersion(version: string, allowed: string[]): void {
  if (allowed.includes(version)) return;
  throw ApiError.createInvalidProperty(
    "k8sVersion",
    `Attribute value '${version}' not allowed. Expected one of [${allowed.join(", ")}]`,
    "109",
  );
}

function checkUpgrade({ properties: { k8sVersion } }: Cluster | NodePool, requestedVersion: string | undefined): void {
  checkVersion(requestedVersion ?? k8sVersion, [k8sVersion, ...getUpgradeVersions(k8sVersion)]);
}

function checkPoolVersion(cluster: Cluster, version: string): void {
  checkVersion(version, kubernetesVersions.slice(0, kubernetesVersions.indexOf(cluster.properties.k8sVersion) + 1));
}

/** Its server URL is a closed loopback port. */
function createPlaceholderKubeconfig({ id, properties: { name } }: Cluster): string {
  return stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server: "https://127.0.0.1:1" } }],
    users: [{ name: "cluster-admin", user: { token: `simulated-${id}` } }],
    contexts: [{ name, context: { cluster: name, user: "cluster-admin" } }],
    "current-context": name,
  });
}
