// A cluster has no labels. Until its create has ended, its name ends in the ownership tag, by which the command after a
// kill finds it. The last write gives it its own name.
import type { KubernetesClusterSpec } from "../../../spec/kubernetes-cluster";
import { formatValidationErrors, type ValidationError } from "../../../spec/validate";
import { ClusterClient } from "../../clients/ionos/clusters";
import { getPollDelayMs } from "../../clients/ionos/poller";
import { awaitAll, Failure } from "../../errors";
import {
  type ClusterChange,
  diffCluster,
  listManagedEntries,
  listManagedPools,
  planPoolDelete,
  toMaintenanceWindow,
} from "../../handlers/kubernetes-cluster/diff";
import { chooseVersion, validateCluster, validateVersion } from "../../handlers/kubernetes-cluster/versions";
import {
  type CloudCluster,
  type CloudNodePool,
  type ClusterWrite,
  hasFailed,
  isChanging,
} from "../../model/kubernetes";
import { validateLanReference } from "../../planning/preflight/network";
import { formatClusterChange, RECREATE_MISSING } from "../../report/standalone";
import { appendTag, extractTag } from "../../state/tags";
import { sleep } from "../../wait";
import type { Adapter, KnownSpec, Outputs, PlanResult, PreflightContext, ResourceConfig } from "./adapter";
import type { CommandContext } from "./command";
import { validateDatacenterId } from "./preflight";
import { requireResource } from "./writer";

type Spec = KubernetesClusterSpec;
type Config = ResourceConfig<Spec>;
type ClusterCondition = (cluster: CloudCluster | undefined) => boolean;

/** A name has at most 63 characters, including the tag. */
const DRAFT_NAME_LENGTH = 50;
const MAX_POLL_INTERVAL_MS = 10_000;

function findTarget(write: ClusterWrite, cluster: CloudCluster | undefined): CloudCluster | CloudNodePool | undefined {
  if ("poolId" in write) return cluster?.pools.find(({ id }) => id === write.poolId);
  return write.kind === "createPool" ? cluster?.pools.find(({ name }) => name === write.properties.name) : cluster;
}

function hasWriteEnded(write: ClusterWrite, cluster: CloudCluster | undefined): boolean {
  const target = findTarget(write, cluster);
  if (write.kind.startsWith("delete")) return !target || target.state === "FAILED_DESTROYING";
  // A new pool may be listed late.
  return target ? !isChanging(target) : write.kind !== "createPool" || !cluster;
}

export class ClusterAdapter implements Adapter<Spec> {
  readonly type = "KubernetesCluster";
  readonly validate = validateCluster;
  readonly listManaged = listManagedEntries;

  constructor(private readonly command: CommandContext) {}

  async preflight(config: ResourceConfig<KnownSpec<Spec>>, { previous }: PreflightContext<Spec>): Promise<PlanResult> {
    const { k8sVersion, nodePools = [], adopt } = config.spec;
    const versions = previous || adopt ? undefined : await this.getClient(config).listVersions();
    const validateOffered = (version: string | undefined, path: string): ValidationError[] =>
      versions ? validateVersion(chooseVersion(version, undefined, versions), path) : [];
    const poolErrors = nodePools.map(async ({ datacenterId, lans = [], k8sVersion }, i) => {
      const datacenter = this.command.getDatacenter(config, datacenterId);
      const location = await datacenter.getLocation();
      const observedLans = location && lans.length > 0 ? await datacenter.listLans() : undefined;
      return [
        ...validateDatacenterId(datacenterId, location, `nodePools[${i}].datacenterId`),
        ...lans.flatMap((lan, j) =>
          observedLans ? validateLanReference(lan, observedLans, `nodePools[${i}].lans[${j}]`) : [],
        ),
        ...validateOffered(k8sVersion, `nodePools[${i}].k8sVersion`),
      ];
    });
    return { errors: [...validateOffered(k8sVersion, "k8sVersion"), ...(await Promise.all(poolErrors)).flat()] };
  }

