// Reads all that concerns a set. Lists make that eight reads at any size, but they may lag or be empty, so whatever is
// known to exist and is not listed is read by id.

import { listFloatingOwners } from "../../spec/addresses";
import type { DatacenterClient } from "../clients/ionos/datacenter";
import { hasStatus } from "../clients/ionos/errors";
import type { PendingRequest } from "../clients/ionos/requests";
import {
  type CloudIpBlock,
  type CloudLan,
  type CloudServer,
  type CloudVolume,
  getBalancerId,
  type LabelMap,
  type Target,
} from "../model/cloud";
import type { KnownIds, ResourceKind, SetConfig } from "../model/config";
import { listBalancers } from "../planning/balancers";
import { LABELS, parseTag } from "../state/tags";
import { parseWriterToken, type WriterToken } from "../state/writer-token";
import { findTag, type OwnershipEvidence } from "./ownership";
import { isPowerStatePending, readServer } from "./servers";
import type { ListSource, SharedLists } from "./shared-lists";

export interface MutableInventory {
  servers: Map<string, CloudServer>;
  volumes: Map<string, CloudVolume>;
  labels: Map<string, LabelMap>;
  lans: CloudLan[];
  ipBlocks: CloudIpBlock[];
  targets: Map<string, readonly Target[]>;
}

export interface InventoryRead {
  inventory: MutableInventory;
  /** The unfinished requests of the whole contract. */
  requests: PendingRequest[];
  writerToken?: WriterToken;
}

export interface ReadOptions {
  /** Read every server of the datacenter, as adoption must. */
  includesUnmanaged?: boolean;
  /** The labels of the command that holds the writer token, which no list can be more current than. */
  labels?: Map<string, LabelMap>;
  /** When another command began whose creates the lists may lack, although its writer token has been replaced. */
  interruptedAtMs?: number;
  /** Accept the lists that this command has read before, unless another command has written to the set since. */
  sharedLists?: SharedLists;
}

/** How long before its writer token the resources of an interrupted command may still be missing from the lists. */
const MAX_LIST_LAG_MS = 600_000;

function indexById<T extends { id: string }>(resources: readonly T[]): Map<string, T> {
  return new Map(resources.map((resource) => [resource.id, resource]));
}

/** IP blocks need their own privilege, which a set without reserved addresses must not require. */
export async function readIpBlocks(lists: ListSource, { spec }: SetConfig): Promise<CloudIpBlock[]> {
  try {
    return await lists.listIpBlocks();
  } catch (error) {
    if (hasStatus(error, 403) && !spec.nics.some((nic) => nic.reservePublicIp || listFloatingOwners(nic).length > 0))
      return [];
    throw error;
  }
}

export function listIds(knownIds: KnownIds, kind: ResourceKind): string[] {
  return Object.keys(knownIds[kind] ?? {}).map((key) => (kind === "lan" ? key.slice(key.indexOf("-") + 1) : key));
}

/** Reads the resources with these ids that the inventory lacks, and returns whether any exists. */
export async function addMissingResources(
  datacenter: DatacenterClient,
  evidence: OwnershipEvidence & { inventory: MutableInventory },
  getIds: (kind: ResourceKind) => string[],
): Promise<boolean> {
  const { servers, volumes, lans, ipBlocks } = evidence.inventory;
  let hasFoundAny = false;
  const readMissing = async <T>(
    ids: string[],
    isPresent: (id: string) => boolean,
    read: (id: string) => Promise<T | undefined>,
  ): Promise<T[]> => {
    const results = await Promise.all([...new Set(ids)].filter((id) => !isPresent(id)).map(read));
    const found = results.filter((resource) => resource !== undefined);
    hasFoundAny ||= found.length > 0;
    return found;
  };
  const addServers = async (ids: string[]): Promise<void> => {
    const isPresent = (id: string): boolean => servers.has(id) && !isPowerStatePending(servers.get(id) as CloudServer);
    for (const server of await readMissing(ids, isPresent, (id) => readServer(datacenter, id)))
      servers.set(server.id, server);
    for (const volume of ids.flatMap((id) => servers.get(id)?.volumes ?? [])) volumes.set(volume.id, volume);
  };
  await addServers(getIds("server"));
  const foundVolumes = await readMissing(
    getIds("volume"),
    (id) => volumes.has(id),
    (id) => datacenter.getVolume(id),
  );
  for (const volume of foundVolumes) volumes.set(volume.id, volume);
  await addServers(getIds("volume").flatMap((id) => volumes.get(id)?.serverId ?? []));
  lans.push(
    ...(await readMissing(
      getIds("lan"),
      (id) => lans.some((lan) => lan.id === Number(id)),
      (id) => datacenter.getLan(Number(id)),
    )),
  );
  const blockIds = new Set(getIds("ipBlock").length > 0 ? ipBlocks.map(({ id }) => id) : []);
  ipBlocks.push(
    ...(await readMissing(
      getIds("ipBlock"),
      (id) => blockIds.has(id),
      (id) => datacenter.getIpBlock(id),
    )),
  );
  return hasFoundAny;
}

