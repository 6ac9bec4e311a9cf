// The inputs and outputs of a set's child resources.
import { isDeepStrictEqual } from "node:util";
import { CHILD_SETTINGS, type ChildType } from "../../spec/children";
import type { SetSpec } from "../../spec/resolved";
import { schemas } from "../../spec/schema";
import { UNKNOWN } from "../../spec/unknown";
import type { ChildKey } from "../execution/teardown";
import { bootVolumeHandler } from "../handlers/boot-volume";
import { dataVolumeHandler } from "../handlers/data-volume";
import { lanHandler } from "../handlers/lan";
import { indexRules, nicHandler } from "../handlers/nic";
import { serverHandler } from "../handlers/server";
import { getResourceName, type ResourceKey } from "../model/change";
import type { KnownIds, PersistedState, SetConfig } from "../model/config";
import { getCurrentBootVolume, type ObservedReplica } from "../model/replica";
import { getReplica, type SetSnapshot } from "../model/snapshot";
import { NO_MANAGED_ENTRIES } from "../planning/persisted-state";
import { diffReplica } from "../planning/replica-diff";
import { collectKnownIds } from "../state/known-ids";
import { FORMAT_VERSION, loadConfig, type StoredConfig, toWireFormat } from "../state/pulumi-state";
import { findDataVolume } from "../state/tags";

export interface ChildInputs {
  /** The set's ownership id. */
  set: string;
  /** Such as `1/boot`, `1/nic/data` or `lan/back`. */
  member: string;
  [setting: string]: unknown;
}

export interface ChildOutputs {
  serverId?: string;
  volumeId?: string;
  nicId?: string;
  lanId?: number;
  /** The resource as it was last read. Absent while it is being created. */
  observed?: Record<string, unknown>;
}

/** Without empty and default values: the engine serializes every child's context again at each checkpoint. */
interface ChildContext extends Omit<StoredConfig, "pins"> {
  pins: Partial<Omit<PersistedState, "managed">> & { managed?: Partial<PersistedState["managed"]> };
  knownIds: KnownIds;
}

export interface ChildState extends ChildInputs, ChildOutputs {
  /** Secret. A retried destroy has neither Rollout nor the program, so a child stores all that its delete needs. */
  context?: ChildContext;
}

const CHILD_TYPES: Record<string, ChildType> = {
  server: "Server",
  boot: "BootVolume",
  nic: "Nic",
  disk: "DataVolume",
  lan: "Lan",
};

/** Ends the id of a child that had no resource in IONOS when it was created, and therefore replaces none. */
export const NEW_RESOURCE_SUFFIX = "-new";

export function parseChildKey(member: string): ChildKey & { type: ChildType; name: string } {
  const [, index, resource = "", prefix = ""] = member.match(/^(?:(\d+)\/)?((\w+).*)$/) ?? [];
  const key = resource as ResourceKey;
  return {
    index: index === undefined ? undefined : Number(index),
    resource: key,
    type: CHILD_TYPES[prefix] as ChildType,
    name: getResourceName(key),
  };
}

export function pickSettings(member: string, source: object | undefined): Record<string, unknown> {
  const keys: readonly string[] = CHILD_SETTINGS[parseChildKey(member).type];
  return Object.fromEntries(
    Object.entries(source ?? {}).filter(([key, value]) => keys.includes(key) && value !== undefined),
  );
}

/** User data and logins appear as salted fingerprints, so that the state holds them only once. */
export function getChildSettings(
  snapshot: SetSnapshot,
  member: string,
  isSaltUnknown?: boolean,
): Record<string, unknown> {
  const { index = 0, type, name } = parseChildKey(member);
  const { spec } = snapshot.config;
  const { server, bootVolume, revision, running } = diffReplica(snapshot, index).desired;
  const findByName = <T extends { name: string }>(entries: readonly T[]): T | undefined =>
    entries.find((entry) => entry.name === name);
  const omitEmptyLabels = (settings: { labels?: object }): object => ({
    ...settings,
    labels: Object.keys(settings.labels ?? {}).length > 0 ? settings.labels : undefined,
  });
  const nic = findByName(spec.nics);
  const settings = {
    Server: { ...omitEmptyLabels(server), state: running ? "running" : "stopped" },
    BootVolume: {
      ...omitEmptyLabels(bootVolume),
      userData: isSaltUnknown ? UNKNOWN : revision.userData,
      login: isSaltUnknown ? UNKNOWN : revision.login,
    },
    Nic: {
      ...nic,
      macs: nic?.macs?.slice(index, index + 1),
      ips: nic?.ips && [nic.ips[index]].flat(),
      firewallRules:
        nic?.firewallRules &&
        [...indexRules(nic.firewallRules)].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, rule]) => rule),
    },
    DataVolume: findByName(spec.dataVolumes),
    Lan: findByName(spec.lans),
  };
  return pickSettings(member, settings[type]);
}

function omitEmpty<T extends object>(fields: T): Partial<T> {
  const isEmpty = (value: unknown): boolean =>
    value === false || (typeof value === "object" && value !== null && Object.keys(value).length === 0);
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => !isEmpty(value))) as Partial<T>;
}

