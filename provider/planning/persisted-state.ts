// How the persisted state of one run follows from that of the previous run.

import { listGivenFloatingIps } from "../../spec/addresses";
import { includesIndex } from "../../spec/indexes";
import type { SetSpec } from "../../spec/resolved";
import { resolveCount } from "../../spec/templates";
import { getBalancerId } from "../model/cloud";
import { isPinnedImage, listMemberships, type PersistedState } from "../model/config";
import { listDesiredIndexes, listServers, type SetSnapshot } from "../model/snapshot";
import { computeDigest, LABELS, OWNERSHIP_ID_LENGTH, stripTag } from "../state/tags";

/** The position of a set in Pulumi. */
export interface Identity {
  organization: string;
  project: string;
  stack: string;
  name: string;
  urn?: string;
}

/** It is derived and not random, so that a set that is created again finds its data volumes. */
export function deriveOwnershipId({ organization, project, stack, name }: Identity, datacenterId: string): string {
  return computeDigest(OWNERSHIP_ID_LENGTH, organization, project, stack, name, datacenterId);
}

export function deriveCloudName(pulumiName: string): string {
  return (
    pulumiName
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, "-")
      .slice(0, 55)
      .replace(/^-|-$/g, "") || "server"
  );
}

export const NO_MANAGED_ENTRIES: PersistedState["managed"] = {
  labelKeys: [],
  securityGroupIds: [],
  floatingIps: [],
  fixedIps: [],
  memberships: [],
};

/** Returns each template of a replica, with the path of its arguments. The set's own comes last. */
export function listTemplates(spec: SetSpec): [prefix: string, template: SetSpec["replicaOverrides"][string]][] {
  const overrides = Object.entries(spec.replicaOverrides ?? {}).map(([i, override]) => [
    `replicaOverrides[${i}].`,
    override,
  ]);
  return [...overrides, ["canary.", spec.canary], ["", spec]].filter(([, template]) => template) as ReturnType<
    typeof listTemplates
  >;
}

/** Returns each reference to an image or a snapshot, with an argument that contains it. */
export function listImageReferences(spec: SetSpec): Map<string, string> {
  const references = [
    ...spec.dataVolumes.map(({ snapshot }, i) => [snapshot, `dataVolumes[${i}].snapshot`]),
    ...Object.entries(spec.replicaOverrides).flatMap(([index, { dataVolumes = {} }]) =>
      Object.entries(dataVolumes).map(([name, { restoreFrom }]) => [
        restoreFrom,
        `replicaOverrides[${index}].dataVolumes.${name}.restoreFrom`,
      ]),
    ),
    ...listTemplates(spec).map(([prefix, { bootVolume }]) => [bootVolume?.image, `${prefix}bootVolume.image`]),
  ];
  return new Map(references.filter((entry): entry is [string, string] => entry[0] !== undefined));
}

