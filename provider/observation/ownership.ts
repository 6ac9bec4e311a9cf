// Which resources of a datacenter belong to a set, and to which replica. A name without the ownership tag never decides it.
import { listFloatingOwners, listGivenFloatingIps } from "../../spec/addresses";
import type { ResourceKey } from "../model/change";
import type { CloudIpBlock, CloudLan, CloudNic, CloudServer, CloudVolume, Inventory, LabelMap } from "../model/cloud";
import { getIpBlockName, getServerName, type KnownIds, type SetConfig } from "../model/config";
import type { ManagedBootVolume, ManagedDataVolume, ManagedServer, ObservedReplica } from "../model/replica";
import type { NetworkContext } from "../model/snapshot";
import { parseCheckpoint } from "../state/checkpoint";
import {
  extractTag,
  formatDraftTag,
  getLanUid,
  getRecordedId,
  getShortId,
  LABELS,
  type OwnershipTag,
  parseTag,
  stripTag,
} from "../state/tags";

/** Everything from which ownership follows. */
export interface OwnershipEvidence {
  config: SetConfig;
  inventory: Inventory;
  knownIds: KnownIds;
}

/** A NIC cannot move to another server, so a tagged NIC identifies a server whose label was deleted. */
function inferServerTag(evidence: OwnershipEvidence, server: CloudServer): OwnershipTag | undefined {
  const { name, ownershipId } = evidence.config.persisted;
  const boot = server.volumes.find(({ id }) => id === server.bootVolumeId);
  const bootIndex = boot && findTag(evidence, boot)?.index;
  const match = server.name.match(new RegExp(`^${name}-(\\d+)-(\\d+)$`));
  const index = match ? Number(match[1]) : bootIndex;
  const hasTaggedNic = server.nics.some((nic) => extractTag(nic.name) === ownershipId);
  const isManaged = hasTaggedNic || (match && index === bootIndex);
  return isManaged && index !== undefined ? { kind: "server", index, generation: Number(match?.[2] ?? 0) } : undefined;
}

export function findTag(evidence: OwnershipEvidence, resource: CloudServer | CloudVolume): OwnershipTag | undefined {
  const { config, inventory, knownIds } = evidence;
  const { ownershipId, adopted } = config.persisted;
  const { id, name } = resource;
  const explicitTag = adopted[id] ?? inventory.labels.get(id)?.[LABELS.owner];
  if (explicitTag !== undefined || config.labelRequiredIds?.includes(id)) return parseTag(ownershipId, explicitTag);
  const tag =
    parseTag(ownershipId, extractTag(name)) ??
    parseTag(ownershipId, knownIds.server?.[id] ?? knownIds.volume?.[id] ?? knownIds.bootVolume?.[id]);
  return tag ?? ("nics" in resource ? inferServerTag(evidence, resource) : undefined);
}

/** Returns the name that a NIC, rule, LAN or IP block has in the program, or undefined if it is unmanaged. */
function findProgramName(
  { config }: OwnershipEvidence,
  resource: { id: string | number; name: string },
  knownName?: string,
): string | undefined {
  const { ownershipId, adopted } = config.persisted;
  const { id, name } = resource;
  return knownName ?? stripTag(name, ownershipId) ?? stripTag(name, formatDraftTag(ownershipId)) ?? adopted[id];
}

function classifyNics(
  evidence: OwnershipEvidence,
  server: CloudServer,
  labels: LabelMap,
): Pick<ManagedServer, "managedNics" | "duplicateNics" | "unmanagedNics"> {
  const { config, knownIds } = evidence;
  const recordedNames = new Map(config.spec.nics.map(({ name }) => [getRecordedId(labels, `nic/${name}`), name]));
  const managedNics = new Map<string, CloudNic>();
  const duplicateNics: CloudNic[] = [];
  const unmanagedNics: CloudNic[] = [];
  const getRank = ({ id }: CloudNic): number => Number(recordedNames.has(getShortId(id)));
  for (const nic of server.nics.toSorted((a, b) => getRank(b) - getRank(a))) {
    const name = findProgramName(evidence, nic, recordedNames.get(getShortId(nic.id)) ?? knownIds.nic?.[nic.id]);
    const rules = nic.rules.map((rule) => ({
      ...rule,
      programName: findProgramName(evidence, rule, knownIds.rule?.[rule.id]),
    }));
    if (name === undefined) unmanagedNics.push(nic);
    else if (managedNics.has(name)) duplicateNics.push(nic);
    else managedNics.set(name, { ...nic, rules });
  }
  return { managedNics, duplicateNics, unmanagedNics };
}

function classifyServer(
  evidence: OwnershipEvidence,
  server: CloudServer,
  tag: { index: number; generation: number },
  isReplacement: boolean,
): ManagedServer {
  const { persisted } = evidence.config;
  const labels = evidence.inventory.labels.get(server.id) ?? {};
  // The tag leaves the name of a first server only once it is ready, so the name shows that too if the label was deleted.

  const hasFinalName = tag.generation === 0 && server.name === getServerName(persisted, tag);
  // A later server gets its final name before it boots, and these labels once it is ready.

  const wasRenamed = `${LABELS.resourceIds}0` in labels && !server.name.includes(persisted.ownershipId);
  const hasBeenReady =
    LABELS.owner in labels || server.id in persisted.adopted || (!isReplacement && (hasFinalName || wasRenamed));
  const { index, generation } = tag;
  return { ...server, index, generation, labels, hasBeenReady, ...classifyNics(evidence, server, labels) };
}

