// Adds the snapshots that a run prunes to its plan.
import type { Loss, PlanReport } from "../../spec/reports";
import type { SetObserver } from "../observation/observer";
import { findPrunableSnapshots } from "../observation/volume-snapshots";
import type { SetPlan } from "../planning/set-plan";
import { listVolumesToSnapshot, selectExpiredSnapshots } from "../planning/volume-snapshots";
import { buildStep } from "../report/plan";

export async function addSnapshotPruning(
  report: PlanReport,
  observer: SetObserver,
  plan: SetPlan,
): Promise<PlanReport> {
  const { config } = observer.snapshot;
  const prunable = await findPrunableSnapshots(observer, (own) =>
    plan.replicas.flatMap(({ index, diff, deferral, isExcluded }) => {
      const upcomingNames = deferral ? [] : listVolumesToSnapshot(diff);
      return isExcluded ? [] : selectExpiredSnapshots(config, index, own, { upcomingNames, countsBusy: true });
    }),
  );
  const changes = prunable.map(({ name }) => `delete the snapshot ${name}`);
  if (changes.length === 0) return report;
  const losses = prunable.map(({ name }): Loss => ({ kind: "snapshot", resource: name }));
  return {
    ...report,
    steps: [...report.steps, buildStep(config.persisted.name, "REFRESH", changes, undefined, losses)],
  };
}
