// The datacenter of one conformance run: its proof of ownership, its heartbeat and its deletion.
import { randomBytes } from "node:crypto";
import pRetry from "p-retry";
import { type CallOptions, PAGE_SIZE } from "../../provider/clients/ionos/api";
import type { IonosClient, RequestTimeouts } from "../../provider/clients/ionos/client";
import { DatacenterClient } from "../../provider/clients/ionos/datacenter";
import { toBody } from "../../provider/clients/ionos/endpoints";
import { ignoreStatus } from "../../provider/clients/ionos/errors";
import { listRequests } from "../../provider/clients/ionos/requests";
import { type SdkCall, sdk } from "../../provider/clients/ionos/sdk";
import { Failure, getErrorMessage } from "../../provider/errors";
import type { Entity, Properties } from "../../provider/model/writes";
import { computeDigest } from "../../provider/state/tags";
import { sleep } from "../../provider/wait";

export interface Resource extends Entity {
  id: string;
  properties: Properties;
  metadata?: { state?: string };
}

/** The name of every server, volume and load balancer of a run starts with this. */
export const NAME_PREFIX = "conformance";
export const HEARTBEAT_INTERVAL_MS = 10_000;
export const TIMEOUTS: RequestTimeouts = {
  createSeconds: 1800,
  updateSeconds: 1800,
  deleteSeconds: 1800,
  apiSeconds: 300,
};
export const READ_OPTIONS: CallOptions = { step: NAME_PREFIX, apiSeconds: TIMEOUTS.apiSeconds };
export const LIST_QUERY = { depth: 1, limit: PAGE_SIZE };

const LABELS = { heartbeat: "conformanceheartbeat", snapshot: "conformancesnapshot" };

export function buildRead(path: string): SdkCall {
  return { url: path, options: { method: "GET" } };
}

/** A create takes no labels, so the proof of ownership is a description with a checksum of the random name. */
export function buildOwnership(name: string): { name: string; description: string } {
  return { name, description: `Created and deleted by serverset conformance ${computeDigest(16, NAME_PREFIX, name)}` };
}

export function isOwned({ properties: { name, description } }: Resource): boolean {
  return description === buildOwnership(String(name)).description;
}

export function generateSandboxName(): string {
  return `serverset-conformance-${randomBytes(6).toString("hex")}`;
}

export async function listOwnedDatacenters(ionos: IonosClient): Promise<Resource[]> {
  return (await ionos.api.list<Resource>(sdk.datacenters.datacentersGet(), READ_OPTIONS, LIST_QUERY)).filter(isOwned);
}

export async function listOwnedSnapshots(ionos: IonosClient): Promise<Resource[]> {
  const snapshots = ionos.api.list<Resource>(sdk.snapshots.snapshotsGet(), READ_OPTIONS, { depth: 1 });
  return ((await ignoreStatus(snapshots, 403)) ?? []).filter(isOwned);
}

export async function deleteResource(ionos: IonosClient, subject: string, path: string): Promise<void> {
  const options = { step: `delete ${subject}`, kind: `delete ${path}`, timeouts: TIMEOUTS };
  const call = { url: path, options: { method: "DELETE" } };
  await pRetry(async () => (await ionos.submit(call, options)).finished, { retries: 2 });
}

export class Sandbox {
  readonly datacenter: DatacenterClient;
  readonly path: string;
  private snapshotId?: string;

  constructor(
    private readonly ionos: IonosClient,
    readonly id: string,
    readonly name: string,
  ) {
    this.datacenter = new DatacenterClient(ionos, id, NAME_PREFIX, TIMEOUTS);
    this.path = `/datacenters/${id}`;
  }

  /** Returns once IONOS has accepted the create, so that the caller can delete the datacenter if `finished` rejects. */
  static async submitCreate(
    ionos: IonosClient,
    name: string,
    location: string,
  ): Promise<{ sandbox: Sandbox; finished: Promise<void> }> {
    const call = await sdk.datacenters.datacentersPost(toBody({ properties: { ...buildOwnership(name), location } }));
    const options = { step: `create the datacenter ${name}`, kind: "createDatacenter", timeouts: TIMEOUTS };
    const { id, finished } = await ionos.submit(call, options);
    return { sandbox: new Sandbox(ionos, String(id), name), finished };
  }