function compareServers(a: ManagedServer, b: ManagedServer): number {
  const byGeneration = a.hasBeenReady ? b.generation - a.generation : a.generation - b.generation;
  return (
    Number(b.hasBeenReady) - Number(a.hasBeenReady) ||
    byGeneration ||
    a.createdAtMs - b.createdAtMs ||
    a.id.localeCompare(b.id)
  );
}

/** `servingIds` are replacement servers that were found serving before their update had ended. */
export function buildObservedReplica(
  evidence: OwnershipEvidence,
  index: number,
  ids: Iterable<string>,
  servingIds: ReadonlySet<string>,
): ObservedReplica {
  const { inventory } = evidence;
  const tagged: { server: CloudServer; tag: { index: number; generation: number } }[] = [];
  const bootVolumes: ManagedBootVolume[] = [];
  const dataVolumes: ManagedDataVolume[] = [];
  for (const id of [...ids].sort()) {
    const server = inventory.servers.get(id);
    const volume = inventory.volumes.get(id);
    const resource = server ?? volume;
    const tag = resource && findTag(evidence, resource);
    const labels = inventory.labels.get(id) ?? {};
    if (server && tag?.kind === "server") tagged.push({ server, tag });
    if (volume && tag?.kind === "boot")
      bootVolumes.push({ ...volume, version: tag.version, revision: tag.revision, labels });
    if (volume && tag?.kind === "data")
      dataVolumes.push({ ...volume, nameHash: tag.nameHash, restore: tag.restore, labels });
  }
  const firstGeneration = Math.min(...tagged.map(({ tag }) => tag.generation));
  const servers = tagged.map(({ server, tag }) =>
    classifyServer(evidence, server, tag, tag.generation > firstGeneration),
  );
  const getRank = ({ id, hasBeenReady }: ManagedServer): number => Number(!hasBeenReady && servingIds.has(id));
  const [server] = servers.sort((a, b) => getRank(b) - getRank(a) || compareServers(a, b));
  return { index, server, servers, bootVolumes, dataVolumes, checkpoint: server && parseCheckpoint(server.labels) };
}

/** By short id: the LANs and IP blocks that the servers' labels name. */
function listRecordedNames(
  { config, inventory }: OwnershipEvidence,
  servers: readonly ManagedServer[],
): Map<string | undefined, string> {
  const { spec, persisted } = config;
  const names = new Map<string | undefined, string>();
  for (const { id, index } of servers) {
    const addName = (key: ResourceKey, name: string): unknown =>
      names.set(getRecordedId(inventory.labels.get(id) ?? {}, key), name);
    for (const { name } of spec.lans) addName(`lan/${name}`, name);
    for (const nic of spec.nics) {
      for (const name of [index, ...listFloatingOwners(nic)].map((owner) => getIpBlockName(persisted, owner, nic.name)))
        addName(`ip/${name}`, name);
    }
  }
  return names;
}

export function buildNetworkContext(evidence: OwnershipEvidence, servers: readonly ManagedServer[]): NetworkContext {
  const { config, inventory, knownIds } = evidence;
  const { spec, persisted } = config;
  const { lans, ipBlocks } = inventory;
  const recordedNames = listRecordedNames(evidence, servers);
  const groupByName = <T extends CloudLan | CloudIpBlock>(
    resources: T[],
    getUid: (resource: T) => string,
  ): Map<string, T> => {
    const byName = new Map<string, T>();
    for (const resource of resources) {
      const uid = getUid(resource);
      const name = findProgramName(
        evidence,
        resource,
        knownIds.lan?.[uid] ?? knownIds.ipBlock?.[uid] ?? recordedNames.get(getShortId(uid)),
      );
      // No program asks for the key of a duplicate, so the cleanup deletes it.
      if (name !== undefined) byName.set(byName.has(name) ? `${name}\n${resource.id}` : name, resource);
    }
    return byName;
  };
  const managedLans = groupByName(
    lans.toSorted((a, b) => a.id - b.id),
    getLanUid,
  );
  const managedIpBlocks = groupByName(
    ipBlocks.toSorted((a, b) => b.consumers.length - a.consumers.length || b.id.localeCompare(a.id)),
    ({ id }) => id,
  );
  const floatingIps = new Set([
    ...persisted.managed.floatingIps,
    ...spec.nics.flatMap(listGivenFloatingIps),
    ...[...managedIpBlocks].flatMap(([name, { ips }]) => (name.startsWith(`${persisted.name}-floating`) ? ips : [])),
  ]);
  const assignedIps = new Set([
    ...persisted.managed.fixedIps,
    ...[...managedIpBlocks.values()].flatMap(({ ips }) => ips),
  ]);
  return { lans, ipBlocks, managedLans, managedIpBlocks, floatingIps: [...floatingIps], assignedIps };
}