/** Adds what the program specifies now, and drops what is in neither the program nor IONOS. */
export function carryOverState(snapshot: SetSnapshot): Pick<PersistedState, "managed" | "images" | "adopted"> {
  const { inventory, config, pendingRequestCount } = snapshot;
  const { spec, persisted } = config;
  const merge = <T>(desired: readonly T[], previous: readonly T[], exists: (item: T) => boolean): T[] => {
    // An unfinished request of an earlier run may still add it.
    const items = [...desired, ...previous.filter((item) => pendingRequestCount > 0 || exists(item))];
    return [...new Map(items.map((item) => [JSON.stringify(item, Object.keys(item as object).sort()), item])).values()];
  };
  const replicas = [...snapshot.replicas.values()];
  const servers = listServers(snapshot);
  const volumes = replicas.flatMap(({ bootVolumes, dataVolumes }) => [...bootVolumes, ...dataVolumes]);
  const nics = servers.flatMap((server) => server.nics);
  const checkpointNics = replicas.flatMap(({ checkpoint }) => Object.values(checkpoint?.nics ?? {}));
  const usedIps = new Set([...nics, ...checkpointNics].flatMap((nic) => nic?.ips ?? []));
  const templates = listTemplates(spec)
    .map(([, template]) => template)
    .reverse();
  const labelled = [...templates.flatMap(({ server, bootVolume }) => [server, bootVolume]), ...spec.dataVolumes];
  const grouped = [...templates.map(({ server }) => server), ...spec.nics];
  const references = listImageReferences(spec);
  const namesById = new Map(
    [...nics, ...nics.flatMap((nic) => nic.rules), ...inventory.lans].map(({ id, name }) => [String(id), name]),
  );
  const isUntagged = ([id, tag]: [string, string]): boolean =>
    namesById.has(id)
      ? stripTag(namesById.get(id) ?? "", persisted.ownershipId) === undefined
      : (inventory.servers.has(id) || inventory.volumes.has(id)) && inventory.labels.get(id)?.[LABELS.owner] !== tag;
  const { labelKeys, securityGroupIds, floatingIps, fixedIps, macs = [], memberships } = persisted.managed;
  return {
    managed: {
      labelKeys: merge(
        labelled.flatMap((settings) => Object.keys(settings?.labels ?? {})),
        labelKeys,
        (key) => [...servers, ...volumes].some(({ labels }) => Object.hasOwn(labels, key)),
      ),
      securityGroupIds: merge(
        grouped.flatMap((settings) => settings?.securityGroupIds ?? []),
        securityGroupIds,
        (id) => [...servers, ...nics].some((resource) => resource.securityGroupIds.includes(id)),
      ),
      floatingIps: merge(spec.nics.flatMap(listGivenFloatingIps), floatingIps, (ip) => usedIps.has(ip)),
      fixedIps: merge(
        spec.nics.flatMap(({ ips = [] }) => ips.flat()),
        fixedIps,
        (ip) => usedIps.has(ip),
      ),
      macs: merge(
        spec.nics.flatMap((nic) => nic.macs?.map((mac) => mac.toLowerCase()) ?? []),
        macs,
        (mac) => [...nics, ...checkpointNics].some((nic) => nic?.mac === mac),
      ),
      memberships: merge(listMemberships(spec), memberships, (membership) =>
        Boolean(
          inventory.targets
            .get(getBalancerId(membership))
            ?.some(({ ip, port }) => port === membership.port && usedIps.has(ip)),
        ),
      ),
    },
    images: Object.fromEntries(
      Object.entries(persisted.images).filter(
        ([reference, pinned]) => references.has(reference) || volumes.some(({ image }) => isPinnedImage(pinned, image)),
      ),
    ),
    adopted: Object.fromEntries(Object.entries(persisted.adopted).filter(isUntagged)),
  };
}

/** A canary stays one, whatever its role becomes. Returns undefined if one must be chosen while the role is unknown. */
export function chooseCanaries(snapshot: SetSnapshot): number[] | undefined {
  const { spec, persisted } = snapshot.config;
  const { activeIndex } = snapshot.role;
  const count = spec.canary ? resolveCount(spec.canary.replicas, persisted.replicas, Math.ceil) : 0;
  const remaining = persisted.canary.filter((index) => includesIndex(persisted, index)).slice(0, count);
  if (remaining.length === count) return remaining;
  if (activeIndex === undefined && listServers(snapshot).length > 0) return undefined;
  const candidates = listDesiredIndexes(snapshot).filter(
    (index) => index !== (activeIndex ?? 0) && !remaining.includes(index),
  );
  // A replica with its own overrides would not run the canary's settings, and a scale-in should not remove the canary.
  const getRank = (index: number): number =>
    Number(spec.replicaOverrides[index] === undefined) * 2 + Number(index < (spec.autoscaling?.minReplicas ?? 0));
  return [...remaining, ...candidates.sort((a, b) => getRank(b) - getRank(a) || b - a)].slice(0, count);
}
