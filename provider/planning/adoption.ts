// Finds the servers that a set is asked to adopt, and which of their resources is which. It only assigns ownership tags:
// the run then writes them, as it repairs any missing tag.
import { getIndexLimit } from "../../spec/indexes";
import { serializeRule } from "../../spec/machine-rules";
import type { DataVolumeSpec } from "../../spec/resolved";
import type { ValidationError } from "../../spec/validate";
import { type DesiredNic, indexRules } from "../handlers/nic";
import { type CloudNic, type CloudServer, type CloudVolume, getBootVolume, HOT_PLUG_FLAGS } from "../model/cloud";
import { getReplicaName, type PersistedState, type PinnedImage } from "../model/config";
import {
  getReplica,
  listDesiredIndexes,
  listServers,
  listTerminatingReplicas,
  type SetSnapshot,
} from "../model/snapshot";
import {
  computeDigest,
  extractTag,
  formatTag,
  hashName,
  LABELS,
  OWNERSHIP_ID_LENGTH,
  REVISION_LENGTHS,
  stripTag,
} from "../state/tags";
import { type DesiredReplica, getDesiredReplica } from "./desired";
import { computeSlotsDigest } from "./user-data";

/** Returns the snapshot as it is with these adopted resources. */
type Reclassify = (adopted: PersistedState["adopted"]) => SetSnapshot;

/** `adopted` and `formerNames` are complete, and replace those of the persisted state. */
export interface Adoption extends Pick<PersistedState, "adopted" | "formerNames"> {
  errors: ValidationError[];
  warnings: string[];
}

interface NamedResource {
  id: string | number;
  name: string;
}

type Criterion<Desired, Found> = (desired: Desired, found: Found) => boolean;

/** Crossplane's `<name>-<index>-…`, Terraform's `<name>-<index>`, this package's `<name>-<mark>`, or the bare name. */
function hasName({ name }: { name?: string }, found: NamedResource): boolean {
  return (
    name !== undefined &&
    found.name.startsWith(name) &&
    /^(-\d+)*(-[0-9a-f]{12}\w*)?$/.test(found.name.slice(name.length))
  );
}

function parseNameSuffix(name: string, index: number): number {
  return Number(name.match(new RegExp(`-${index}-(\\d{1,6})$`))?.[1] ?? 0);
}

function formatResources(resources: readonly NamedResource[]): string {
  return resources
    .map(({ id, name }) => `"${name}" (${id})`)
    .sort()
    .join(", ");
}

/** IONOS withdraws public images, so servers may run one that it no longer lists. They need not leave it to be adopted. */
export function findImageInUse(id: string, servers: readonly CloudServer[]): PinnedImage | undefined {
  const volume = servers.map(getBootVolume).find((boot) => boot?.image === id);
  if (!volume) return undefined;
  const flags = Object.fromEntries(HOT_PLUG_FLAGS.map((flag) => [flag, volume[flag]]));
  return { id, name: "an image", kind: "public", size: 0, licenceType: volume.licenceType, flags };
}

class Matcher {
  readonly result: Adoption;

  constructor(private snapshot: SetSnapshot) {
    this.result = { adopted: {}, formerNames: { ...snapshot.config.persisted.formerNames }, errors: [], warnings: [] };
  }

  refuse(reason: string): void {
    this.result.errors.push({ path: "adopt", reason });
  }

  matchLans(reclassify: Reclassify): void {
    const { config, inventory, network } = this.snapshot;
    const missing = config.spec.lans.filter(({ name }) => !network.managedLans.has(name));
    const pairs = this.matchPairs(
      missing,
      inventory.lans,
      [({ name }, lan) => lan.name === name],
      (name) => `the LAN ${name}`,
    );
    for (const [{ name }, lan] of pairs) this.result.adopted[lan.id] = name;
    this.snapshot = reclassify({ ...config.persisted.adopted, ...this.result.adopted });
  }