/** Reads by id the labels of the managed servers and volumes for which `isNeeded` holds. */
export async function readLabelsById(
  datacenter: DatacenterClient,
  evidence: OwnershipEvidence & { inventory: MutableInventory },
  isNeeded: (id: string) => boolean,
): Promise<void> {
  const { servers, volumes, labels } = evidence.inventory;
  const { name } = evidence.config.persisted;
  const mayBeManaged = (resource: CloudServer | CloudVolume): boolean =>
    findTag(evidence, resource) !== undefined ||
    ("nics" in resource && new RegExp(`^${name}-\\d+-\\d+$`).test(resource.name));
  const candidates = new Set([
    ...[...volumes.values()].filter(mayBeManaged).map(({ id }) => id),
    // Only its label identifies a volume that was renamed.
    ...[...servers.values()].filter(mayBeManaged).flatMap((server) => [server, ...server.volumes].map(({ id }) => id)),
  ]);
  await Promise.all(
    [...candidates].map(async (id) => {
      if (isNeeded(id)) labels.set(id, await datacenter.getLabels(servers.has(id) ? "server" : "volume", id));
      else labels.getOrInsert(id, {});
    }),
  );
}

/** IONOS names only the server that boots from a volume. A slot shows that another server has it, such as for a rescue. */
async function addUnmanagedAttachments(datacenter: DatacenterClient, { volumes }: MutableInventory): Promise<void> {
  if (![...volumes.values()].some(({ serverId, pciSlot }) => !serverId && pciSlot !== undefined)) return;
  for (const volume of (await datacenter.listServers()).flatMap((server) => server.volumes))
    if (volumes.has(volume.id)) volumes.set(volume.id, volume);
}

export async function readInventory(
  datacenter: DatacenterClient,
  config: SetConfig,
  knownIds: KnownIds,
  options: ReadOptions,
): Promise<InventoryRead> {
  const { name, ownershipId, adopted } = config.persisted;
  const tokenKey = LABELS.writer + ownershipId;
  const lists = options.sharedLists?.createSource(datacenter) ?? datacenter;
  // The queue comes first: a request that leaves it before the lists are read has its result in them.
  const requests = await lists.listPendingRequests();
  const [servers, volumes, labels, tokenText, lans, ipBlocks, balancers] = await Promise.all([
    lists.listServers(options.includesUnmanaged ? undefined : `${name}-`),
    lists.listVolumes(ownershipId),
    options.labels ?? lists.listLabels(),
    options.labels ? undefined : datacenter.getLabel("datacenter", datacenter.id, tokenKey),
    lists.listLans(),
    readIpBlocks(lists, config),
    Promise.all(
      listBalancers(config).map(async (balancer) => ({
        id: getBalancerId(balancer),
        found: await datacenter.getTargets(balancer),
      })),
    ),
  ]);
  const targets = new Map(balancers.flatMap(({ id, found }) => (found ? [[id, found.targets]] : [])));
  const inventory = { servers: indexById(servers), volumes: indexById(volumes), labels, lans, ipBlocks, targets };
  const evidence = { config, inventory, knownIds };

  const writerToken = parseWriterToken(tokenText);
  const wasInterrupted = writerToken?.isReleased === false;
  // A command writes its token last, so a list that shows the released token shows all of its labels.
  const hasCurrentToken = !wasInterrupted && labels.get(datacenter.id)?.[tokenKey] === tokenText;
  if (options.sharedLists?.hasReused && !hasCurrentToken)
    return readInventory(datacenter, config, knownIds, { ...options, sharedLists: undefined });
  const interruptedAtMs = options.interruptedAtMs ?? (wasInterrupted ? writerToken.acquiredAtMs : undefined);
  const created = interruptedAtMs
    ? await datacenter.listCreatedResources(ownershipId, interruptedAtMs - MAX_LIST_LAG_MS)
    : [];
  const labelTags = options.labels ? [] : [...labels].map(([id, map]) => [id, map[LABELS.owner]] as const);
  const tagged = [...labelTags, ...Object.entries(adopted)].flatMap(([id, text]) => {
    const tag = parseTag(ownershipId, text);
    return tag ? { id, kind: tag.kind === "server" ? "server" : "volume" } : [];
  });
  const listed = [
    ...servers.map(({ id }) => ({ id, kind: "server" })),
    ...volumes.map(({ id }) => ({ id, kind: "volume" })),
  ];
  const candidates = [...listed, ...tagged, ...created];
  await addMissingResources(datacenter, evidence, (kind) => [
    ...listIds(knownIds, kind),
    ...candidates.flatMap((candidate) => (candidate.kind === kind ? candidate.id : [])),
  ]);
  await addUnmanagedAttachments(datacenter, inventory);

  const hasOwnerLabel = (resource: CloudServer | CloudVolume): boolean =>
    !findTag(evidence, resource) || resource.id in adopted || LABELS.owner in (labels.get(resource.id) ?? {});
  // After a destroy, only the retained volumes can show that the list lacks labels.
  const resources = [...inventory.servers.values(), ...inventory.volumes.values()];
  const isListCurrent = writerToken ? hasCurrentToken : resources.every(hasOwnerLabel);
  await readLabelsById(datacenter, evidence, (id) => (options.labels ? !labels.has(id) : !isListCurrent));
  return { inventory, requests, writerToken };
}
