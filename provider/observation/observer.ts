// The source of a set's snapshots: the inventory, the role and the replicas' health as they were last read.
import { DatacenterClient } from "../clients/ionos/datacenter";
import { hasStatus } from "../clients/ionos/errors";
import { Failure } from "../errors";
import type { KnownIds, SetConfig } from "../model/config";
import { type HealthResult, isOff } from "../model/replica";
import { listDesiredIndexes, type Role, type SetSnapshot } from "../model/snapshot";
import type { Runtime } from "../runtime";
import { SetWorkload } from "../workloads";
import { HealthProber } from "./health";
import type { ReadOptions } from "./inventory";
import { InventoryCache } from "./inventory-cache";

export function createDatacenterClient(runtime: Runtime, { spec, persisted }: SetConfig): DatacenterClient {
  return new DatacenterClient(runtime.ionos, persisted.datacenterId, persisted.name, spec.timeouts);
}

export class SetObserver {
  readonly datacenter: DatacenterClient;
  readonly cache: InventoryCache;
  readonly workload: SetWorkload;
  readonly prober: HealthProber;
  hasReadIdentity: boolean;
  private role: Role = { source: "unknown", message: "not read yet" };
  private health: ReadonlyMap<number, HealthResult> = new Map();

  constructor(runtime: Runtime, config: SetConfig, knownIds?: KnownIds) {
    this.datacenter = createDatacenterClient(runtime, config);
    this.cache = new InventoryCache(this.datacenter, config, knownIds);
    this.workload = new SetWorkload(runtime, config.spec, this);
    this.prober = new HealthProber(this.workload, () => this.snapshot);
    this.hasReadIdentity = config.persisted.hasReadIdentity ?? false;
  }

  get snapshot(): SetSnapshot {
    return { ...this.cache.state, role: this.role, health: this.health };
  }

  async observeRole(): Promise<Role> {
    this.role = await this.workload.getRole(this.snapshot);
    return this.role;
  }

  async probeReplicas(indexes: readonly number[] = listDesiredIndexes(this.snapshot)): Promise<void> {
    const results = await Promise.all(
      indexes.map(async (index) => [index, await this.prober.probeReplica(index)] as const),
    );
    this.health = new Map([...this.health, ...results]);
  }

  recordReady(index: number): void {
    this.health = new Map(this.health).set(index, { health: "ready" });
  }

  /** A replacement that serves while the server before it is stopped is the replica now, and may even be ACTIVE. */
  async detectServingReplacements(): Promise<void> {
    const candidates = [...this.snapshot.replicas.values()].filter(isOff).flatMap(({ servers }) => servers.slice(1));
    await Promise.all(
      candidates.map(async (server) => {
        if (!isOff({ server }) && !(await this.prober.checkGuest(server))) this.cache.recordServing(server);
      }),
    );
  }
}

/** Throws unless a datacenter that gives 404 was deleted. Credentials of another contract get 404 too. */
export async function assertDatacenterDeleted(
  datacenter: DatacenterClient,
  subject: string,
  contractNumber: number | null | undefined,
): Promise<void> {
  if (contractNumber && (await datacenter.getContract())?.number === contractNumber) return;
  throw new Failure(
    `${subject}: IONOS has no datacenter ${datacenter.id} for these credentials, and they may not be of the contract that held it` +
      `${contractNumber ? ` (${contractNumber})` : ""}, so its servers may still run. Use that contract's credentials. ` +
      "If the datacenter was deleted, remove the resource with `pulumi state delete --target-dependents`.",
  );
}

/** Reads a set's inventory. Returns undefined if its datacenter was deleted. */
export async function observeServerSet(
  runtime: Runtime,
  config: SetConfig,
  { knownIds, ...options }: ReadOptions & { knownIds?: KnownIds } = {},
): Promise<SetObserver | undefined> {
  const observer = new SetObserver(runtime, config, knownIds);
  try {
    await observer.cache.reload(options);
  } catch (error) {
    if (!hasStatus(error, 404) || (await observer.datacenter.getLocation())) throw error;
    await assertDatacenterDeleted(observer.datacenter, config.persisted.name, config.persisted.contractNumber);
    return undefined;
  }
  await observer.detectServingReplacements();
  return observer;
}