  /** The server that the list names, or else the one that is named like the replica. */
  findServers(index: number, listed: string | undefined): CloudServer[] {
    const pattern = new RegExp(`^${getReplicaName(this.snapshot.config.persisted, index)}(-\\d+)?$`);
    return [...this.snapshot.inventory.servers.values()].filter(({ id, name }) =>
      listed === undefined ? pattern.test(name) : id === listed.toLowerCase() || name === listed,
    );
  }

  matchServer(index: number, found: readonly CloudServer[]): void {
    const { config, inventory } = this.snapshot;
    const [server] = found;
    if (!server) return;
    const replica = getReplicaName(config.persisted, index);
    const owner = inventory.labels.get(server.id)?.[LABELS.owner];
    if (found.length > 1) {
      this.refuse(
        `${replica} could be any of ${formatResources(found)}. Rename the others, or give adopt a list of server ids.`,
      );
    } else if (server.id in this.result.adopted || listServers(this.snapshot).some(({ id }) => id === server.id)) {
      this.refuse(
        `the server ${server.name} cannot be ${replica}, as it is another replica already. Correct the list.`,
      );
    } else if (owner) {
      this.refuse(
        `the server ${server.name} belongs to another ServerSet. If that is this set under an earlier name, add ownershipId: "${owner.slice(0, OWNERSHIP_ID_LENGTH)}".`,
      );
    } else {
      this.matchReplica(this.getDesired(index), server);
    }
  }

  /** The fingerprints were salted, and the salt was lost with the state. */
  retagBootVolume(index: number): void {
    const { server, bootVolumes } = getReplica(this.snapshot, index);
    const boot = bootVolumes.find(({ id }) => id === server?.bootVolumeId);
    if (server && boot) this.matchBootVolume(this.getDesired(index), boot, server.managedNics, boot.version);
  }

  private getDesired(index: number): DesiredReplica {
    return getDesiredReplica(this.snapshot, getReplica(this.snapshot, index));
  }

  /**
   * Pairs by the first criterion, and the rest by the next. Later criteria also break a tie. Nothing is chosen
   * among equals, in either direction.
   */
  private matchPairs<Desired extends { name: string }, Found extends NamedResource>(
    desired: readonly Desired[],
    found: readonly Found[],
    criteria: Criterion<Desired, Found>[],
    describe: (name: string) => string,
  ): Map<Desired, Found> {
    const pairs = new Map<Desired, Found>();
    const [pending, free] = [new Set(desired), new Set(found)];
    const narrow = <T>(
      items: T[],
      from: number,
      isMatch: (item: T, matches: Criterion<Desired, Found>) => boolean,
    ): T[] =>
      criteria.slice(from).reduce((remaining, matches, i) => {
        const closer = remaining.filter((item) => isMatch(item, matches));
        return closer.length > 0 || i === 0 ? closer : remaining;
      }, items);
    for (const step of criteria.keys()) {
      for (const candidate of pending) {
        const candidates = narrow([...free], step, (other, matches) => matches(candidate, other));
        const [match] = candidates;
        const competitors = match ? narrow([...pending], step, (other, matches) => matches(other, match)) : [];
        if (!match || (candidates.length === 1 && !competitors.includes(candidate))) continue;
        if (candidates.length > 1 || competitors.length > 1) {
          const subject = describe(
            (candidates.length > 1 ? [candidate] : competitors).map(({ name }) => name).join(" or "),
          );
          this.refuse(
            `${subject} could be ${formatResources(candidates)}. In IONOS, give each the name that the program has for it.`,
          );
          return pairs;
        }
        pairs.set(candidate, match);
        pending.delete(candidate);
        free.delete(match);
      }
    }
    return pairs;
  }

