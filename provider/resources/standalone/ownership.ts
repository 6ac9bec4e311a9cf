// How a standalone server or volume shows its owner.
//
// Until its create has ended it has a draft tag, by which the command after a kill finds it. That tag starts in the
// name, because a create takes no labels. It moves to a label, and is then replaced by the plain tag.
import type { DatacenterClient } from "../../clients/ionos/datacenter";
import { buildLiveChanges, planLabelWrites, type WithLabels } from "../../handlers/handler";
import type { Change, Reason } from "../../model/change";
import type { CloudServer, CloudVolume, LabelMap } from "../../model/cloud";
import type { Write } from "../../model/writes";
import { extractTag, formatDraftTag, LABELS } from "../../state/tags";
import type { ResourceConfig } from "./adapter";

interface Resources {
  server: CloudServer;
  volume: CloudVolume;
}

type Labelled = WithLabels<{ id: string; name: string }>;

/** Any older resource is in the lists. */
const HISTORY_MS = 3_600_000;

export function getTag({ labels, name }: Labelled): string {
  return labels[LABELS.owner] ?? extractTag(name);
}

export function isDraft(resource: Labelled, tag: string): boolean {
  return getTag(resource).startsWith(formatDraftTag(tag));
}

/** Reads the labels by id, because the contract's list of labels may lag or be empty. */
export async function addLabels<T extends { id: string }>(
  datacenter: DatacenterClient,
  on: keyof Resources,
  resource: T,
): Promise<WithLabels<T>> {
  return { ...resource, labels: await datacenter.getLabels(on, resource.id) };
}

/** Returns the resources whose tag contains `text`, among those with `text` in their name and `candidateIds`. */
export async function listTagged<On extends keyof Resources>(
  datacenter: DatacenterClient,
  on: On,
  text: string,
  candidateIds: readonly string[] = [],
): Promise<WithLabels<Resources[On]>[]> {
  const listed = await (on === "server" ? datacenter.listServers(text, 1) : datacenter.listVolumes(text));
  const ids = new Set([...listed.map(({ id }) => id), ...candidateIds]);
  const resources = await Promise.all(
    [...ids].map(async (id) => {
      const resource = await (on === "server" ? datacenter.getServer(id) : datacenter.getVolume(id));
      return resource ? [await addLabels(datacenter, on, resource as Resources[On])] : [];
    }),
  );
  return resources.flat().filter((resource) => getTag(resource).includes(text));
}

/** Like `listTagged`, but also finds a resource that has been renamed or is not listed yet. */
export async function searchTagged<On extends keyof Resources>(
  datacenter: DatacenterClient,
  on: On,
  text: string,
  name?: string,
  candidateIds: readonly string[] = [],
): Promise<WithLabels<Resources[On]>[]> {
  const [named, labels, created] = await Promise.all([
    !name ? [] : on === "server" ? datacenter.listServers(name, 1) : datacenter.listVolumes(name),
    datacenter.listLabels(),
    datacenter.listCreatedResources(text, Date.now() - HISTORY_MS),
  ]);
  return listTagged(datacenter, on, text, [
    ...candidateIds,
    ...named.flatMap((resource) => (resource.name === name ? resource.id : [])),
    ...[...labels].flatMap(([id, map]) => (map[LABELS.owner]?.includes(text) ? id : [])),
    ...created.flatMap(({ kind, id }) => (kind === on ? id : [])),
  ]);
}

/** Returns the change that gives the resource its name and its plain tag. */
export function diffOwnership(on: keyof Resources, resource: Labelled, { spec, tag }: ResourceConfig): Change[] {
  const { id } = resource;
  const properties = { name: spec.name };
  const setTag = (value: string, labels: LabelMap): Write[] =>
    planLabelWrites(on, { id, labels }, { [LABELS.owner]: value });
  const rename: Write =
    on === "server"
      ? { kind: "patchServer", serverId: id, properties }
      : { kind: "patchVolume", volumeId: id, properties };
  const renames = resource.name === spec.name ? [] : [rename];
  const draftTag = isDraft(resource, tag) && getTag(resource);
  const writes = draftTag
    ? [setTag(draftTag, resource.labels), renames, setTag(tag, { [LABELS.owner]: draftTag })]
    : [setTag(tag, resource.labels), renames];
  const reason: Reason = draftTag || renames.length === 0 ? { kind: "tags" } : { kind: "rename", ...properties };
  return buildLiveChanges(on === "server" ? "server" : "boot", reason, writes, "tagging");
}
