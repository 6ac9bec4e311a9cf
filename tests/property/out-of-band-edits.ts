// What an operator may do to a replica, between runs or during one.
import type { ServerView, VolumeView } from "../../simulator";
import { getReplicaIndex, getShortName, isBootVolume, OWNERSHIP_LABEL, type TestEnvironment } from "./environment";
import { BROKEN_IMAGE } from "./parameters";

type Edit = (environment: TestEnvironment, server: ServerView) => unknown;

const getBootVolume = ({ volumes, bootVolumeId }: ServerView) => volumes.find(({ id }) => id === bootVolumeId);
const getDataVolume = ({ volumes }: ServerView) => volumes.find((volume) => !isBootVolume(volume));
const getDataNic = ({ nics }: ServerView) => nics.find((nic) => getShortName(nic) === "data");

function deleteResource({ simulator }: TestEnvironment, resource?: { path: string }): void {
  if (resource) simulator.byHand("DELETE", resource.path);
}

/** Only committed resources: until the set has stored an id, the name is all that identifies the resource. */
function renameResource(environment: TestEnvironment, resource?: { path: string; name: string }): void {
  if (resource && environment.committedPaths.has(resource.path))
    environment.simulator.byHand("PATCH", resource.path, { name: resource.name.toUpperCase() });
}

function deleteOwnershipLabel(environment: TestEnvironment, resource?: ServerView | VolumeView): void {
  if (!resource || !environment.committedPaths.has(resource.path) || !(OWNERSHIP_LABEL in resource.labels)) return;
  environment.unlabeledIds.add(resource.id);
  environment.simulator.byHand("DELETE", `${resource.path}/labels/${OWNERSHIP_LABEL}`);
}

/** A target is identified only by its address. If no run has stored that, it looks like an unmanaged target. */
function hasUnrecordedTarget(environment: TestEnvironment, server: ServerView): boolean {
  const isRecorded = (ip: string) => JSON.stringify([...environment.state.values()]).includes(`"${ip}"`);
  return Boolean(getDataNic(server)?.ips.some((ip) => environment.getTargetIps().includes(ip) && !isRecorded(ip)));
}

function bootPreviousVolume(environment: TestEnvironment, server: ServerView, detachesCurrent: boolean): void {
  const { simulator } = environment;
  const isOfReplica = (resource: { name: string }) => getReplicaIndex(resource) === getReplicaIndex(server);
  const previous = environment
    .getVolumes()
    .findLast(
      (volume) =>
        isOfReplica(volume) && volume.id !== server.bootVolumeId && environment.bootedVolumeIds.has(volume.id),
    );
  if (!previous || environment.getServers().filter(isOfReplica).length > 1) return;
  // With no replica ready, `up` rightly disrupts none, so the history could not recover.
  const isLastHealthy = !environment.getServers().some((other) => other.healthy && !isOfReplica(other));
  if (isLastHealthy && previous.imageName?.replace("-", ":") === BROKEN_IMAGE) return;
  if (detachesCurrent && server.bootVolumeId) {
    simulator.byHand("POST", `${server.path}/stop`);
    simulator.byHand("DELETE", `${server.path}/volumes/${server.bootVolumeId}`);
  }
  if (!detachesCurrent) environment.doublyAttachedIds.add(previous.id).add(String(server.bootVolumeId));
  if (!previous.serverId) simulator.byHand("POST", `${server.path}/volumes`, { id: previous.id });
  simulator.byHand("PATCH", server.path, { bootVolume: { id: previous.id } });
  simulator.byHand("POST", `${server.path}/reboot`);
}

/** These leave the replica in service, so no invariant is relaxed for them. */
const METADATA_EDITS = {
  renameServer: (environment, server) => renameResource(environment, server),
  renameBootVolume: (environment, server) => renameResource(environment, getBootVolume(server)),
  renameDataVolume: (environment, server) => renameResource(environment, getDataVolume(server)),
  renameNic: (environment, server) => renameResource(environment, getDataNic(server)),
  renameRule: (environment, server) => renameResource(environment, getDataNic(server)?.rules.at(-1)),
  renameLan: (environment) => renameResource(environment, environment.getLans()[0]),
  renameIpBlock: (environment, server) =>
    renameResource(
      environment,
      environment.getIpBlocks().find(({ usedBy }) => server.nics.some(({ id }) => usedBy.includes(id))),
    ),
  deleteServerLabel: (environment, server) => deleteOwnershipLabel(environment, server),
  deleteBootVolumeLabel: (environment, server) => deleteOwnershipLabel(environment, getBootVolume(server)),
  deleteDataVolumeLabel: (environment, server) => deleteOwnershipLabel(environment, getDataVolume(server)),
} satisfies Record<string, Edit>;

const DISRUPTIVE_EDITS = {
  breakGuest: ({ simulator }, server) => server.up && simulator.guests.setHealthy(server.id, false),
  stop: ({ simulator }, server) => simulator.byHand("POST", `${server.path}/stop`),
  resize: ({ simulator }, server) => simulator.byHand("PATCH", server.path, { cores: 8 }),
  bootPreviousVolume: (environment, server) => bootPreviousVolume(environment, server, true),
  bootPreviousVolumeWithoutDetach: (environment, server) => bootPreviousVolume(environment, server, false),
  deleteRule: (environment, server) => deleteResource(environment, getDataNic(server)?.rules[0]),
  deleteNic: (environment, server) =>
    hasUnrecordedTarget(environment, server) || deleteResource(environment, getDataNic(server)),
  deleteBootVolume: (environment, server) => deleteResource(environment, getBootVolume(server)),
  deleteServer: (environment, server) =>
    hasUnrecordedTarget(environment, server) || deleteResource(environment, server),
} satisfies Record<string, Edit>;

const EDITS = { ...METADATA_EDITS, ...DISRUPTIVE_EDITS };

export type EditName = keyof typeof EDITS;
export interface OutOfBandEdit {
  edit: EditName;
  index: number;
}

export const METADATA_EDIT_NAMES = Object.keys(METADATA_EDITS) as EditName[];
export const DISRUPTIVE_EDIT_NAMES = Object.keys(DISRUPTIVE_EDITS) as EditName[];

/** Does nothing while the server has a pending request, or if IONOS refuses the edit. */
export function applyOutOfBandEdit(environment: TestEnvironment, { edit, index }: OutOfBandEdit): void {
  const isEditable = ({ busy, pending }: ServerView) => !pending && (!busy || edit === "breakGuest");
  const server = environment.getServers().find((server) => getReplicaIndex(server) === index && isEditable(server));
  if (!server) return;
  const reboots = edit === "renameServer" && environment.simulator.settings.unknowns.renameReboots;
  if (edit in DISRUPTIVE_EDITS || reboots) environment.recordDisruption(index);
  try {
    environment.runOutOfBand(() => EDITS[edit](environment, server));
  } catch (error: any) {
    if (error.status !== 422) throw error;
  }
}
