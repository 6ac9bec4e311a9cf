// What must hold after an `up` that began with a stable set, and met no fault and no out-of-band edit.
import { isDeepStrictEqual } from "node:util";
import { expect } from "chai";
import type { ServerView, VolumeView } from "../../simulator";
import {
  FAILED_LABEL,
  getReplicaIndex,
  getShortName,
  hasCheckpoint,
  isBootVolume,
  type TestEnvironment,
} from "./environment";
import { getMaxSurge, getRestoredIndex, type ProgramParameters, shouldRun } from "./parameters";
import type { Run } from "./run";
import type { RunRecord } from "./run-record";

export interface RunOutcome {
  environment: TestEnvironment;
  record: RunRecord;
  serversBefore: ServerView[];
  volumesBefore: VolumeView[];
  /** The earlier `up` commands, from old to new. */
  earlierRuns: Run[];
}

/** The replicas that the run keeps running, and that served before it with no update unfinished. */
function listSteadyReplicas({ environment, record, serversBefore }: RunOutcome) {
  const { run, initiallyServingIds } = record;
  return run.indexes.flatMap((index) => {
    const servers = serversBefore.filter((server) => getReplicaIndex(server) === index);
    const before = servers.find((server) => initiallyServingIds.has(server.id) && environment.hasBeenReady(server));
    const after = environment
      .getServers()
      .find((server) => getReplicaIndex(server) === index && environment.isServing(server));
    if (!before || !after || servers.some(hasCheckpoint) || !shouldRun(run.parameters, index)) return [];
    return { index, before, after, hasSwapped: before.runningVolumeId !== after.runningVolumeId };
  });
}

function listNewBootVolumes({ environment, volumesBefore }: RunOutcome): VolumeView[] {
  return environment
    .getVolumes()
    .filter((volume) => isBootVolume(volume) && !volumesBefore.some(({ id }) => id === volume.id));
}

export function expectAnnouncedReboots({ record: { run, downCounts } }: RunOutcome): void {
  // Ids that only Rollout's state has can make work unnecessary that Plan has reported.
  const wasCorrected = run.log.some((line) => line.includes("Corrected with the state"));
  for (const index of run.indexes) {
    const steps = run.engine.report?.steps.filter(({ replica, held }) => replica === `db-${index}` && !held) ?? [];
    if (steps.some(({ reboots }) => reboots === "may")) continue;
    const announcedCount = steps.reduce((sum, { reboots }) => sum + Number(reboots), 0);
    if (wasCorrected && !downCounts.has(index)) continue;
    expect(downCounts.get(index) ?? 0).to.equal(announcedCount, `Preview: reboots of db-${index}`);
  }
}

function expectRolledBack(outcome: RunOutcome): void {
  const { environment, record, serversBefore } = outcome;
  const { parameters, indexes } = record.run;
  const getServingIndexes = (servers: ServerView[]) =>
    servers.filter((server) => environment.isServing(server)).map(getReplicaIndex);
  const servingIndexes = getServingIndexes(environment.getServers());
  for (const index of getServingIndexes(serversBefore))
    if (indexes.includes(index) && shouldRun(parameters, index) && !servingIndexes.includes(index))
      expect.fail(`Failure: db-${index} served before the run, and does not after it`);

  const replicas = listSteadyReplicas(outcome);
  const volumeIds = environment.getVolumes().map(({ id }) => id);
  // A rollback obeys the budget, like an update.
  const mayRollBack = parameters.autoRollback && replicas.length === indexes.length;
  for (const { index, before, hasSwapped } of replicas) {
    expect(volumeIds).to.include(before.runningVolumeId, `Rollback: a failed run deleted db-${index}'s boot volume`);
    if (mayRollBack && hasSwapped) expect.fail(`Automatic rollback: db-${index} is still updated`);
  }
}

