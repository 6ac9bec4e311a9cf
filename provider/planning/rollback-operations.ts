import { planLabelWrites } from "../handlers/handler";
import { includeIf, type Operation, type Step } from "../model/operation";
import type { Checkpoint, ManagedServer } from "../model/replica";
import { getReplica, type SetSnapshot } from "../model/snapshot";
import { getShortId, LABELS } from "../state/tags";
import {
  findServer,
  getTarget,
  planGuards,
  planRelease,
  planTagWrites,
  type ReplicaUpdate,
  reconfigure,
  toSteps,
} from "./operations";
import { planDataVolumeRetirement } from "./restore";
import { diffToCheckpoint, listCheckpointDataVolumes } from "./rollback";

export interface ReplicaRollback {
  update: ReplicaUpdate;
  checkpoint: Checkpoint;
  /** The guest has failed, so its boot volume is not used again. */
  wasNotReady: boolean;
  /** `committed`: the replica was in service again, and has failed since. `serving`: it is still ready. */
  stage: "updating" | "committed" | "serving";
  /** The replica's servers when the rollback began. */
  servers: readonly ManagedServer[];
}

export function planReplicaRollback(snapshot: SetSnapshot, rollback: ReplicaRollback): Step[] {
  const { update, checkpoint, wasNotReady, stage, servers } = rollback;
  const source = findServer(snapshot, update.source);
  const { id: serverId } = source;
  const target = getTarget(snapshot, update);
  const bootVolumeId = [...snapshot.inventory.volumes.keys()].find(
    (id) => getShortId(id) === checkpoint.bootVolumeShortId,
  );
  const observed = getReplica(snapshot, source.index);
  const failed = observed.bootVolumes.find(({ id }) => id === target.bootVolumeId && id !== bootVolumeId);
  const { cores, ram } = servers.find(({ id }) => id === serverId) ?? source;
  const restart = wasNotReady && (cores < checkpoint.cores || ram < checkpoint.ram);
  const changes = diffToCheckpoint(snapshot, source, checkpoint, update.source);
  const surges = stage === "serving" && update.surges;
  const leaveCurrentState: Operation[] = [
    ...includeIf(stage === "committed", { kind: "deregisterTargets", serverId: target.id }),
    {
      kind: "saveCheckpoint",
      serverId,
      checkpoint: { ...checkpoint, needsReboot: restart || checkpoint.needsReboot },
      expectsBoot: true,
    },
    ...planTagWrites(
      serverId,
      failed && wasNotReady ? planLabelWrites("volume", failed, { [LABELS.failed]: "1" }) : [],
      planDataVolumeRetirement(observed, listCheckpointDataVolumes(observed, checkpoint), true),
    ),
    ...includeIf(stage !== "serving", { kind: "verifyRole", serverId }),
    ...includeIf(stage === "committed", {
      kind: "callHook",
      serverId: target.id,
      event: "beforeStop",
      mustSucceed: false,
    }),
    // Without the label a committed replacement is a candidate again, and the old server is the current one.
    ...planTagWrites(
      target.id,
      stage !== "updating" && target.id !== serverId
        ? [{ kind: "deleteLabel", on: "server", id: target.id, key: LABELS.owner }]
        : [],
    ),
  ];
  const takeDown = [
    ...toSteps(
      [
        includeIf(
          stage === "serving",
          { kind: "drainTargets", serverId: target.id },
          ...planGuards(snapshot, target.id, true, false),
        ),
      ],
      "resume",
    ),
    ...toSteps([
      leaveCurrentState,
      ...servers
        .filter(({ id }) => id !== serverId)
        .flatMap((other) => planRelease(snapshot, findServer(snapshot, other))),
    ]),
  ];
  const bringUp = toSteps([
    // IONOS neither deletes nor moves the master NIC of a failover group.
    includeIf(checkpoint.nics, { kind: "releaseFloatingIps", serverId }),
    ...reconfigure(snapshot, source, { bootVolumeId, running: true, restart, changes }),
    [
      { kind: "resetFloatingIps", serverId },
      { kind: "waitUntilReady", serverId },
      { kind: "registerTargets", serverId },
    ],
  ]);
  return [
    ...(surges ? [...bringUp, ...takeDown] : [...takeDown, ...bringUp]),
    { operations: [{ kind: "clearCheckpoint", serverId }] },
  ];
}