  async diff(id: string, config: Config): Promise<PlanResult> {
    const cluster = await this.getClient(config).getCluster(id);
    if (!cluster) return { replace: true, plan: [RECREATE_MISSING] };
    // Until it is deployed, IONOS does not report which versions it has and offers.
    if (cluster.state === "DEPLOYING") return { plan: ["wait until it is deployed"] };
    const { errors, controlPlane, pools, removals } = diffCluster(config, cluster);
    return { errors, plan: [...controlPlane, ...pools, ...removals].map(formatClusterChange) };
  }

  async create(config: Config, saveId: (id: string) => void): Promise<string> {
    const id = await this.findOrCreate(config);
    saveId(id);
    await this.update(id, config);
    return id;
  }

  async update(id: string, config: Config): Promise<void> {
    const { spec, tag, subject } = config;
    // A cluster that was just accepted may give 404 for a while.
    const deadlineMs = Date.now() + spec.timeouts.apiSeconds * 1000;
    const isIdle: ClusterCondition = (current) =>
      current ? ![current, ...listManagedPools(config, current)].some(isChanging) : Date.now() > deadlineMs;
    let cluster = this.requireDeployed(config, await this.waitForCluster(id, config, "create", isIdle));
    const isDraft = extractTag(cluster.name) === tag;
    const applyStage = async (
      stage: "controlPlane" | "pools" | "removals",
      name = isDraft ? cluster.name : spec.name,
    ): Promise<void> => {
      const diff = diffCluster({ ...config, spec: { ...spec, name } }, cluster);
      if (diff.errors.length > 0) throw new Failure(`${subject}: ${formatValidationErrors(diff.errors)}`);
      if (diff[stage].length > 0)
        cluster = this.requireDeployed(config, await this.applyChanges(id, config, diff[stage]));
    };
    await applyStage("controlPlane");
    await applyStage("pools");
    const failed = cluster.pools.find(
      ({ name, state }) => state === "FAILED" && spec.nodePools.some((pool) => pool.name === name),
    );
    if (failed)
      throw new Failure(`${subject}: the node pool ${failed.name} is FAILED. To create another, give it a new name.`);
    await applyStage("removals");
    if (!isDraft) return;
    // IONOS may not list a cluster while it deploys, so the command after a kill can have created a second one.
    for (const other of await this.getClient(config).listClusters())
      if (other.id !== id && extractTag(other.name) === tag) await this.delete(other.id, config);
    await applyStage("controlPlane", spec.name);
  }

  async observe(id: string, config: Config): Promise<Outputs | undefined> {
    const client = this.getClient(config);
    const cluster = await client.getCluster(id);
    if (!cluster) return undefined;
    const nodePoolIds = Object.fromEntries(listManagedPools(config, cluster).map((pool) => [pool.name, pool.id]));
    return {
      name: cluster.name,
      runningVersion: cluster.k8sVersion,
      nodePoolIds,
      kubeconfig: await client.getKubeconfig(id),
    };
  }

  async delete(id: string, config: Config): Promise<void> {
    const isIdle: ClusterCondition = (current) => !current || ![current, ...current.pools].some(isChanging);
    const cluster = await this.waitForCluster(id, config, "delete", isIdle);
    if (!cluster) return;
    const managedPools = listManagedPools(config, cluster);
    const names = cluster.pools.filter((pool) => !managedPools.includes(pool)).map(({ name }) => name);
    if (names.length > 0) {
      throw new Failure(
        `${config.subject}: nothing was deleted, because the cluster has unmanaged node pools: ${names.join(", ")}. Delete those first.`,
      );
    }
    if (managedPools.length > 0) await this.applyChanges(id, config, managedPools.map(planPoolDelete));
    await this.applyChanges(id, config, [{ write: { kind: "deleteCluster" }, edits: [] }]);
  }

