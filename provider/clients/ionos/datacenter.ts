import type * as ionos from "@ionos-cloud/sdk-nodejs";
import type * as cloud from "../../model/cloud";
import { isLabelWrite, type LabelTarget, type Write } from "../../model/writes";
import { type Api, type BeforeSend, type CallOptions, PAGE_SIZE } from "./api";
import type { Accepted, IonosClient, RequestTimeouts } from "./client";
import {
  decodeImage,
  decodeIpBlock,
  decodeLan,
  decodeNic,
  decodeServer,
  decodeSnapshot,
  decodeVolume,
  getCreatedAtMs,
} from "./decode";
import { buildWriteCall } from "./endpoints";
import { ignoreStatus, RequestFailed } from "./errors";
import { buildLabelCall, writeLabel } from "./labels";
import { getCreatedId, getRequestPath, listRequests, type PendingRequest, toPendingRequest } from "./requests";
import { sdk } from "./sdk";

/** Includes the firewall rules of a server's NICs. */
const SERVER_DEPTH = 4;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
const PAGED = { depth: 1, limit: PAGE_SIZE };

interface TargetList {
  metadata?: { state?: string };
  properties?: { targets?: cloud.Target[] };
}

export interface CreatedResource {
  kind: "server" | "volume" | "nic" | "lan" | "ipBlock";
  id: string;
  body: string;
}

/** Reads and writes one datacenter. `owner` prefixes every error message. `getX` returns undefined on a 404. */
export class DatacenterClient {
  private readonly api: Api;

  constructor(
    private readonly client: IonosClient,
    readonly id: string,
    private readonly owner: string,
    private readonly timeouts: RequestTimeouts,
    private readonly useCache?: boolean,
  ) {
    this.api = client.api;
  }

  async getProperties(): Promise<ionos.DatacenterProperties | undefined> {
    const call = sdk.datacenters.datacentersFindById(this.id);
    return (await this.api.find<ionos.Datacenter>(call, this.getReadOptions("the datacenter")))?.properties;
  }

  async getLocation(): Promise<string | undefined> {
    return (await this.getProperties())?.location;
  }

  /** `nameContains` is a substring filter, and does not establish ownership. */
  async listServers(nameContains?: string, depth = SERVER_DEPTH + 1): Promise<cloud.CloudServer[]> {
    const call = sdk.servers.datacentersServersGet(this.id);
    const query = { ...PAGED, depth, "filter.name": nameContains };
    return (await this.api.list<ionos.Server>(call, this.getReadOptions("servers"), query)).map(decodeServer);
  }

  /** Whether each server is running, by id. The response is far smaller than that of `listServers`. */
  async listPowerStates(nameContains: string): Promise<Map<string, boolean>> {
    const servers = await this.listServers(nameContains, 1);
    return new Map(servers.map((server) => [server.id, server.running && server.bootVolumeId !== undefined]));
  }

  async getServer(id: string): Promise<cloud.CloudServer | undefined> {
    const call = sdk.servers.datacentersServersFindById(this.id, id);
    const server = await this.api.find<ionos.Server>(call, this.getReadOptions(`server ${id}`), {
      depth: SERVER_DEPTH,
    });
    return server && decodeServer(server);
  }

  async listVolumes(nameContains?: string): Promise<cloud.CloudVolume[]> {
    const call = sdk.volumes.datacentersVolumesGet(this.id);
    const query = { ...PAGED, "filter.name": nameContains };
    return (await this.api.list<ionos.Volume>(call, this.getReadOptions("volumes"), query)).map(decodeVolume);
  }

  async getVolume(id: string): Promise<cloud.CloudVolume | undefined> {
    const call = sdk.volumes.datacentersVolumesFindById(this.id, id);
    const volume = await this.api.find<ionos.Volume>(call, this.getReadOptions(`volume ${id}`));
    return volume && decodeVolume(volume);
  }

  /** All labels of the contract, by resource id. This list may lag behind `getLabels`. */
  async listLabels(): Promise<Map<string, cloud.LabelMap>> {
    const items = await this.api.list<ionos.Label>(sdk.labels.labelsGet(), this.getReadOptions("labels"), { depth: 1 });
    const labels = new Map<string, cloud.LabelMap>();
    for (const { properties } of items) {
      const { resourceId = "", key = "", value = "" } = properties;
      labels.set(resourceId, { ...labels.get(resourceId), [key]: value });
    }
    return labels;
  }

  /** Empty if the resource does not exist. */
  async getLabels(on: LabelTarget, id: string): Promise<cloud.LabelMap> {
    const options = this.getReadOptions(`the labels of ${on} ${id}`);
    const call = buildLabelCall(this.id, { on, id }, "GET");
    const items = await ignoreStatus(this.api.list<ionos.LabelResource>(call, options, { depth: 1 }), 404);
    return Object.fromEntries((items ?? []).map(({ properties }) => [properties.key, properties.value]));
  }

