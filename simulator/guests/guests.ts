import type { IncomingHttpHeaders } from "node:http";
import { DroppedConnection } from "../runtime/gateway";
import type { Cloud } from "../state/cloud";
import type { Boot, Nic, Server } from "../state/model";
import { getNicLan } from "../state/network";
import { getServerIdentity } from "../state/power";
import { type NicView, toNicView, toVolumeView, type VolumeView } from "../views";
import { allowsInboundPort } from "./firewall";
import { Listeners } from "./listeners";
import { readUserData, type UserData } from "./user-data";

export interface Guest extends UserData {
  serverId: string;
  name: string;
  imageId: string;
  imageName: string;
  /** The volume that the guest booted from. */
  volumeId: string;
  cores: number;
  ram: number;
  nics: NicView[];
  disks: VolumeView[];
  /** 1 at the first boot. */
  boots: number;
}

export interface GuestRequest {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface GuestCall extends GuestRequest {
  time: number;
  serverId: string;
  name: string;
  ip: string;
  port: number;
}

export interface GuestOptions {
  /** Ports on which a healthy guest accepts TCP and HTTP. Default: none. */
  ports?: number[];
  /** Simulated seconds from boot until the guest accepts connections. Default: 0. */
  bootSeconds?: number;
  /** Called at each boot; returns whether the guest is healthy. Default: always true. */
  healthy?: (guest: Guest) => boolean;
  /** Returns the status code for an HTTP request. Default: 200. */
  onRequest?: (guest: Guest, request: GuestRequest) => number | Promise<number>;
}

/** The operating systems that run on the servers. */
export class Guests {
  bootSeconds: number;
  healthy: GuestOptions["healthy"];
  onRequest: GuestOptions["onRequest"];
  /** Every HTTP request that a guest received. */
  requests: GuestCall[] = [];
  private openPorts: readonly number[];
  private listeners?: Listeners;

  constructor(
    private readonly cloud: Cloud,
    options: GuestOptions,
  ) {
    this.openPorts = options.ports ?? [];
    this.bootSeconds = options.bootSeconds ?? 0;
    this.healthy = options.healthy;
    this.onRequest = options.onRequest;
  }

  get ports(): readonly number[] {
    return this.openPorts;
  }

  set ports(ports: readonly number[]) {
    this.openPorts = ports;
    this.listeners?.closeAll();
    this.syncAllListeners();
  }

  /** The guest on server `serverId`, or undefined if none is running. */
  get(serverId: string): Guest | undefined {
    const server = this.cloud.listServers().find(({ id }) => id === serverId);
    return server?.running && toGuest(server, server.running);
  }

  /** Sets the health of a running guest until its next boot. */
  setHealthy(serverId: string, healthy: boolean): void {
    const server = this.cloud.listServers().find(({ id }) => id === serverId);
    if (!server?.running) throw new Error(`No guest is running on server ${serverId}.`);
    if (server.running.healthy === healthy) return;
    server.running.healthy = healthy;
    if (server.running.ready) this.recordHealth(server, server.running);
  }

  /** Whether a TCP connection to `ip` and `port` would succeed. Opens no socket. */
  answers(ip: string, port: number): boolean {
    this.cloud.clock.runOverdueTimers();
    return this.findRespondingNic(ip, port) !== undefined;
  }

  /** Sends an HTTP request in process, and returns its status code. Rejects if no guest is listening. */
  async request(ip: string, port: number, overrides: Partial<GuestRequest> = {}): Promise<number> {
    this.cloud.clock.runOverdueTimers();
    const server = this.findRespondingNic(ip, port)?.server;
    if (!server?.running) throw new DroppedConnection();
    const request = { method: "GET", path: "/", headers: {}, body: "", ...overrides };
    this.requests.push({ time: this.cloud.clock.now, ...getServerIdentity(server), ip, port, ...request });
    return (await this.onRequest?.(toGuest(server, server.running), request)) ?? 200;
  }

  /** @internal */
  bootGuest(server: Server, bootGuest: Boot): void {
    bootGuest.healthy = this.healthy?.(toGuest(server, bootGuest)) ?? true;
    this.cloud.record.addEvent({ type: "serverBooted", ...getServerIdentity(server), volumeId: bootGuest.volume.id });
    const finishBoot = (): void => {
      if (server.running !== bootGuest) return;
      bootGuest.ready = true;
      this.recordHealth(server, bootGuest);
    };
    if (this.bootSeconds > 0) this.cloud.clock.runAfter(this.bootSeconds, finishBoot);
    else finishBoot();
  }

  /** @internal Opens and closes the sockets for the current addresses of `server` and for `previousIps`. */
  syncListeners(server: Server, previousIps: string[] = []): void {
    if (!this.listeners) return;
    for (const ip of [...previousIps, ...[...server.nics.values()].flatMap((nic) => nic.properties.ips)]) {
      for (const port of this.openPorts)
        this.listeners.setListening(ip, port, this.findRespondingNic(ip, port) !== undefined);
    }
  }

  /** @internal */
  syncAllListeners(): void {
    if (this.listeners) for (const server of this.cloud.listServers()) this.syncListeners(server);
  }

  /** @internal */
  startListening(): void {
    this.listeners = new Listeners((ip, port, request) => this.request(ip, port, request));
    this.syncAllListeners();
  }

  /** @internal */
  async stopListening(): Promise<void> {
    const { listeners } = this;
    this.listeners = undefined;
    listeners?.closeAll();
    await listeners?.waitUntilSynced();
  }

  /** Resolves once the sockets match the guests' state. */
  async waitForListeners(): Promise<void> {
    await this.listeners?.waitUntilSynced();
  }

  private recordHealth(server: Server, bootGuest: Boot): void {
    this.syncListeners(server);
    this.cloud.record.addEvent({
      type: bootGuest.healthy ? "guestReady" : "guestUnhealthy",
      ...getServerIdentity(server),
    });
  }

  /** Of the NICs that share a failover address, the master takes precedence. */
  private findRespondingNic(ip: string, port: number): Nic | undefined {
    if (!this.openPorts.includes(port)) return undefined;
    const nics = this.cloud.addresses
      .getNicsWithIp(ip)
      .filter(
        (nic) =>
          nic.server.running?.ready &&
          nic.server.running.healthy &&
          allowsInboundPort(nic, port, this.cloud.settings.unknowns),
      );
    const isMaster = (nic: Nic): boolean | undefined =>
      getNicLan(nic)?.properties.ipFailover.some((entry) => entry.ip === ip && entry.nicUuid === nic.id);
    return nics.find(isMaster) ?? nics[0];
  }
}

function toGuest(server: Server, { volume }: Boot): Guest {
  const userData = readUserData(volume.properties.userData);
  return {
    ...getServerIdentity(server),
    ...userData,
    hostname: userData.hostname ?? server.properties.hostname,
    imageId: volume.source?.id ?? "",
    imageName: volume.source?.properties.name ?? "",
    volumeId: volume.id,
    cores: server.properties.cores,
    ram: server.properties.ram,
    nics: [...server.nics.values()].filter((nic) => !nic.pending).map(toNicView),
    disks: [...server.volumes].map(toVolumeView),
    boots: server.boots,
  };
}
