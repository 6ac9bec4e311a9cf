// IONOS Managed Kubernetes. Its writes have no request to look up, so a lost reply is recovered from the resource.
import type * as ionos from "@ionos-cloud/sdk-nodejs";
import type { CloudCluster, CloudNodePool, ClusterWrite } from "../../model/kubernetes";
import type { Entity, Properties } from "../../model/writes";
import type { Api, CallOptions } from "./api";
import { getProperties } from "./decode";
import { toBody } from "./endpoints";
import { hasStatus } from "./errors";
import { type SdkCall, sdk } from "./sdk";

const { kubernetes } = sdk;

function isLive({ metadata }: ionos.KubernetesCluster | ionos.KubernetesNodePool): boolean {
  return metadata?.state !== "TERMINATED";
}

function decodePool(pool: ionos.KubernetesNodePool): CloudNodePool {
  const properties = getProperties(pool);
  const { name = "", serverType, annotations, publicIps } = properties;
  // The SDK's types lack `taints`.
  const { taints } = properties as { taints?: unknown };
  return {
    ...properties,
    id: String(pool.id),
    name,
    state: pool.metadata?.state ?? "UNKNOWN",
    availableUpgradeVersions: properties.availableUpgradeVersions ?? [],
    nodeCount: properties.nodeCount ?? 0,
    autoScaling: properties.autoScaling?.maxNodeCount ? properties.autoScaling : undefined,
    labels: properties.labels ?? {},
    lans: (properties.lans ?? []).map(({ id, dhcp, routes }) => ({ id, dhcp, routes: routes ?? undefined })),
    // IONOS rejects `name` in a PUT, even if it is unchanged.
    untouched: { serverType, annotations, publicIps, taints },
  };
}

function decodeCluster(cluster: ionos.KubernetesCluster, pools: ionos.KubernetesNodePool[] = []): CloudCluster {
  const properties = getProperties(cluster);
  return {
    ...properties,
    id: String(cluster.id),
    name: properties.name ?? "",
    state: cluster.metadata?.state ?? "UNKNOWN",
    availableUpgradeVersions: properties.availableUpgradeVersions ?? [],
    viableNodePoolVersions: properties.viableNodePoolVersions ?? [],
    apiSubnetAllowList: properties.apiSubnetAllowList ?? [],
    pools: pools.filter(isLive).map(decodePool),
  };
}

function buildClusterCall(id: string, write: ClusterWrite): Promise<SdkCall> {
  switch (write.kind) {
    case "putCluster":
      return kubernetes.k8sPut(id, toBody({ properties: write.properties }));
    case "deleteCluster":
      return kubernetes.k8sDelete(id);
    case "createPool":
      return kubernetes.k8sNodepoolsPost(id, toBody({ properties: write.properties }));
    case "putPool":
      return kubernetes.k8sNodepoolsPut(id, write.poolId, toBody({ properties: write.properties }));
    case "deletePool":
      return kubernetes.k8sNodepoolsDelete(id, write.poolId);
  }
}

/** False for a PUT, which is idempotent. */
function isWriteApplied(write: ClusterWrite, cluster: CloudCluster | undefined): boolean {
  const isTerminating = (resource?: { state: string }): boolean => !resource || resource.state === "DESTROYING";
  if (write.kind === "deleteCluster") return isTerminating(cluster);
  if (write.kind === "deletePool") return isTerminating(cluster?.pools.find(({ id }) => id === write.poolId));
  return write.kind === "createPool" && Boolean(cluster?.pools.some(({ name }) => name === write.properties.name));
}

/** Reads and writes the contract's clusters. `owner` prefixes every error message. */
export class ClusterClient {
  constructor(
    private readonly api: Api,
    private readonly owner: string,
    private readonly apiSeconds: number,
  ) {}

  listVersions(): Promise<string[]> {
    return this.api.get(kubernetes.k8sVersionsGet(), this.getOptions("read the versions"));
  }

  /** Without their pools. */
  async listClusters(): Promise<CloudCluster[]> {
    const options = this.getOptions("read the clusters");
    const clusters = await this.api.list<ionos.KubernetesCluster>(kubernetes.k8sGet(), options, { depth: 1 });
    return clusters.filter(isLive).map((cluster) => decodeCluster(cluster));
  }

  async getCluster(id: string): Promise<CloudCluster | undefined> {
    const options = this.getOptions("read the cluster");
    const [cluster, pools] = await Promise.all([
      this.api.find<ionos.KubernetesCluster>(kubernetes.k8sFindByClusterId(id), options),
      this.api.find<ionos.KubernetesNodePools>(kubernetes.k8sNodepoolsGet(id), options, { depth: 1 }),
    ]);
    return cluster && isLive(cluster) ? decodeCluster(cluster, pools?.items) : undefined;
  }

  /** Undefined until the cluster is deployed. */
  getKubeconfig(id: string): Promise<string | undefined> {
    const asYaml = { headers: { Accept: "application/yaml" } };
    const call = kubernetes.k8sKubeconfigGet(id).then((get) => ({ ...get, options: { ...get.options, ...asYaml } }));
    return this.api.find(call, this.getOptions("read the kubeconfig"));
  }

  /** The name must be unique in the contract. Returns the id once IONOS has accepted it. */
  async createCluster(properties: Properties): Promise<string> {
    const call = await kubernetes.k8sPost(toBody({ properties }));
    const reply = await this.api.send(call, this.getOptions("create"), async () => {
      const found = (await this.listClusters()).find(({ name }) => name === properties.name);
      return found && { status: 202, headers: {}, body: found };
    });
    return String((reply.body as Entity).id);
  }

  /** Returns once IONOS has accepted the write. */
  async submit(id: string, write: ClusterWrite, step: string): Promise<void> {
    try {
      await this.api.send(await buildClusterCall(id, write), this.getOptions(step), async () =>
        isWriteApplied(write, await this.getCluster(id)) ? { status: 202, headers: {}, body: undefined } : undefined,
      );
    } catch (error) {
      if (!write.kind.startsWith("delete") || !hasStatus(error, 404)) throw error;
    }
  }

  private getOptions(step: string): CallOptions {
    return { step: `${this.owner}: ${step}`, apiSeconds: this.apiSeconds };
  }
}
