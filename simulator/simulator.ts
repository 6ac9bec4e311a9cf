import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { applyPatchUpgrade } from "./api/handlers/kubernetes";
import type { Input } from "./api/schemas";
import type { Guests } from "./guests/guests";
import type { Settings, SimulatorOptions } from "./options";
import { Auth } from "./runtime/auth";
import type { FaultHandle, Injection } from "./runtime/faults";
import { basePath, Gateway, type SimulatorRequest, type SimulatorResponse } from "./runtime/gateway";
import { closeHttpServer, reserveSecondOctet, serveApi } from "./runtime/http-server";
import type { Call, CloudEvent, Downtime } from "./runtime/recorder";
import * as catalog from "./state/catalog";
import { Cloud } from "./state/cloud";
import { defaultLocation } from "./state/locations";
import { seedTemplates } from "./state/templates";
import * as views from "./views";

/** A resource as the API returns it. */
export interface ApiResource {
  id: string;
  href: string;
  properties: Record<string, unknown>;
  entities?: Record<string, { items: ApiResource[] }>;
}

export interface DatacenterOptions {
  name?: string;
  /** Default: de/fra. */
  location?: string;
  /** Their ids are 1, 2 and so on. Default: a public LAN and a private LAN. */
  lans?: Input<"lan">[];
}

interface Listeners {
  call: (call: Call) => void;
  event: (event: CloudEvent) => void;
}

/** A stateful IONOS Cloud API, served on loopback or called in process. */
export class Simulator {
  readonly auth: Auth;
  readonly guests: Guests;
  /** The resolved options. Their fields may be changed at run time. */
  readonly settings: Settings;
  private readonly cloud: Cloud;
  private readonly gateway: Gateway;
  private readonly sockets: Server[] = [];
  private readonly otherContracts: Simulator[] = [];

  constructor(private readonly options: SimulatorOptions = {}) {
    this.cloud = new Cloud(options);
    this.auth = new Auth(options);
    this.guests = this.cloud.guests;
    this.settings = this.cloud.settings;
    this.gateway = new Gateway(this.cloud, this.auth);
    catalog.seedImages(this.cloud);
    seedTemplates(this.cloud);
  }

  async start(): Promise<this> {
    if (this.sockets.length > 0) throw new Error("The simulator is already started.");
    if (this.cloud.addresses.hasAllocations && this.guests.ports.length > 0) {
      throw new Error(
        "Call start() before creating NICs or IP blocks: it reserves the address range that guests listen on.",
      );
    }
    const { octet, reservationServer } = await reserveSecondOctet();
    const api = await serveApi(this.gateway, this.options.port ?? 0).catch(async (error: unknown) => {
      await closeHttpServer(reservationServer);
      throw error;
    });
    this.sockets.push(api, reservationServer);
    this.cloud.addresses.secondOctet = octet;
    this.cloud.url = `http://127.0.0.1:${(api.address() as AddressInfo).port}${basePath}`;
    for (const contract of this.otherContracts) contract.cloud.url = this.url;
    this.guests.startListening();
    return this;
  }

  async stop(): Promise<void> {
    await this.guests.stopListening();
    await Promise.all(this.sockets.splice(0).map(closeHttpServer));
    for (const { cloud } of [this, ...this.otherContracts]) cloud.clock.pauseTimers();
  }

  /** Ends in `/cloudapi/v6`. */
  get url(): string {
    return this.cloud.url;
  }

  get env(): { IONOS_API_URL: string; IONOS_TOKEN: string } {
    return { IONOS_API_URL: this.url, IONOS_TOKEN: this.auth.token };
  }

  /** `127.N`, exclusive to this simulator once started. Addresses below `127.N.64.0` are free for static use. */
  get addressPrefix(): string {
    return this.cloud.addresses.prefix;
  }

  /** Simulated seconds since construction. */
  get now(): number {
    return this.cloud.clock.now;
  }

  get timeScale(): number {
    return this.cloud.clock.timeScale;
  }

  set timeScale(scale: number) {
    this.cloud.clock.timeScale = scale;
  }

  /** Handles a call in process. Rejects if a fault drops the connection. */
  handle(request: SimulatorRequest): Promise<SimulatorResponse> {
    return this.gateway.handle(request);
  }

  /** Executes a call out of band: synchronously, bypassing the queue, authentication, quota and faults. Throws API errors. */
  byHand<Result = ApiResource>(method: string, path: string, body?: unknown): Result {
    return this.gateway.handleOutOfBand({ method, url: path, body }) as Result;
  }

  /** The number of requests that have not ended. */
  get pending(): number {
    return this.gateway.queue.pending;
  }

  /** Resolves when no request is pending. */
  async idle(): Promise<void> {
    await this.gateway.queue.waitUntilIdle();
    await this.guests.waitForListeners();
  }

  createDatacenter(options: DatacenterOptions = {}): { id: string; lans: number[] } {
    const { name = "simulated", location = defaultLocation } = options;
    const {
      lans = [
        { name: "public", public: true },
        { name: "private", public: false },
      ],
    } = options;
    const { id } = this.byHand("POST", "/datacenters", { properties: { name, location } });
    return {
      id,
      lans: lans.map((properties) => Number(this.byHand("POST", `/datacenters/${id}/lans`, { properties }).id)),
    };
  }

  /** What `GET /contracts` returns. */
  get contractNumber(): number {
    return this.cloud.contractNumber;
  }