  async getLabel(on: LabelTarget, id: string, key: string): Promise<string | undefined> {
    const call = buildLabelCall(this.id, { on, id, key }, "GET");
    const label = await this.api.find<ionos.LabelResource>(call, this.getReadOptions(`label ${key} of ${on} ${id}`));
    return label?.properties.value;
  }

  async listLans(): Promise<cloud.CloudLan[]> {
    const call = sdk.lans.datacentersLansGet(this.id);
    return (await this.api.list<ionos.Lan>(call, this.getReadOptions("LANs"), PAGED)).map(decodeLan);
  }

  async getLan(id: number): Promise<cloud.CloudLan | undefined> {
    const call = sdk.lans.datacentersLansFindById(this.id, String(id));
    const lan = await this.api.find<ionos.Lan>(call, this.getReadOptions(`LAN ${id}`));
    return lan && decodeLan(lan);
  }

  async listLanNics(lanId: number): Promise<Pick<cloud.CloudNic, "id" | "name" | "ips">[]> {
    const call = sdk.lans.datacentersLansNicsGet(this.id, String(lanId));
    return (await this.api.list<ionos.Nic>(call, this.getReadOptions(`the NICs of LAN ${lanId}`), PAGED)).map(
      decodeNic,
    );
  }

  async listIpBlocks(): Promise<cloud.CloudIpBlock[]> {
    const call = sdk.ipBlocks.ipblocksGet();
    return (await this.api.list<ionos.IpBlock>(call, this.getReadOptions("IP blocks"), PAGED)).map(decodeIpBlock);
  }

  async getIpBlock(id: string): Promise<cloud.CloudIpBlock | undefined> {
    const call = sdk.ipBlocks.ipblocksFindById(id);
    const block = await this.api.find<ionos.IpBlock>(call, this.getReadOptions(`IP block ${id}`));
    return block && decodeIpBlock(block);
  }

  /** Each target keeps all its fields, because a write must send unmanaged targets back unchanged. */
  async getTargets(balancer: cloud.Balancer): Promise<{ targets: cloud.Target[]; busy: boolean } | undefined> {
    const { targetGroupId, networkLoadBalancerId = "", forwardingRuleId = "" } = balancer;
    const findRule = sdk.networkLoadBalancers.datacentersNetworkloadbalancersForwardingrulesFindByForwardingRuleId;
    const call = targetGroupId
      ? sdk.targetGroups.targetgroupsFindByTargetGroupId(targetGroupId)
      : findRule(this.id, networkLoadBalancerId, forwardingRuleId);
    const found = await this.api.find<TargetList>(call, this.getReadOptions("a load balancer's targets"));
    return found && { targets: found.properties?.targets ?? [], busy: found.metadata?.state === "BUSY" };
  }

  /** Includes snapshots. The lists may omit private ones, so an id among `references` is also read directly. */
  async listImages(references: readonly string[] = []): Promise<cloud.CloudImage[]> {
    const options = this.getReadOptions("images");
    const [images, snapshots] = await Promise.all([
      this.api.list<ionos.Image>(sdk.images.imagesGet(), options, { depth: 1 }),
      this.readSnapshotList(),
    ]);
    const listed = [...images, ...snapshots];
    const calls = [...new Set(references)]
      .filter((reference) => UUID.test(reference) && !listed.some(({ id }) => id === reference))
      .flatMap((id) => [sdk.images.imagesFindById(id), sdk.snapshots.snapshotsFindById(id)]);
    const unlisted = await Promise.all(
      calls.map((call) => ignoreStatus(this.api.get<ionos.Image>(call, options), 403, 404)),
    );
    return [...listed, ...unlisted.filter((image) => image !== undefined)].map(decodeImage);
  }

  /** The snapshots of the whole contract, as far as IONOS lists them. */
  async listSnapshots(): Promise<cloud.CloudVolumeSnapshot[]> {
    return (await this.readSnapshotList()).map(decodeSnapshot);
  }

  async getSnapshot(id: string): Promise<cloud.CloudVolumeSnapshot | undefined> {
    const call = sdk.snapshots.snapshotsFindById(id);
    const snapshot = await this.api.find<ionos.Snapshot>(call, this.getReadOptions(`snapshot ${id}`));
    return snapshot && decodeSnapshot(snapshot);
  }

  listTemplates(): Promise<ionos.Template[]> {
    return this.api.list(sdk.templates.templatesGet(), this.getReadOptions("Cube templates"), { depth: 1 });
  }

