// The package's names and labels in IONOS. They are a stored format, which docs/state.md describes.
// Label keys and values hold only a-z and 0-9, the narrowest rule that any IONOS client applies.
import { hash } from "node:crypto";
import type { ResourceKey } from "../model/change";
import type { CloudLan, LabelMap } from "../model/cloud";
import type { ManagedDataVolume, ObservedReplica, Restore, Revision } from "../model/replica";

export const LABELS = {
  /** The ownership tag. A resource gets it when its replica is first ready, which commits it to its child resource. */
  owner: "serverset",
  /** On a server: the last `restart` value that was applied. */
  restart: "serversetrestart",
  /** On a server: the last `restart` value of the set that was applied. */
  setRestart: "serversetrestartall",
  /** On a volume that its replica has left and retains. The value orders a replica's boot volumes by their last use. */
  retired: "serversetretired",
  /** On a boot volume whose guest did not become ready. */
  failed: "serversetfailed",
  /** On a resource that has left the set: only the delete of its child resource may remove it. */
  retain: "serversetkeep",
  /** On a resource whose child resource was deleted: any later command may remove it. */
  delete: "serversetdelete",
  /** On a server, numbered: the ids of its NICs, data volumes, LANs and IP blocks. */
  resourceIds: "serversetparts",
  /** On a server, numbered: the rollback checkpoint of an update that has not ended. */
  checkpoint: "serversetturn",
  /** On the datacenter, followed by the ownership id: the writer token. */
  writer: "serversetwriter",
} as const;

export const OWNERSHIP_ID_LENGTH = 12;
export const REVISION_LENGTHS = { image: 6, userData: 10, login: 8, slots: 4, rebuild: 6 } as const;
export const LABEL_LENGTH = 56;

export type OwnershipTag =
  | { kind: "server"; index: number; generation: number }
  | { kind: "boot"; index: number; version: number; revision: Revision }
  | { kind: "data"; index: number; nameHash: string; restore?: Restore };

export function computeDigest(length: number, ...values: unknown[]): string {
  return hash("sha256", JSON.stringify(values)).slice(0, length);
}

export function hashName(name: string): string {
  return computeDigest(6, name);
}

export function getShortId(id: string): string {
  return id.slice(0, 8);
}

/** IONOS reuses the number of a deleted LAN, so the creation time is part of its identity. */
export function getLanUid({ id, createdAtMs }: CloudLan): string {
  return `${computeDigest(8, id, createdAtMs)}-${id}`;
}

export function formatTag(ownershipId: string, tag: OwnershipTag): string {
  if (tag.kind === "server") return `${ownershipId}s${tag.index}g${tag.generation}`;
  if (tag.kind === "data") {
    const { index, nameHash, restore } = tag;
    return `${ownershipId}d${index}n${nameHash}${restore ? `v${restore.version}r${restore.digest}` : ""}`;
  }
  const { image, userData, login, slots, rebuild } = tag.revision;
  return `${ownershipId}b${tag.index}v${tag.version}r${image}${userData}${login}${slots}${rebuild}`;
}

export function parseTag(ownershipId: string, text: string | undefined): OwnershipTag | undefined {
  if (!text?.startsWith(ownershipId)) return undefined;
  const rest = text.slice(ownershipId.length);
  const server = rest.match(/^s(\d+)g(\d+)$/);
  if (server) return { kind: "server", index: Number(server[1]), generation: Number(server[2]) };
  const data = rest.match(/^d(\d+)n(\w{6})(?:v(\d+)r(\w{8}))?$/);
  if (data) {
    const [, index, nameHash = "", version, digest] = data;
    return {
      kind: "data",
      index: Number(index),
      nameHash,
      restore: digest ? { version: Number(version), digest } : undefined,
    };
  }
  const boot = rest.match(/^b(\d+)v(\d+)r(\w{6})(\w{10})(\w{8})(\w{4})(\w{6})$/);
  if (!boot) return undefined;
  const [, index, version, image = "", userData = "", login = "", slots = "", rebuild = ""] = boot;
  const revision = { image, userData, login, slots, rebuild };
  return { kind: "boot", index: Number(index), version: Number(version), revision };
}

