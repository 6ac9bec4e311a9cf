// All that differs between one server and its desired replica, short of a new boot volume or a new server.

import { bootVolumeHandler } from "../handlers/boot-volume";
import { dataVolumeHandler, planDataVolumeAttach, planDataVolumeDetach } from "../handlers/data-volume";
import { buildLiveChanges, planLabelWrites, requireHotPlug } from "../handlers/handler";
import { type DesiredNic, nicHandler, planNicAddition, planNicRemoval } from "../handlers/nic";
import { serverHandler } from "../handlers/server";
import type { Change, Reason } from "../model/change";
import { getBootVolume } from "../model/cloud";
import type { ManagedBootVolume, ManagedDataVolume, ManagedServer } from "../model/replica";
import type { Write } from "../model/writes";
import { findDataVolume, findDesiredDataVolume, getRecordedId, hashName, LABELS } from "../state/tags";
import { isRestorePending, planDataVolumeRetirement } from "./restore";
import { diffTags, type ServerComparison } from "./tagging";

/** A removal follows the update's boot, so it needs the flag both before and after. */
function canUnplug({ desired, server }: ServerComparison, flag: "nicHotUnplug" | "discVirtioHotUnplug"): boolean {
  return Boolean(desired.flags[flag]) && getBootVolume(server)?.[flag] !== false;
}

function diffNic(server: ManagedServer, desired: DesiredNic): Change[] {
  const { name, ips } = desired;
  const nic = server.managedNics.get(name);
  if (nic) return nicHandler.diff({ ...desired, serverId: server.id }, { ...nic, serverId: server.id });
  const reason: Reason = getRecordedId(server.labels, `nic/${name}`)
    ? { kind: "restoreNic", name, hasNewAddress: !ips?.length }
    : { kind: "addNic", name };
  return [planNicAddition(desired, server, reason)];
}

function diffNics(comparison: ServerComparison): Change[] {
  const { desired, server } = comparison;
  const obsolete = [
    ...[...server.managedNics].filter(([name]) => !desired.nics.some((nic) => nic.name === name)),
    ...server.duplicateNics.map((nic) => [nic.name, nic] as const),
  ];
  return [
    ...desired.nics.flatMap((nic) => diffNic(server, nic)),
    ...obsolete.map(([name, nic]) =>
      planNicRemoval(name, { ...nic, serverId: server.id }, canUnplug(comparison, "nicHotUnplug")),
    ),
  ];
}

function diffDataVolumes(comparison: ServerComparison): Change[] {
  const { snapshot, desired, observed, server } = comparison;
  const hasHotPlug = getBootVolume(server)?.discVirtioHotPlug !== false;
  const volumes = desired.dataVolumes.map((volume) => findDesiredDataVolume(observed, volume));
  const restored = desired.dataVolumes.filter((volume) => isRestorePending(observed, volume));
  const isRestored = ({ nameHash }: ManagedDataVolume): boolean =>
    restored.some(({ name }) => hashName(name) === nameHash);
  // beforeStop lets the guest unmount the volume. It may stop serving then, so it has to be restarted.
  const canDetachLive = canUnplug(comparison, "discVirtioHotUnplug") && !snapshot.config.spec.beforeStop;
  return [
    ...desired.dataVolumes.flatMap((spec, i) => {
      const volume = volumes[i];
      const attach = planDataVolumeAttach(spec.name, server, volume);
      const reason: Reason = { kind: "restoreDataVolume", name: spec.name, snapshot: String(spec.snapshot) };
      return [
        ...(volume?.serverId === server.id
          ? []
          : [restored.includes(spec) ? requireHotPlug({ ...attach, reason }, false) : attach]),
        ...(volume ? dataVolumeHandler.diff({ ...spec, canGrowLive: spec.canGrowLive && hasHotPlug }, volume) : []),
      ];
    }),
    ...observed.dataVolumes
      .filter((volume) => volume.serverId === server.id && !volumes.includes(volume))
      .map((volume) => planDataVolumeDetach(server, volume, canDetachLive && !isRestored(volume))),
  ];
}

/**
 * The guest may have mounted a second boot volume as its root, so it stays until the next stop. An interrupted update
 * that has attached one includes that stop.
 */
function diffBootVolumes(comparison: ServerComparison): Change[] {
  const { snapshot, desired, observed, server, bootVolume } = comparison;
  const current = observed.bootVolumes.find(({ id }) => id === server.bootVolumeId);
  const isUnused = ({ version, labels }: ManagedBootVolume): boolean =>
    version > Number(current?.version) && Object.keys(labels).length === 0;
  const detaches = observed.bootVolumes
    .filter((volume) => volume.serverId === server.id && isUnused(volume) && observed.checkpoint)
    .map(({ id }): Write => ({ kind: "detach", serverId: server.id, volumeId: id }));
  const { bootVolume: settings, image, flags } = desired;
  const { managed } = snapshot.config.persisted;
  return [
    ...buildLiveChanges("boot", { kind: "detachBootVolume" }, [detaches], "beforeRollout").map((change) =>
      requireHotPlug(change, false),
    ),
    ...(bootVolume
      ? bootVolumeHandler.diff({ settings, image, flags, managed }, { ...bootVolume, isInUse: bootVolume === current })
      : []),
  ];
}

/** These follow the ownership tags, so that a restored volume is committed before the old one is retired. */
function diffRetirementTags({ desired, observed, server }: ServerComparison): Change[] {
  const boot = observed.bootVolumes.find(({ id }) => id === server.bootVolumeId);
  const attached = desired.dataVolumes
    .flatMap(({ name }) => findDataVolume(observed, name) ?? [])
    .filter(({ serverId }) => serverId === server.id);
  const writes = [
    ...(boot ? planLabelWrites("volume", boot, {}, (key) => key === LABELS.retired) : []),
    ...planDataVolumeRetirement(observed, attached),
  ];
  return buildLiveChanges("server", { kind: "tags" }, [writes], "tagging");
}

/** A replacement also gets the security groups that others assigned to the server before it. */
function inheritSecurityGroups(comparison: ServerComparison): ServerComparison {
  const { snapshot, desired, observed, server } = comparison;
  const source = observed.server;
  if (!source || source.id === server.id) return comparison;
  const inherit = <T extends { securityGroupIds?: readonly string[] }>(
    settings: T,
    ids: readonly string[] = [],
  ): T => ({
    ...settings,
    securityGroupIds: [
      ...(settings.securityGroupIds ?? []),
      ...ids.filter((id) => !snapshot.config.persisted.managed.securityGroupIds.includes(id)),
    ],
  });
  const nics = desired.nics.map((nic) => inherit(nic, source.managedNics.get(nic.name)?.securityGroupIds));
  return { ...comparison, desired: { ...desired, nics, server: inherit(desired.server, source.securityGroupIds) } };
}

export function diffServerInPlace(given: ServerComparison): Change[] {
  const comparison = inheritSecurityGroups(given);
  const { snapshot, desired, server } = comparison;
  const { managed } = snapshot.config.persisted;
  return [
    ...serverHandler.diff({ ...desired.server, cloudName: server.name, hostname: desired.name, managed }, server),
    ...diffNics(comparison),
    ...diffDataVolumes(comparison),
    ...diffBootVolumes(comparison),
    ...diffTags(comparison),
    ...diffRetirementTags(comparison),
  ];
}
