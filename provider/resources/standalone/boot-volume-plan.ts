// The steps that make a server run from a standalone boot volume, and those of their rollback.
import { bootVolumeHandler, type DesiredBootVolume } from "../../handlers/boot-volume";
import { buildLiveChanges, planLabelWrites, type WithLabels } from "../../handlers/handler";
import type { Change } from "../../model/change";
import { type CloudLan, type CloudServer, type CloudVolume, isPoweredOff, type LabelMap } from "../../model/cloud";
import type { ServerOperation } from "../../model/operation";
import { getCheckpointAddresses, planReconfiguration, type ServerTarget } from "../../planning/reconfiguration";
import { parseCheckpoint, serializeCheckpoint } from "../../state/checkpoint";
import { getShortId, LABELS } from "../../state/tags";
import type { VolumeConfig } from "./boot-volume-source";
import { diffOwnership, isDraft } from "./ownership";
import { toOperations } from "./writer";

export interface VolumeSnapshot {
  volume: WithLabels<CloudVolume>;
  /** The server that `serverId` names. */
  server?: WithLabels<CloudServer>;
  /** The server that the volume is attached to, and whether the program names it or has named it. */
  holder?: CloudServer & { isManaged: boolean };
  /** The resource's other volumes: the one that is being replaced, and the drafts of interrupted creates. */
  otherVolumes: WithLabels<CloudVolume>[];
  lans: readonly CloudLan[];
}

export function hasVolume(server: CloudServer | undefined, volumeId: string): boolean {
  return Boolean(server?.volumes.some(({ id }) => id === volumeId));
}

export function isRunningFrom(server: CloudServer, volumeId: string): boolean {
  return !isPoweredOff(server) && server.bootVolumeId === volumeId;
}

export function planDetach(server: CloudServer, volumeId: string): ServerOperation[] {
  const stop: ServerOperation[] = isRunningFrom(server, volumeId) ? [{ kind: "stopServer", serverId: server.id }] : [];
  return [...stop, { kind: "detachVolume", serverId: server.id, volumeId }];
}

/** With no `labels`, it clears the checkpoint. The first label makes a checkpoint valid, so it is written last. */
export function planCheckpointLabels(server: WithLabels<CloudServer>, labels: LabelMap = {}): ServerOperation[] {
  const reversed = Object.fromEntries(Object.entries(labels).reverse());
  const writes = planLabelWrites("server", server, reversed, (key) => key.startsWith(LABELS.checkpoint));
  return toOperations(buildLiveChanges("server", { kind: "tags" }, [writes], "tagging"));
}

/** The checkpoint of an interrupted swap describes an older state, so it stays. */
function planCheckpoint(server: WithLabels<CloudServer>, lans: readonly CloudLan[]): ServerOperation[] {
  if (!server.bootVolumeId || parseCheckpoint(server.labels)) return [];
  const privateNics = server.nics.filter((nic) => lans.some((lan) => lan.id === nic.lan && !lan.public));
  const labels = serializeCheckpoint({
    minReportTimestamp: 0,
    bootVolumeShortId: getShortId(server.bootVolumeId),
    cores: server.cores,
    ram: server.ram,
    needsReboot: server.running || undefined,
    addresses: Object.fromEntries(privateNics.map(({ id, lan, ips }) => [getShortId(id), [lan, ...ips]])),
  });
  return planCheckpointLabels(server, labels);
}

export function planBoot(server: WithLabels<CloudServer>, target: ServerTarget): ServerOperation[][] {
  const nics = new Map(server.nics.map((nic) => [getShortId(nic.id), nic]));
  const addresses = getCheckpointAddresses(parseCheckpoint(server.labels) ?? {}, nics);
  // The guest may have mounted either of two attached boot volumes, so neither is detached while it runs.
  const restart = target.otherBootVolumeIds.some((id) => hasVolume(server, id));
  return planReconfiguration(server, { ...target, addresses, restart });
}

export function diffVolume({ volume, holder }: VolumeSnapshot, desired: DesiredBootVolume): Change[] {
  return bootVolumeHandler.diff(desired, { ...volume, isInUse: holder?.running });
}

export function planVolumeSteps(
  snapshot: VolumeSnapshot,
  desired: DesiredBootVolume,
  config: VolumeConfig,
): ServerOperation[][] {
  const { volume, server, holder, otherVolumes, lans } = snapshot;
  const changes = diffVolume(snapshot, desired);
  const target = {
    bootVolumeId: volume.id,
    otherBootVolumeIds: otherVolumes.map(({ id }) => id),
    running: true,
    changes,
  };
  const bootSteps = server ? planBoot(server, target) : [toOperations(changes)];
  const needsCheckpoint = bootSteps.flat().some(({ kind }) => kind === "stopServer" || kind === "setBootVolume");
  const drafts = otherVolumes.filter(
    (other) => isDraft(other, config.tag) && [undefined, server?.id].includes(other.serverId),
  );
  const deletes = drafts.map(bootVolumeHandler.planDelete);
  return [
    holder?.isManaged && holder.id !== server?.id ? planDetach(holder, volume.id) : [],
    server && needsCheckpoint ? planCheckpoint(server, lans) : [],
    ...bootSteps,
    [
      ...(server ? planCheckpointLabels(server) : []),
      ...toOperations(buildLiveChanges("boot", { kind: "orphans" }, [deletes], "afterRollout")),
      ...toOperations(diffOwnership("volume", volume, config)),
    ],
  ];
}