/** The tag of a resource whose create has not been recorded in Pulumi's state yet. */
export function formatDraftTag(tag: string, revision = ""): string {
  return `${tag}n${revision}`;
}

/** A create takes no labels, so the tag is the end of the name. */
export function appendTag(name: string, tag: string): string {
  return `${name}-${tag}`;
}

export function stripTag(cloudName: string, tag: string): string | undefined {
  return cloudName.endsWith(`-${tag}`) ? cloudName.slice(0, -tag.length - 1) : undefined;
}

export function extractTag(cloudName: string): string {
  return cloudName.slice(cloudName.lastIndexOf("-") + 1);
}

/** A data volume that a restore or its rollback has replaced is retained, whatever its `deleteRule`. */
export function isRetired({ labels }: { labels: LabelMap }): boolean {
  return LABELS.retired in labels;
}

export function listDataVolumes({ dataVolumes }: ObservedReplica, name: string): ManagedDataVolume[] {
  const nameHash = hashName(name);
  return dataVolumes.filter((volume) => volume.nameHash === nameHash);
}

/**
 * Of the data volumes with one name, returns the one that is or was last in use. A volume that a restore has replaced,
 * or has yet to attach, never stands in for a lost one.
 */
export function findDataVolume(observed: ObservedReplica, name: string): ManagedDataVolume | undefined {
  const volumes = listDataVolumes(observed, name).sort((a, b) => (b.restore?.version ?? 0) - (a.restore?.version ?? 0));
  const isAttached = ({ serverId }: ManagedDataVolume): boolean => observed.servers.some(({ id }) => id === serverId);
  const usable = volumes.filter((volume) => !isRetired(volume));
  return (
    usable.find(isAttached) ??
    volumes.find(isAttached) ??
    usable.find(({ labels }) => LABELS.owner in labels) ??
    usable.find(({ restore }) => !restore?.version)
  );
}

/** Returns the volume that the replica should use, which during a restore is not the one that it has. */
export function findDesiredDataVolume(
  observed: ObservedReplica,
  { name, restoreDigest }: { name: string; restoreDigest?: string },
): ManagedDataVolume | undefined {
  const current = findDataVolume(observed, name);
  if (restoreDigest === undefined || restoreDigest === current?.restore?.digest) return current;
  return listDataVolumes(observed, name).find(
    (volume) => volume.restore?.digest === restoreDigest && !isRetired(volume) && !(LABELS.owner in volume.labels),
  );
}

/** Splits a text over the labels `<prefix>0`, `<prefix>1` and so on. */
export function splitIntoLabels(prefix: string, text: string): LabelMap {
  const chunks = text.match(new RegExp(`.{1,${LABEL_LENGTH}}`, "g")) ?? [];
  return Object.fromEntries(chunks.map((chunk, i) => [`${prefix}${i}`, chunk]));
}

export function joinLabels(prefix: string, labels: LabelMap): string {
  let text = "";
  for (let i = 0; labels[`${prefix}${i}`] !== undefined; i++) text += labels[`${prefix}${i}`];
  return text;
}

export function formatResourceIdLabels(ids: readonly (readonly [ResourceKey, string])[]): LabelMap {
  const entries = ids.map(([key, id]) => hashName(key) + getShortId(id));
  return splitIntoLabels(LABELS.resourceIds, entries.sort().join(""));
}

/** Returns the short id that a resource had when the server's labels were last written. */
export function getRecordedId(labels: LabelMap, key: ResourceKey): string | undefined {
  const entries: string[] = joinLabels(LABELS.resourceIds, labels).match(/.{14}/g) ?? [];
  const keyHash = hashName(key);
  return entries.find((entry) => entry.startsWith(keyHash))?.slice(6);
}
