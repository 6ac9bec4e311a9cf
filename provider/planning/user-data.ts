// A replica's user data, and the fingerprints that show when its boot volume is out of date.

import { listSubstitutionAddresses } from "../../spec/addresses";
import { listIndexes } from "../../spec/indexes";
import { normalizeMountPath } from "../../spec/mount-rules";
import type { Substitution } from "../../spec/network";
import type { BootVolumeSpec } from "../../spec/resolved";
import { containsText, type GuestContext, parseUserData, renderUserData, type UserData } from "../cloud-init";
import { substitute } from "../cloud-init/substitute";
import { computeLoginDigest } from "../handlers/boot-volume";
import { getReplicaName, type PinnedImage, type SetConfig } from "../model/config";
import type { Revision } from "../model/replica";
import { computeDigest, REVISION_LENGTHS } from "../state/tags";

export interface UserDataTemplate {
  userData: UserData;
  digest: string;
  /** The substitutions whose keys occur in the user data. */
  usedSubstitutions: Substitution[];
  needsPciSlots: boolean;
}

interface ReplicaIdentity {
  index: number;
  zone: string;
}

/** Large user data is parsed once for each set, and not once for each replica. */
const templateCache = new WeakMap<SetConfig["spec"], Map<string | undefined, UserDataTemplate>>();
const addressCache = new WeakMap<Substitution, string[]>();

/** A key that occurs only inside a longer one, as `$ip` in `$ip2`, is never replaced. */
function listUsedSubstitutions(userData: UserData, entries: readonly Substitution[]): Substitution[] {
  const unchanged = Object.fromEntries(entries.map(({ key }) => [key, key]));
  const isReplaced = (key: string): boolean =>
    userData.parts.some(({ text }) => substitute(text, { ...unchanged, [key]: "" }) !== text);
  return entries.filter(({ key }) => containsText(userData, key) && isReplaced(key));
}

export function getUserDataTemplate({ spec, salt }: SetConfig, text: string | undefined): UserDataTemplate {
  return templateCache.getOrInsert(spec, new Map()).getOrInsertComputed(text, () => {
    const userData = parseUserData(text);
    return {
      userData,
      digest: computeDigest(64, salt, userData.canonical.toString("base64")),
      usedSubstitutions: listUsedSubstitutions(userData, spec.substitutions),
      needsPciSlots: spec.nics.length > 0 && (spec.pciSlots ?? containsText(userData, "nic_pcislot_")),
    };
  });
}

export function getSubstitutionAddress({ spec, persisted }: SetConfig, key: string, index: number): string | undefined {
  const entry = spec.substitutions.find((substitution) => substitution.key === key);
  if (!entry) return undefined;
  if (index >= (addressCache.get(entry)?.length ?? 0))
    addressCache.set(entry, listSubstitutionAddresses(entry, Math.max(index + 1, persisted.replicas)));
  return addressCache.get(entry)?.[index];
}

export function getHostname({ spec, persisted }: SetConfig, index: number, bootVersion: number): string {
  const name = getReplicaName(persisted, index);
  return spec.hostnameStyle === "crossplane" ? `${name}-${bootVersion}` : name;
}

export function resolveSubstitutions(
  config: SetConfig,
  entries: readonly Substitution[],
  { index, zone }: ReplicaIdentity,
  hostname = getReplicaName(config.persisted, index),
): Record<string, string> {
  const resolveEntry = ({ type, key, of }: Substitution): string | undefined => {
    if (type !== "peers")
      return { index: String(index), hostname, zone }[type as string] ?? getSubstitutionAddress(config, key, index);
    const peers = listIndexes(config.persisted).filter((peer) => peer !== index);
    return peers
      .map((peer) => (of ? getSubstitutionAddress(config, of, peer) : getReplicaName(config.persisted, peer)))
      .join(",");
  };
  return Object.fromEntries(entries.map((entry) => [entry.key, resolveEntry(entry) ?? ""]));
}

/** It covers the user's input and not the rendered text, so that a change to the renderer reboots nothing. */
export function computeRevision(
  config: SetConfig,
  replica: ReplicaIdentity,
  volume: BootVolumeSpec,
  imageId: string,
  rebuild: string | undefined,
): Omit<Revision, "slots"> {
  const template = getUserDataTemplate(config, volume.userData);
  const values = Object.entries(resolveSubstitutions(config, template.usedSubstitutions, replica)).sort();
  // Spread below, so that a set without mounts keeps its fingerprint.
  const mounts = config.spec.dataVolumes
    .flatMap(({ name, mount }) => (mount ? [[name, normalizeMountPath(mount.path), mount.filesystem ?? "ext4"]] : []))
    .sort();
  return {
    image: computeDigest(REVISION_LENGTHS.image, imageId),
    userData: computeDigest(REVISION_LENGTHS.userData, template.digest, values, config.spec.hostnameStyle, ...mounts),
    login: computeLoginDigest(config.salt, volume),
    rebuild: computeDigest(REVISION_LENGTHS.rebuild, rebuild),
  };
}

export function computeSlotsDigest(slots: Record<string, number>): string {
  return computeDigest(REVISION_LENGTHS.slots, Object.entries(slots).sort());
}

/** An image without cloud-init refuses user data. Of a snapshot that is unknown, so it gets only what the user gave. */
export function acceptsUserData(image: PinnedImage, { userData }: UserDataTemplate): boolean {
  return image.cloudInit ?? userData.canonical.length > 0;
}

export function renderReplicaUserData(
  config: SetConfig,
  replica: ReplicaIdentity & { template: UserDataTemplate },
  bootVersion: number,
  { pciSlots, mounts }: Pick<GuestContext, "pciSlots" | "mounts">,
): ReturnType<typeof renderUserData> {
  const { spec, persisted } = config;
  const { userData, usedSubstitutions, needsPciSlots } = replica.template;
  const hostname = getHostname(config, replica.index, bootVersion);
  // Guests that were written for Crossplane read their hostname from `environment`.
  const mayBeFromCrossplane = spec.hostnameStyle === "crossplane" || Object.keys(persisted.formerNames).length > 0;
  return renderUserData(userData, {
    hostname,
    substitutions: resolveSubstitutions(config, usedSubstitutions, replica, hostname),
    pciSlots: needsPciSlots ? pciSlots : undefined,
    addEnvironment: spec.addEnvironment || mayBeFromCrossplane,
    mounts,
  });
}
