// The create requests of a set.

import { bootVolumeHandler, buildBootVolumeProperties, type DesiredBootVolume } from "../handlers/boot-volume";
import { buildLiveChanges } from "../handlers/handler";
import { lanHandler } from "../handlers/lan";
import { buildNicEntity } from "../handlers/nic";
import { serverHandler } from "../handlers/server";
import type { Change } from "../model/change";
import { getMetroRegion, isCube } from "../model/cloud";
import { getServerName, type SetConfig } from "../model/config";
import type { SetSnapshot } from "../model/snapshot";
import type { Write } from "../model/writes";
import { appendTag, findDesiredDataVolume, formatTag } from "../state/tags";
import { getVolumeName, listDesiredIpBlocks } from "./desired";
import type { ReplicaDiff } from "./replica-diff";
import { getGuestDevices, getRevision } from "./revision";
import { acceptsUserData, renderReplicaUserData } from "./user-data";
import { listVolumesToSnapshot } from "./volume-snapshots";

/** Returns undefined while the guest needs PCI slots that its server does not have yet. */
function getNewBootVolume(
  config: SetConfig,
  { desired, observed, targetServer }: ReplicaDiff,
): DesiredBootVolume | undefined {
  const { index, bootVolume: settings, image, flags, zone: serverZone } = desired;
  const devices = getGuestDevices(desired, observed, targetServer);
  if (!devices) return undefined;
  const revision = getRevision(desired, devices);
  const version = Math.max(-1, ...observed.bootVolumes.map((volume) => volume.version)) + 1;
  const cloudName = getVolumeName(config.persisted, "boot", { kind: "boot", index, version, revision });
  const userDataBase64 = acceptsUserData(image, desired.template)
    ? renderReplicaUserData(config, desired, version, devices).base64
    : undefined;
  return { settings, image, flags, managed: config.persisted.managed, cloudName, serverZone, userDataBase64 };
}

export function planBootVolumeCreate(config: SetConfig, diff: ReplicaDiff): Write | undefined {
  const volume =
    diff.observed.server && !diff.bootVolume && !isCube(diff.desired.server)
      ? getNewBootVolume(config, diff)
      : undefined;
  return volume && bootVolumeHandler.buildCreateRequest(volume);
}

/**
 * Where it can, a new replica is one request that also boots it. Data volumes are attached by id, because a failed
 * request could orphan nested ones. Any other server is created without volumes, and completed in its update.
 */
export function planServerCreate(config: SetConfig, diff: ReplicaDiff, mayNestVolumes = true): Write {
  const { persisted } = config;
  const { desired, observed } = diff;
  // Security groups cannot be part of the create, and no guest may boot before its firewall is complete.
  const hasGroups = [desired.server, ...desired.nics].some(({ securityGroupIds }) => securityGroupIds?.length);
  // A guest that is to be stopped must not boot: cloud-init would be interrupted, and would never run again.
  const mayBoot = mayNestVolumes && !observed.server && !diff.bootVolume && !hasGroups && desired.running;
  // A Cube cannot be created without its volume, which becomes the boot device only once the guest may boot.
  const hasDas = isCube(desired.server);
  // Only an update takes the snapshots that must precede the boot.
  const bootsAtOnce =
    mayBoot && !(hasDas && desired.dataVolumes.length > 0) && listVolumesToSnapshot(diff).length === 0;
  const boot = bootsAtOnce || hasDas ? getNewBootVolume(config, diff) : undefined;
  const identity = { index: desired.index, generation: (observed.server?.generation ?? -1) + 1 };
  return serverHandler.buildCreateRequest({
    ...desired.server,
    cloudName: appendTag(
      getServerName(persisted, identity),
      formatTag(persisted.ownershipId, { kind: "server", ...identity }),
    ),
    hostname: desired.name,
    managed: persisted.managed,
    // The server that is being replaced holds the replica's addresses until its update. Its unmanaged rules are copied.
    nics: desired.nics.map((nic) =>
      buildNicEntity(
        observed.server ? { ...nic, ips: undefined } : nic,
        observed.server?.managedNics.get(nic.name)?.rules.filter(({ programName }) => programName === undefined),
      ),
    ),
    volumes: boot && [
      { properties: { ...buildBootVolumeProperties(boot), bootOrder: bootsAtOnce ? "PRIMARY" : "NONE" } },
      ...(bootsAtOnce ? desired.dataVolumes : []).map((volume) => ({
        id: findDesiredDataVolume(observed, volume)?.id,
      })),
    ],
  });
}

/** Returns the changes to the resources that no single server owns: LANs and reserved addresses. */
export function diffSharedResources(snapshot: SetSnapshot): Change[] {
  const { spec, persisted } = snapshot.config;
  const { managedLans, managedIpBlocks } = snapshot.network;
  const lanChanges = spec.lans.flatMap((settings) => {
    const desired = { ...settings, tag: persisted.ownershipId };
    const { name } = desired;
    const lan = managedLans.get(name);
    if (lan) return lanHandler.diff(desired, lan);
    return buildLiveChanges(
      `lan/${name}`,
      { kind: "createLan", name },
      [[lanHandler.buildCreateRequest(desired)]],
      "beforeRollout",
    );
  });
  const location = getMetroRegion(persisted.location);
  const reservations = listDesiredIpBlocks(snapshot)
    .filter((name) => !managedIpBlocks.has(name))
    .map(
      (name): Write => ({
        kind: "createIpBlock",
        properties: { name: appendTag(name, persisted.ownershipId), location, size: 1 },
      }),
    );
  const renames = listDesiredIpBlocks(snapshot).flatMap((programName) => {
    const [block, name] = [managedIpBlocks.get(programName), appendTag(programName, persisted.ownershipId)];
    if (!block || block.name === name) return [];
    const write: Write = { kind: "patchIpBlock", ipBlockId: block.id, properties: { name } };
    return buildLiveChanges("set", { kind: "rename", name }, [[write]], "tagging");
  });
  return [
    ...lanChanges,
    ...renames,
    ...buildLiveChanges(
      "set",
      { kind: "reserveAddresses", count: reservations.length },
      [reservations],
      "beforeRollout",
    ),
  ];
}
