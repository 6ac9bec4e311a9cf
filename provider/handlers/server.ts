import { HOT_PLUG_RAM } from "../../spec/machine-rules";
import type { ServerSpec } from "../../spec/resolved";
import type { Change } from "../model/change";
import { type CloudServer, getBootVolume, isWindows } from "../model/cloud";
import type { ManagedEntries } from "../model/config";
import type { Entity, Write } from "../model/writes";
import {
  buildChange,
  describeProperty,
  diffLabels,
  diffSecurityGroups,
  type Handler,
  type WithLabels,
} from "./handler";

export interface DesiredServer extends ServerSpec {
  /** The name of a new server in IONOS, with its ownership tag. */
  cloudName: string;
  hostname: string;
  managed: ManagedEntries;
  /** Created or attached by the same request. */
  nics?: Entity[];
  volumes?: Entity[];
}

type ServerSize = Pick<ServerSpec, "cores" | "ram" | "cpuFamily" | "nicMultiQueue">;

const MAX_WINDOWS_HOT_PLUG_CORES = 8;

function canGrowLive(property: string, to: unknown, server: CloudServer): boolean {
  const boot = getBootVolume(server);
  if ((property !== "cores" && property !== "ram") || Number(to) < server[property]) return false;
  if (property === "cores")
    return Boolean(boot?.cpuHotPlug) && !(isWindows(boot) && Number(to) > MAX_WINDOWS_HOT_PLUG_CORES);
  return (
    Boolean(boot?.ramHotPlug) && !isWindows(boot) && server.ram >= HOT_PLUG_RAM.min && Number(to) <= HOT_PLUG_RAM.max
  );
}

/** The change table decides whether a PATCH applies a property, or only a new server. */
function diffProperties(desired: Partial<Record<keyof CloudServer, unknown>>, server: CloudServer): Change[] {
  return Object.entries(desired).flatMap(([property, to]) => {
    const from = server[property as keyof CloudServer];
    if (from === to) return [];
    const writes: Write[][] = [[{ kind: "patchServer", serverId: server.id, properties: { [property]: to } }]];
    const direction = canGrowLive(property, to, server) ? "up" : "any";
    const change = buildChange("server", ["server", property], describeProperty(property, from, to), writes, direction);
    if (change.level === "server") return { ...change, writes: [] };
    return change.level === "live" ? { ...change, phase: "resize" } : change;
  });
}

/** IONOS reboots the server itself where a change needs it. */
export function diffServerSize(desired: ServerSize, server: CloudServer): Change[] {
  const { cores = server.cores, ram = server.ram, cpuFamily = server.cpuFamily, nicMultiQueue = false } = desired;
  return diffProperties({ cores, ram, cpuFamily, nicMultiQueue }, server);
}

/** Returns the changes that only a new server can apply. The zone AUTO accepts any zone. */
export function diffServerPlacement(desired: ServerSpec, server: CloudServer): Change[] {
  const { type, templateUuid, placementGroupId, availabilityZone: zone = "AUTO" } = desired;
  const availabilityZone = zone === "AUTO" ? server.availabilityZone : zone;
  return diffProperties({ availabilityZone, type, templateUuid, placementGroupId }, server);
}

export const serverHandler: Handler<DesiredServer, WithLabels<CloudServer>> = {
  observe({ name, cores, ram, cpuFamily, availabilityZone, running }) {
    return { name, cores, ram, cpuFamily, availabilityZone, running };
  },

  diff(desired, server) {
    const { securityGroupIds, labels, managed } = desired;
    return [
      ...diffServerSize(desired, server),
      ...diffSecurityGroups({ serverId: server.id }, server.securityGroupIds, securityGroupIds, managed),
      ...diffLabels("server", ["server"], server, labels, managed),
    ];
  },

  buildCreateRequest(desired) {
    const {
      cloudName: name,
      hostname,
      cores,
      ram,
      cpuFamily,
      type,
      templateUuid,
      placementGroupId,
      nics = [],
      volumes = [],
    } = desired;
    const { availabilityZone = "AUTO" } = desired;
    // IONOS refuses even `false` if the contract lacks the feature.
    const nicMultiQueue = desired.nicMultiQueue || undefined;
    const properties = {
      name,
      hostname,
      cores,
      ram,
      cpuFamily,
      type,
      templateUuid,
      availabilityZone,
      placementGroupId,
      nicMultiQueue,
    };
    const lists = Object.entries({ volumes, nics }).filter(([, items]) => items.length > 0);
    const entities = Object.fromEntries(lists.map(([key, items]) => [key, { items }]));
    return { kind: "createServer", body: { properties, entities } };
  },

  /** Its NICs are deleted with it. Its volumes are only detached. */
  planDelete({ id, running }) {
    return { kind: "deleteServer", serverId: id, wasRunning: running };
  },
};