  private async findOrCreate(config: Config): Promise<string> {
    const { spec, tag, subject } = config;
    const client = this.getClient(config);
    const clusters = (await client.listClusters()).filter(({ state }) => state !== "DESTROYING");
    const draft = clusters.find(({ name }) => extractTag(name) === tag);
    if (draft) return draft.id;
    const ids = clusters.filter(({ name }) => name === spec.name).map(({ id }) => id);
    if (spec.adopt && ids.length === 1) return String(ids[0]);
    if (ids.length > 0) {
      const fix = ids.length === 1 ? "To adopt it, set adopt: true. Otherwise give" : "Give";
      throw new Failure(
        `${subject}: name: IONOS already has a cluster named ${spec.name} (${ids.join(", ")}), which is not in this stack's state. ${fix} this one another name.`,
      );
    }
    const { version, error } = chooseVersion(spec.k8sVersion, undefined, await client.listVersions());
    if (error) throw new Failure(`${subject}: k8sVersion: ${error}`);
    this.command.runtime.log(`${subject}: create`);
    return client.createCluster({
      name: appendTag(spec.name.slice(0, DRAFT_NAME_LENGTH), tag),
      k8sVersion: version,
      maintenanceWindow: toMaintenanceWindow(spec.maintenanceWindow),
      apiSubnetAllowList: spec.apiSubnetAllowList,
    });
  }

  private requireDeployed(config: Config, cluster: CloudCluster | undefined): CloudCluster {
    if (cluster?.state !== "FAILED") return requireResource(config, "the cluster", cluster);
    throw new Failure(
      `${config.subject}: IONOS reports the cluster as FAILED. To recreate it, run \`pulumi up --replace\` with its URN.`,
    );
  }

  private async applyChanges(
    id: string,
    config: Config,
    changes: readonly ClusterChange[],
  ): Promise<CloudCluster | undefined> {
    for (const change of changes) this.command.runtime.log(`${config.subject}: ${formatClusterChange(change)}`);
    await awaitAll(
      changes.map((change) => this.getClient(config).submit(id, change.write, formatClusterChange(change))),
    );
    const verb = (["create", "delete"] as const).find((prefix) =>
      changes.some(({ write }) => write.kind.startsWith(prefix)),
    );
    const haveEnded: ClusterCondition = (current) => changes.every(({ write }) => hasWriteEnded(write, current));
    const cluster = await this.waitForCluster(id, config, verb ?? "update", haveEnded);
    for (const change of changes) {
      const target = findTarget(change.write, cluster);
      if (target && hasFailed(target))
        throw new Failure(`${config.subject}: ${formatClusterChange(change)}: IONOS reports ${target.state}.`);
    }
    return cluster;
  }

  private async waitForCluster(
    id: string,
    config: Config,
    verb: "create" | "update" | "delete",
    condition: ClusterCondition,
  ): Promise<CloudCluster | undefined> {
    const { log, signal } = this.command.runtime;
    const seconds = config.spec.timeouts[`${verb}Seconds`];
    const startedAtMs = Date.now();
    for (let lastStatus = ""; ; ) {
      const cluster = await this.getClient(config).getCluster(id);
      if (condition(cluster)) return cluster;
      const changing = (cluster ? [{ ...cluster, name: "the cluster" }, ...cluster.pools] : []).filter(isChanging);
      const status = changing.map(({ name, state }) => `${name} is ${state}`).join(", ") || "IONOS has not started";
      if (status !== lastStatus) log(`${config.subject}: waiting, because ${status}`);
      lastStatus = status;
      const ageMs = Date.now() - startedAtMs;
      const message = `${config.subject}: stopped waiting while ${status}. The next command waits again.`;
      if (signal.aborted) throw new Failure(message);
      if (ageMs >= seconds * 1000)
        throw new Failure(`${message} To wait longer than ${seconds} s, raise timeouts.${verb}Seconds.`);
      await sleep(Math.max(getPollDelayMs(ageMs), Math.min(ageMs / 10, MAX_POLL_INTERVAL_MS)), signal);
    }
  }

  private getClient({ subject, spec }: ResourceConfig): ClusterClient {
    return new ClusterClient(this.command.runtime.ionos.api, subject, spec.timeouts.apiSeconds);
  }
}