  private matchReplica(desired: DesiredReplica, server: CloudServer): void {
    const { ownershipId } = this.snapshot.config.persisted;
    const { index } = desired;
    const { adopted, formerNames, warnings } = this.result;
    const generation = parseNameSuffix(server.name, index);
    adopted[server.id] = formatTag(ownershipId, { kind: "server", index, generation });
    formerNames[index] = server.name;

    const nics = this.matchNics(desired, server);
    const boot = getBootVolume(server);
    if (boot)
      this.matchBootVolume(
        desired,
        boot,
        new Map([...nics].map(([{ name }, nic]) => [name, nic])),
        getReplica(this.snapshot, index).bootVolumes.find(({ id }) => id === boot.id)?.version,
      );
    const volumes = this.matchDataVolumes(desired, server);
    const matched = [
      ...(boot ? [`the boot volume "${boot.name}"`] : []),
      ...[...nics].map(([{ name }, nic]) => `"${nic.name}" (${nic.ips.join(" ") || "no address"}) as NIC ${name}`),
      ...[...volumes].map(([{ name }, volume]) => `"${volume.name}" (${volume.size} GB) as data volume ${name}`),
    ];
    const unmatched = [...server.nics, ...server.volumes].filter(({ id }) => !(id in adopted));
    if (matched.length > 0) warnings.push(`With ${server.name}, the set adopts ${matched.join(", ")}.`);
    if (unmatched.length > 0)
      warnings.push(
        `${server.name} also has ${formatResources(unmatched)}, which the program does not name. That stays as it is.`,
      );
  }

  private matchNics(desired: DesiredReplica, server: CloudServer): Map<DesiredNic, CloudNic> {
    const { persisted } = this.snapshot.config;
    const pairs = this.matchPairs(
      desired.nics,
      server.nics,
      [
        (nic, found) => stripTag(found.name, persisted.ownershipId) === nic.name,
        hasName,
        (nic, found) => found.lan === nic.lan,
      ],
      (name) => `the NIC ${name} of ${server.name}`,
    );
    for (const [nic, found] of pairs) {
      this.result.adopted[found.id] = nic.name;
      this.matchRules(nic, found);
    }
    return pairs;
  }

  /** Equal rules are interchangeable, so there is no tie to refuse. */
  private matchRules({ firewallRules }: DesiredNic, nic: CloudNic): void {
    const { adopted } = this.result;
    const pending = new Set(indexRules(firewallRules).values());
    const found = nic.rules.toSorted((a, b) => a.name.localeCompare(b.name) || a.id.localeCompare(b.id));
    for (const byContent of [true, false]) {
      for (const rule of pending) {
        const isSameRule = (other: CloudNic["rules"][number]): boolean =>
          !(other.id in adopted) && (byContent ? serializeRule(other) === serializeRule(rule) : hasName(rule, other));
        const match = found.find((other) => isSameRule(other) && hasName(rule, other)) ?? found.find(isSameRule);
        if (!match) continue;
        adopted[match.id] = rule.name ?? "";
        pending.delete(rule);
      }
    }
  }

  private matchDataVolumes(
    { index, dataVolumes }: DesiredReplica,
    server: CloudServer,
  ): Map<DataVolumeSpec, CloudVolume> {
    const getTag = ({ name }: DataVolumeSpec): string =>
      formatTag(this.snapshot.config.persisted.ownershipId, { kind: "data", index, nameHash: hashName(name) });
    const pairs = this.matchPairs(
      dataVolumes,
      server.volumes.filter(({ id }) => id !== server.bootVolumeId),
      [
        (volume, found) => extractTag(found.name) === getTag(volume),
        hasName,
        (volume, found) => found.size === volume.size,
      ],
      (name) => `the data volume ${name} of ${server.name}`,
    );
    for (const [volume, found] of pairs) this.result.adopted[found.id] = getTag(volume);
    return pairs;
  }

  /** IONOS never reads back user data, keys or passwords, so the volume is assumed to have the program's. */
  private matchBootVolume(
    desired: DesiredReplica,
    boot: CloudVolume,
    nics: ReadonlyMap<string, CloudNic>,
    knownVersion?: number,
  ): void {
    const { persisted } = this.snapshot.config;
    const { index } = desired;
    const version = knownVersion ?? parseNameSuffix(boot.name, index);
    const slots = Object.fromEntries(desired.nics.map(({ name }) => [name, nics.get(name)?.pciSlot ?? 0]));
    const revision = {
      ...desired.revision,
      image: computeDigest(REVISION_LENGTHS.image, boot.image),
      slots: computeSlotsDigest(desired.template.needsPciSlots ? slots : {}),
    };
    this.result.adopted[boot.id] = formatTag(persisted.ownershipId, { kind: "boot", index, version, revision });
    if (boot.image && boot.image !== desired.image.id) {
      this.result.warnings.push(
        `${desired.name} runs the image ${boot.image}, and ${desired.bootVolume.image} is another. To keep its boot volume, give that id as bootVolume.image.`,
      );
    }
  }
}