  /** Shows other runs that this one is alive. Returns a function that stops it. */
  async startHeartbeat(): Promise<() => Promise<void>> {
    const controller = new AbortController();
    const writeHeartbeat = (kind: "addLabel" | "changeLabel"): Promise<void> =>
      this.writeLabel(kind, LABELS.heartbeat, String(Date.now()));
    const repeatHeartbeat = async (): Promise<void> => {
      for (;;) {
        await sleep(HEARTBEAT_INTERVAL_MS, controller.signal);
        if (controller.signal.aborted) return;
        // The next heartbeat is the retry.
        await writeHeartbeat("changeLabel").catch(() => {});
      }
    };
    await writeHeartbeat("addLabel");
    const repeating = repeatHeartbeat();
    return () => {
      controller.abort();
      return repeating;
    };
  }

  readHeartbeat(): Promise<string | undefined> {
    return this.datacenter.getLabel("datacenter", this.id, LABELS.heartbeat);
  }

  findDatacenter(): Promise<Resource | undefined> {
    return this.ionos.api.find<Resource>(buildRead(this.path), READ_OPTIONS);
  }

  /** A snapshot outlives its datacenter, and `/snapshots` may not list it. */
  recordSnapshot(snapshotId: string): Promise<void> {
    this.snapshotId = snapshotId;
    return this.writeLabel("addLabel", LABELS.snapshot, snapshotId.replaceAll("-", ""));
  }

  /** Deletes the snapshot, the load balancer and the datacenter. A failure of one does not spare the others. */
  async deleteAll(): Promise<void> {
    const errors: string[] = [];
    for (const deletePart of [() => this.deleteSnapshots(), () => this.deleteDatacenter()])
      await deletePart().catch((error: unknown) => errors.push(getErrorMessage(error)));
    if (errors.length === 0) return;
    throw new Failure(
      `The datacenter or the snapshot named ${this.name} may still exist and be billed: ${errors.join(" ")} ` +
        "Run this command again, or delete them in the Data Center Designer.",
    );
  }

  private async writeLabel(kind: "addLabel" | "changeLabel", key: string, value: string): Promise<void> {
    await this.datacenter.perform({ kind, on: "datacenter", id: this.id, key, value }, `label ${this.name}`);
  }

  private async deleteSnapshots(): Promise<void> {
    for (const id of await this.findSnapshotIds())
      await deleteResource(this.ionos, `the snapshot ${id}`, `/snapshots/${id}`);
  }

  /** A run may have been killed before it recorded the id, and a retried create may have made a second snapshot. */
  private async findSnapshotIds(): Promise<string[]> {
    const label = await this.datacenter.getLabel("datacenter", this.id, LABELS.snapshot);
    const query = { depth: 2, "filter.method": "POST", "filter.body": this.name };
    const targets = (await listRequests(this.ionos.api, READ_OPTIONS, query)).flatMap(
      ({ metadata }) => metadata?.requestStatus?.metadata?.targets ?? [],
    );
    const candidateIds = new Set([
      this.snapshotId,
      label?.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-"),
      ...targets.map(({ target }) => (target?.href?.includes("/snapshots/") ? target.id : undefined)),
      ...(await listOwnedSnapshots(this.ionos)).map(({ id }) => id),
    ]);
    const snapshots = await Promise.all(
      candidateIds
        .values()
        .filter(Boolean)
        .map((id) => this.ionos.api.find<Resource>(buildRead(`/snapshots/${id}`), READ_OPTIONS)),
    );
    return snapshots.flatMap((snapshot) =>
      snapshot?.properties.name === this.name && isOwned(snapshot) ? snapshot.id : [],
    );
  }

  private async deleteDatacenter(): Promise<void> {
    const listContents = async (collection: string): Promise<Resource[]> => {
      const items = this.ionos.api.list<Resource>(buildRead(`${this.path}/${collection}`), READ_OPTIONS, LIST_QUERY);
      return (await ignoreStatus(items, 403, 404)) ?? [];
    };
    const balancers = await listContents("networkloadbalancers");
    const contents = [...(await listContents("servers")), ...(await listContents("volumes")), ...balancers];
    const unmanaged = contents.find(({ properties }) => !String(properties.name).startsWith(NAME_PREFIX));
    if (unmanaged)
      throw new Failure(`It contains "${unmanaged.properties.name}", which no run created. Move or delete that first.`);
    // IONOS refuses to delete a LAN that a managed service uses. Otherwise the datacenter's delete covers these.
    for (const { id } of balancers)
      await deleteResource(this.ionos, "a load balancer", `${this.path}/networkloadbalancers/${id}`).catch(() => {});
    await deleteResource(this.ionos, `the datacenter ${this.id}`, this.path);
  }
}
