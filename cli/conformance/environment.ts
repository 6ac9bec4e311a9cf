// The resources that several experiments share. Each is created on first use.
import { randomBytes } from "node:crypto";
import type { PinnedImage } from "../../provider/model/config";
import type { Entity, Properties } from "../../provider/model/writes";
import type { Runtime } from "../../provider/runtime";
import type { Catalog } from "./catalog";
import type { ExperimentClient } from "./experiment-client";
import { buildUserData, GUEST_RULE, Guest } from "./guest";
import type { QuestionName } from "./questions";
import type { Recorder } from "./recorder";
import { NAME_PREFIX, type Sandbox } from "./sandbox";

export interface Experiment {
  /** If `run` throws, its error is the outcome of those that have none yet. */
  questions: QuestionName[];
  run(environment: Environment): Promise<void>;
}

export const SERVER_SIZE = { cores: 1, ram: 1024 };

const EFFECT_TIMEOUT_MS = { min: 2000, max: 120_000 };

export function buildBlankVolume(suffix: string, overrides: Properties = {}): Properties {
  return { name: `${NAME_PREFIX}-${suffix}`, size: 1, type: "HDD", licenceType: "OTHER", ...overrides };
}

export function getBootVolumeSize(image: PinnedImage): number {
  return Math.max(10, Math.ceil(image.size));
}

/** A public image needs a login. Nothing uses or stores this one. */
export function generatePassword(): string {
  return randomBytes(24).toString("hex");
}

export function buildImageVolume(suffix: string, image: PinnedImage, overrides: Properties = {}): Properties {
  return {
    name: `${NAME_PREFIX}-${suffix}`,
    size: getBootVolumeSize(image),
    type: "HDD",
    image: image.id,
    imagePassword: generatePassword(),
    userData: btoa(buildUserData("image")),
    ...overrides,
  };
}

export function buildServer(suffix: string, children: { volumes?: Entity[]; nics?: Entity[] } = {}): Entity {
  return {
    properties: { name: `${NAME_PREFIX}-${suffix}`, ...SERVER_SIZE, availabilityZone: "ZONE_1" },
    entities: Object.fromEntries(Object.entries(children).map(([collection, items]) => [collection, { items }])),
  };
}

export function buildPublicNic(lan: number): Entity {
  return {
    properties: { name: "public", lan, firewallActive: true },
    entities: { firewallrules: { items: [{ properties: GUEST_RULE }] } },
  };
}

export class Environment {
  private readonly resources = new Map<string, Promise<unknown>>();

  constructor(
    readonly runtime: Runtime,
    readonly sandbox: Sandbox,
    readonly client: ExperimentClient,
    readonly recorder: Recorder,
    readonly catalog: Catalog,
  ) {}

  getLanId(name: "public" | "private" | "listener"): Promise<number> {
    return this.createOnce(name, async () => {
      const properties = { name, public: name === "public" };
      return Number((await this.client.performWrite({ kind: "createLan", properties })).id);
    });
  }

  /** A detached volume of 1 GB. */
  getBlankVolumeId(): Promise<string> {
    return this.createOnce("blankVolume", () => this.createBlankVolume("blank"));
  }

  /** A detached volume from the image, which has never booted. */
  getImageVolumeId(): Promise<string> {
    return this.createOnce("imageVolume", async () => {
      const properties = buildImageVolume("image", this.catalog.image);
      return (await this.client.performWrite({ kind: "createVolume", properties }, "createImageVolume")).id;
    });
  }

  /** A server that was created without volumes and NICs. */
  getDisklessServerId(): Promise<string> {
    return this.createOnce("disklessServer", async () => {
      const body = buildServer("diskless");
      return (await this.client.performWrite({ kind: "createServer", body }, "createServer")).id;
    });
  }

  /** A server that runs the image, with the NICs "public" and "private". */
  getGuest(): Promise<Guest> {
    return this.createOnce("guest", async () => {
      const body = buildServer("guest", {
        volumes: [{ properties: buildImageVolume("guest", this.catalog.image, { bootOrder: "PRIMARY" }) }],
        nics: [
          buildPublicNic(await this.getLanId("public")),
          { properties: { name: "private", lan: await this.getLanId("private") } },
        ],
      });
      const submitted = await this.client.submitWrite({ kind: "createServer", body });
      const durationMs = await this.client.waitForRequest(submitted);
      this.client.effectTimeoutMs = Math.min(Math.max(EFFECT_TIMEOUT_MS.min, durationMs), EFFECT_TIMEOUT_MS.max);
      return new Guest(this.runtime, this.client, submitted.resource.id);
    });
  }

  async createBlankVolume(suffix: string): Promise<string> {
    const properties = buildBlankVolume(suffix);
    return (await this.client.performWrite({ kind: "createVolume", properties }, "createBlankVolume")).id;
  }

  /** Frees the quota for the next experiment. */
  async deleteServer(serverId: string): Promise<void> {
    await this.client.performWrite({ kind: "deleteServer", serverId, wasRunning: true }, "delete");
  }

  private createOnce<T>(key: string, create: () => Promise<T>): Promise<T> {
    return this.resources.getOrInsertComputed(key, create) as Promise<T>;
  }
}