  /** The contract that the credentials act for. Undefined on a 403, or if there are several and none is selected. */
  async getContract(): Promise<{ number: number; limits?: ionos.ResourceLimits } | undefined> {
    const options = this.getReadOptions("the contract");
    const items = await ignoreStatus(
      this.api.list<ionos.Contract>(sdk.contracts.contractsGet(), options, { depth: 1 }),
      403,
    );
    const selected = this.api.getConnection().headers["X-Contract-Number"];
    const contracts = (items ?? [])
      .map(({ properties }) => ({ number: Number(properties.contractNumber), limits: properties.resourceLimits }))
      .filter(({ number }) => (selected ? number === Number(selected) : number > 0));
    return contracts.length === 1 ? contracts[0] : undefined;
  }

  /** The unfinished requests of all clients, as far as IONOS lists them. */
  async listPendingRequests(): Promise<PendingRequest[]> {
    const requests = new Map<string, PendingRequest>();
    // In this order, a request that starts between the two reads is still included.
    for (const status of ["QUEUED", "RUNNING"]) {
      const query = { depth: 1, "filter.status": status };
      for (const request of await listRequests(this.api, this.getReadOptions("the request queue"), query)) {
        requests.set(String(request.id), toPendingRequest(request));
      }
    }
    return [...requests.values()];
  }

  /** The resources of completed create requests, as far as IONOS lists them. They may have been deleted since. */
  async listCreatedResources(bodyContains: string, sinceMs: number): Promise<CreatedResource[]> {
    const kindByCollection: Record<string, CreatedResource["kind"]> = {
      [`/datacenters/${this.id}/servers`]: "server",
      [`/datacenters/${this.id}/servers/*/nics`]: "nic",
      [`/datacenters/${this.id}/volumes`]: "volume",
      [`/datacenters/${this.id}/lans`]: "lan",
      "/ipblocks": "ipBlock",
    };
    return (await this.listPosts("DONE", bodyContains)).flatMap((request) => {
      const kind = kindByCollection[getRequestPath(request).replace(/(?<=\/servers\/)[^/]+/, "*")];
      const id = getCreatedId(request);
      const body = request.properties.body ?? "";
      const isRecent = getCreatedAtMs(request) > sinceMs - 1000;
      return kind && id && isRecent && body.includes(bodyContains) ? [{ kind, id, body }] : [];
    });
  }

  /** Whether IONOS lists the create request that returned `id` as FAILED. */
  async hasCreateFailed(id: string, nameContains: string): Promise<boolean> {
    return (await this.listPosts("FAILED", nameContains)).some((request) => getCreatedId(request) === id);
  }

  /** Waits for a request of an earlier run, and returns whether it succeeded. A failure is only logged. */
  async waitForRequest(request: PendingRequest, log: (line: string) => void): Promise<boolean> {
    const step = `${this.owner}: ${request.method} from an earlier run`;
    const verb = { POST: "create", DELETE: "delete" }[request.method] ?? "update";
    try {
      await this.client.waitForRequest(request, { step, timeouts: this.timeouts, kind: `${verb} ${request.id}` });
      return true;
    } catch (error) {
      if (!(error instanceof RequestFailed)) throw error;
      log(error.message);
      return false;
    }
  }

  /** Returns once IONOS has accepted the write. `step` prefixes error messages, as in "db-1: stop". */
  async submit(write: Write, step: string, beforeSend?: BeforeSend): Promise<Accepted> {
    if (isLabelWrite(write)) {
      await writeLabel(this.api, this.id, write, { step, beforeSend, ...this.timeouts });
      return { finished: Promise.resolve() };
    }
    const kind = `${write.kind} ${"properties" in write ? Object.keys(write.properties) : []}`;
    return this.client.submit(await buildWriteCall(this.id, write), {
      step,
      timeouts: this.timeouts,
      kind,
      beforeSend,
    });
  }

  /** Submits the write and waits for its request. Returns the id of the created resource. */
  async perform(write: Write, step: string, beforeSend?: BeforeSend): Promise<string | undefined> {
    const { id, finished } = await this.submit(write, step, beforeSend);
    await finished;
    return id;
  }

  /** Empty on a 403. */
  private async readSnapshotList(): Promise<ionos.Snapshot[]> {
    const options = this.getReadOptions("snapshots");
    return (
      (await ignoreStatus(this.api.list<ionos.Snapshot>(sdk.snapshots.snapshotsGet(), options, { depth: 1 }), 403)) ??
      []
    );
  }

  private listPosts(status: string, bodyContains: string): Promise<ionos.Request[]> {
    const query = { depth: 2, "filter.status": status, "filter.method": "POST", "filter.body": bodyContains };
    return listRequests(this.api, this.getReadOptions("the request history"), query);
  }

  private getReadOptions(subject: string): CallOptions {
    return { step: `${this.owner}: read ${subject}`, apiSeconds: this.timeouts.apiSeconds, useCache: this.useCache };
  }
}