/**
 * An earlier run's choice stands only for the rules of servers that it has tagged. All else is matched again, because
 * the program may have been corrected after a run with `observeOnly`.
 */
function listFinalAdoptions({ config: { persisted }, inventory }: SetSnapshot): PersistedState["adopted"] {
  const tagged = [...inventory.servers.values()].filter(({ id }) => inventory.labels.get(id)?.[LABELS.owner]);
  const ids = new Set(tagged.flatMap(({ nics }) => nics.flatMap(({ rules }) => rules.map(({ id }) => id))));
  return Object.fromEntries(Object.entries(persisted.adopted).filter(([id]) => ids.has(id)));
}

/** `hasPreviousState` is false for a set's first run, and after its state was lost. */
export function planAdoption(given: SetSnapshot, hasPreviousState: boolean, reclassify: Reclassify): Adoption {
  const finalAdoptions = listFinalAdoptions(given);
  const snapshot = reclassify(finalAdoptions);
  const { spec, persisted } = snapshot.config;
  const list = Array.isArray(spec.adopt) ? spec.adopt : undefined;
  const matcher = new Matcher(snapshot);
  const { adopted, warnings, errors } = matcher.result;
  const unmatched: string[] = [];
  matcher.matchLans(reclassify);
  for (const index of listDesiredIndexes(snapshot)) {
    const observed = getReplica(snapshot, index);
    const listed = list?.[index];
    const found = list && listed === undefined ? [] : matcher.findServers(index, listed);
    const replica = getReplicaName(persisted, index);
    if (observed.server) {
      if (!hasPreviousState || String(observed.server.bootVolumeId) in given.config.persisted.adopted)
        matcher.retagBootVolume(index);
      if (list && found.length > 0 && !observed.servers.some(({ id }) => found.some((server) => server.id === id)))
        matcher.refuse(
          `${replica} has the server ${observed.server.name} already, and cannot take "${listed}". Correct the list.`,
        );
    } else if (found.length > 0) {
      matcher.matchServer(index, found);
    } else if (listed !== undefined && (!(index in persisted.formerNames) || observed.bootVolumes.length === 0)) {
      // If a managed boot volume remains, the server was adopted and has been deleted since.
      matcher.refuse(
        `the datacenter has no server with the id or name "${listed}". Correct the list, or remove adopt.`,
      );
    } else {
      unmatched.push(replica);
    }
  }

  const surplus = listTerminatingReplicas(snapshot)
    .flatMap(({ servers }) => servers)
    .filter(({ running }) => running || !spec.keepOnDelete);
  const [last] = surplus.slice(-1);
  if (!hasPreviousState && last) {
    matcher.refuse(
      `${last.name} is this set's too, and the run that adopts stops nothing. Set replicas to ${last.index + 1}, and lower it in a later run.`,
    );
  }
  if (!hasPreviousState && unmatched.length === persisted.replicas && errors.length === 0) {
    matcher.refuse(
      `the datacenter has no server named ${persisted.name}-<index> or ${persisted.name}-<index>-<n>. Correct name, give adopt a list of server ids, or remove adopt to create new servers.`,
    );
  }
  if (Object.keys(adopted).length > 0) {
    const next = list
      ? []
      : matcher.findServers(getIndexLimit(persisted), undefined).filter(({ id }) => !(id in adopted));
    if (unmatched.length > 0) warnings.push(`There is no server to adopt for ${unmatched.join(", ")}.`);
    if (next.length > 0)
      warnings.push(`${formatResources(next)} is not adopted, as replicas is ${persisted.replicas}.`);
    warnings.push(
      "IONOS does not read back user data, SSH keys or passwords. Adopted boot volumes are assumed to have the program's.",
    );
  }
  return { ...matcher.result, adopted: { ...finalAdoptions, ...adopted } };
}
