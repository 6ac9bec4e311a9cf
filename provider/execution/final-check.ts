// A guest can pass its check and fail later, so every updated replica is checked again before anything is deleted.

import { awaitAll } from "../errors";
import { getReplica } from "../model/snapshot";
import { getHealth } from "../planning/phase";
import { requiresSwitchover } from "../planning/workload-policy";
import { type CompletedUpdate, isRevertible } from "./job-queues";
import type { ReplicaJobs, RollbackResult } from "./replica-jobs";
import type { SetWriter } from "./set-writer";

/** Rolls back the replicas that fail, ACTIVE last. Returns a message for each index that is not updated and ready. */
export async function runFinalCheck(
  writer: SetWriter,
  jobs: ReplicaJobs,
  updates: readonly CompletedUpdate[],
): Promise<Map<number, string>> {
  const { observer } = writer;
  const messages = new Map<number, string>();
  if (updates.length === 0) return messages;
  await awaitAll(updates.map(({ server }) => observer.cache.refreshServer(server.id)));
  await observer.probeReplicas(updates.map(({ server }) => server.index));
  const isActive = ({ server }: CompletedUpdate): number => Number(server.index === writer.snapshot.role.activeIndex);

  let mayRollBack = true;
  for (const completed of updates.toSorted((a, b) => isActive(a) - isActive(b))) {
    const { update, checkpoint, server } = completed;
    const { snapshot } = writer;
    const { index } = server;
    const observed = getReplica(snapshot, index);
    if (observed.server?.id !== server.id || observed.server.bootVolumeId !== server.bootVolumeId) {
      messages.set(
        index,
        `${writer.getName(index)} is not updated: its server or boot volume was changed out of band after its update.`,
      );
    } else if (update.diff.desired.running && getHealth(snapshot, index) !== "ready") {
      // A rollback that does not help suggests that this machine cannot reach the guests, so the others are left running.

      const allowsRole = (activeIndex: number | undefined): boolean =>
        activeIndex !== undefined && (activeIndex !== index || !requiresSwitchover(snapshot.config.spec));
      const isCertainlyDown = getHealth(snapshot, index) !== "failing";
      const result: RollbackResult | undefined =
        mayRollBack && isRevertible(snapshot, completed)
          ? await jobs.rollBack(
              { update, checkpoint, wasNotReady: true, stage: "committed" },
              isCertainlyDown ? {} : { allowsRole },
            )
          : undefined;
      mayRollBack &&= result?.outcome !== "failed";
      writer.recorder.recordJobEnd(
        index,
        result?.outcome === "rolledBack" ? "rolledBack" : result ? "rollbackFailed" : "failed",
      );
      messages.set(
        index,
        `${writer.getName(index)} failed after its update: ${snapshot.health.get(index)?.message}. ${result?.message ?? ""}`.trim(),
      );
    }
  }
  return messages;
}