/** Returns the arguments that deleting a child depends on. */
function pickTeardownSpec(spec: SetSpec): object {
  const { timeouts, beforeStop, loadBalancers, namedPorts, keepOnDelete, observeOnly } = spec;
  const changedTimeouts = (["deleteSeconds", "updateSeconds", "apiSeconds"] as const).filter(
    (key) => timeouts[key] !== schemas.ServerSet.properties?.timeouts?.properties?.[key]?.default,
  );
  const substitutions = spec.substitutions.filter(({ key }) => key === beforeStop?.substitution);
  // Without a hook only floating addresses matter, so that a change to another NIC does not update every child.
  const nics = spec.nics.flatMap(({ name, floatingIp, floatingIps }, i) =>
    floatingIp || floatingIps || (beforeStop && (i === 0 || name === beforeStop.nic))
      ? { name, floatingIp, floatingIps }
      : [],
  );
  return omitEmpty({
    timeouts: Object.fromEntries(changedTimeouts.map((key) => [key, timeouts[key]])),
    beforeStop,
    keepOnDelete,
    observeOnly,
    nics,
    substitutions,
    ...(loadBalancers.length > 0 ? { loadBalancers, namedPorts } : {}),
  });
}

/** Describes the resource that a child stands for in `replica`. Returns no ids if it does not exist. */
export function observeChild(snapshot: SetSnapshot, member: string, replica?: ObservedReplica): ChildOutputs {
  const { index = 0, type, name } = parseChildKey(member);
  const observed = replica ?? getReplica(snapshot, index);
  const { server } = observed;
  if (type === "Server") return server ? { serverId: server.id, observed: serverHandler.observe(server) } : {};
  if (type === "Lan") {
    const lan = snapshot.network.managedLans.get(name);
    return lan ? { lanId: lan.id, observed: lanHandler.observe(lan) } : {};
  }
  if (type === "Nic") {
    const nic = server?.managedNics.get(name);
    return server && nic
      ? { serverId: server.id, nicId: nic.id, observed: nicHandler.observe({ ...nic, serverId: server.id }) }
      : {};
  }
  const [volume, handler] =
    type === "BootVolume"
      ? [getCurrentBootVolume(observed) ?? observed.bootVolumes[0], bootVolumeHandler]
      : [findDataVolume(observed, name), dataVolumeHandler];
  return volume ? { volumeId: volume.id, observed: handler.observe(volume) } : {};
}

export function buildChildContext(
  snapshot: SetSnapshot,
  member: string,
  outputs: ChildOutputs,
  unlistedIds: KnownIds,
): ChildContext {
  const { spec, persisted, salt }: SetConfig = snapshot.config;
  const { ownershipId, name, datacenterId, location, contractNumber, secretPaths, managed } = persisted;
  const { index = 0 } = parseChildKey(member);
  const observed = getReplica(snapshot, index);
  const rules = observed.servers.flatMap(({ nics }) => nics).find(({ id }) => id === outputs.nicId)?.rules ?? [];
  const ids = [outputs.serverId, outputs.volumeId, outputs.nicId, outputs.lanId, ...rules.map(({ id }) => id)].map(
    String,
  );
  // A resource that is still being created is not in the snapshot. A nested one has its tag only in its name.
  const accepted = outputs.observed
    ? {}
    : {
        server: outputs.serverId && { [outputs.serverId]: unlistedIds.server?.[outputs.serverId] ?? "" },
        volume: outputs.volumeId && { [outputs.volumeId]: unlistedIds.volume?.[outputs.volumeId] ?? "" },
      };
  const { floatingIps, memberships } = managed;
  const adoptedServers = Object.entries(persisted.adopted).filter(([id]) => id === observed.server?.id);
  return {
    formatVersion: FORMAT_VERSION,
    spec: pickTeardownSpec(spec),
    salt,
    pins: omitEmpty({
      ...{ ownershipId, name, datacenterId, location, contractNumber, secretPaths },
      adopted: Object.fromEntries(adoptedServers),
      managed: omitEmpty({ floatingIps, memberships }),
    }),
    knownIds: {
      ...(accepted as KnownIds),
      ...collectKnownIds({ ...snapshot, replicas: new Map([[index, observed]]) }, (id) => ids.includes(id)),
    },
  };
}

/** Restores the values that `buildChildContext` has omitted. */
export function loadChildConfig(context: ChildContext): SetConfig {
  const managed = { ...NO_MANAGED_ENTRIES, ...context.pins.managed };
  const pins = { replicas: 0, images: {}, canary: [], adopted: {}, formerNames: {}, ...context.pins, managed };
  return loadConfig({ ...context, pins: pins as PersistedState });
}

/** Whether the child's `delete` would do with its stored context what it would do with `config`. */
export function isContextCurrent(context: ChildContext | undefined, { spec, salt, persisted }: SetConfig): boolean {
  return isDeepStrictEqual(
    toWireFormat([context?.spec, context?.salt, context?.pins.secretPaths ?? []]),
    toWireFormat([pickTeardownSpec(spec), salt, persisted.secretPaths ?? []]),
  );
}