  /** Adds an empty contract at the same URL, with its own token, resources and record. It needs no `start()`. */
  addContract(): Simulator {
    const ordinal = this.otherContracts.length + 1;
    const contract = new Simulator({
      token: `simulator-contract-${ordinal}-token`,
      seed: (this.options.seed ?? 1) + ordinal,
      timeScale: this.timeScale,
    });
    contract.cloud.contractNumber = this.contractNumber + ordinal;
    contract.cloud.url = this.url;
    this.otherContracts.push(contract);
    this.gateway.otherContracts.push(contract.gateway);
    return contract;
  }

  /** Deletes a datacenter and all its resources out of band. */
  deleteDatacenter(datacenterId: string): void {
    this.byHand("DELETE", `/datacenters/${datacenterId}`);
  }

  /** Returns the image's id. Its `imageAliases` are removed from other images. */
  addImage(image: catalog.ImageOptions): string {
    return catalog.addImage(this.cloud, image).id;
  }

  moveAlias(alias: string, imageId: string): void {
    catalog.moveAlias(this.cloud, alias, getOrThrow(this.cloud.images, "image", imageId));
  }

  removeImage(imageId: string): void {
    this.cloud.images.delete(getOrThrow(this.cloud.images, "image", imageId).id);
  }

  /** Deletes an image and adds a replacement with a new id and name, which gets its aliases. Returns the new id. */
  replaceImage(imageId: string): string {
    return catalog.replaceImage(this.cloud, getOrThrow(this.cloud.images, "image", imageId)).id;
  }

  /** Returns the snapshot's id. */
  addSnapshot(snapshot: catalog.SnapshotOptions): string {
    return catalog.addSnapshot(this.cloud, snapshot).id;
  }

  /** Leaves a snapshot in the state FAILED, in which it is listed but unusable. */
  failSnapshot(snapshotId: string): void {
    getOrThrow(this.cloud.snapshots, "snapshot", snapshotId).state = "FAILED";
  }

  /** Makes a DELETE of the LAN return 403, as a managed service does. Returns a function that removes the protection. */
  protectLan(datacenterId: string, lanId: number, service: string = "in-memory-db"): () => void {
    const lan = getOrThrow(getOrThrow(this.cloud.datacenters, "datacenter", datacenterId).lans, "LAN", `${lanId}`);
    lan.protectedBy = service;
    return () => {
      lan.protectedBy = undefined;
    };
  }

  /** Sets the kubeconfig of cluster `clusterId`, or the default for all clusters. */
  setKubeconfig(text: string, clusterId?: string): void {
    const owner = clusterId === undefined ? this.cloud : getOrThrow(this.cloud.clusters, "cluster", clusterId);
    owner.kubeconfig = text;
  }

  /** Upgrades a cluster and its node pools to their latest patch version, and returns the cluster's version. */
  upgradeKubernetesPatch(clusterId: string): string {
    return applyPatchUpgrade(getOrThrow(this.cloud.clusters, "cluster", clusterId));
  }

  servers(datacenterId?: string): views.ServerView[] {
    return this.cloud.listServers().filter(createDatacenterFilter(datacenterId)).map(views.toServerView);
  }

  volumes(datacenterId?: string): views.VolumeView[] {
    return this.cloud.listVolumes().filter(createDatacenterFilter(datacenterId)).map(views.toVolumeView);
  }

  /** Oldest first. */
  snapshots(): views.SnapshotView[] {
    return [...this.cloud.snapshots.values()].map(views.toSnapshotView);
  }

  lans(datacenterId?: string): views.LanView[] {
    const lans = [...this.cloud.datacenters.values()].flatMap((datacenter) => [...datacenter.lans.values()]);
    return lans.filter(createDatacenterFilter(datacenterId)).map(views.toLanView);
  }

  ipBlocks(): views.IpBlockView[] {
    return [...this.cloud.ipBlocks.values()].map((block) => views.toIpBlockView(this.cloud, block));
  }

  /** Every forwarding rule and target group, with its targets. */
  targets(): views.TargetsView[] {
    return views.toTargetsViews(this.cloud);
  }

  get calls(): Call[] {
    return this.cloud.record.calls;
  }

  get reads(): Call[] {
    return this.calls.filter((call) => call.method === "GET");
  }

  get writes(): Call[] {
    return this.calls.filter((call) => call.method !== "GET");
  }

  get events(): CloudEvent[] {
    return this.cloud.record.events;
  }

  get downtime(): Downtime[] {
    return this.cloud.record.downtime;
  }

  /** Listeners run synchronously. Returns a function that removes `listener`. */
  on<Name extends keyof Listeners>(name: Name, listener: Listeners[Name]): () => void {
    const record: NodeJS.EventEmitter = this.cloud.record;
    record.on(name, listener);
    return () => record.off(name, listener);
  }

  clearRecord(): void {
    this.cloud.record.clear();
    this.guests.requests = [];
  }

  inject(injection: Injection): FaultHandle {
    return this.gateway.faults.inject(injection);
  }

  /** Removes all faults, and releases their stalled requests and hung calls. */
  clearFaults(): void {
    this.gateway.faults.clearFaults();
  }
}

function getOrThrow<Item>(collection: Map<string, Item>, kind: string, id: string): Item {
  const item = collection.get(id);
  if (!item) throw new Error(`The simulator has no ${kind} ${id}.`);
  return item;
}

function createDatacenterFilter(
  datacenterId: string | undefined,
): (resource: { datacenter: { id: string } }) => boolean {
  return ({ datacenter }) => datacenterId === undefined || datacenter.id === datacenterId;
}