function expectAnalyzed(outcome: RunOutcome): void {
  const { environment, record } = outcome;
  const { parameters, error } = record.run;
  const newVolumeIds = listNewBootVolumes(outcome).map(({ id }) => id);
  const isUpdated = listSteadyReplicas(outcome).some(({ after }) =>
    newVolumeIds.includes(String(after.runningVolumeId)),
  );
  if (!error && isUpdated && !environment.areMetricsPassing())
    expect.fail("Analysis: the run succeeded, and the metrics do not pass");
  const bootedIds = newVolumeIds.filter((id) => environment.bootedVolumeIds.has(id));
  const batchSize = parameters.maxUnavailable + getMaxSurge(parameters, environment.context.readiness);
  const isSteady = listSteadyReplicas(outcome).length === record.run.indexes.length;
  if (isSteady && ["errors", "noMetrics"].includes(parameters.userData))
    expect(bootedIds.length).to.be.at.most(batchSize, "Analysis: replicas that got a failing update");
}

function expectRevisionHistory(outcome: RunOutcome): void {
  const { environment, record, volumesBefore, earlierRuns } = outcome;
  const { parameters } = record.run;
  const volumes = environment.getVolumes();
  const sameRun = earlierRuns.findLast((run) => !run.error && isDeepStrictEqual(run.parameters, parameters));
  for (const { index, before, after } of listSteadyReplicas(outcome).filter(({ hasSwapped }) => hasSwapped)) {
    // A volume whose update has failed is no revision, even if an operator has booted it again.
    const hasFailed = before.volumes.some(({ id, labels }) => id === before.runningVolumeId && FAILED_LABEL in labels);
    if (!hasFailed && !volumes.some(({ id, serverId }) => id === before.runningVolumeId && !serverId))
      expect.fail(`Revision history: db-${index}'s previous boot volume is not retained`);
    const retained = volumesBefore.find(
      (volume) => getReplicaIndex(volume) === index && sameRun?.finalBootVolumeIds.includes(volume.id),
    );
    if (retained && retained.id !== before.runningVolumeId && parameters.timing === "now" && !parameters.canary)
      expect(after.runningVolumeId).to.equal(retained.id, `Revision history: db-${index}'s volume after a revert`);
  }
}

/** The window is to hold only the reboots. */
function expectVolumesCreatedAhead(outcome: RunOutcome): void {
  const { parameters } = outcome.record.run;
  const previous = outcome.earlierRuns.at(-1);
  const deferred: ProgramParameters = { ...parameters, timing: "closedWindow" };
  if (!previous || previous.error || previous.isDisturbed || !isDeepStrictEqual(previous.parameters, deferred)) return;
  // A boot volume that names a PCI slot cannot exist before the NIC or the server that has it.
  if (parameters.pciSlots) return;
  const steadyIndexes = listSteadyReplicas(outcome).map(({ index }) => index);
  const created = listNewBootVolumes(outcome).find((volume) => steadyIndexes.includes(getReplicaIndex(volume)));
  if (created) expect.fail(`Timing: ${created.name} was not created ahead of the window`);
}

function expectDataVolumesUnchanged(outcome: RunOutcome): void {
  for (const { index, before, after } of listSteadyReplicas(outcome)) {
    const isReplaced = (volume: VolumeView) =>
      after.volumes.some((other) => getShortName(other) === getShortName(volume) && other.id !== volume.id);
    const replaced = before.volumes.find((volume) => !isBootVolume(volume) && isReplaced(volume));
    if (replaced && index !== getRestoredIndex(outcome.record.run.parameters))
      expect.fail(`Data: ${replaced.name} was replaced without restoreFrom`);
  }
}

export function expectRunOutcome(outcome: RunOutcome, hasFlags: boolean): void {
  const { parameters, error } = outcome.record.run;
  expectDataVolumesUnchanged(outcome);
  if (parameters.analysis) expectAnalyzed(outcome);
  if (error) expectRolledBack(outcome);
  if (error || hasFlags) return;
  if (parameters.historyLimit) expectRevisionHistory(outcome);
  expectVolumesCreatedAhead(outcome);
}
