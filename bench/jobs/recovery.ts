// Backup and rollback: on two replicas in real time, and on 50 against an instant cloud.
import type { ServerSetArgs } from "../../index";
import type { Job, Step, Workload } from "../job";
import { createWorkload, type Extras, NEW_IMAGE, withExtras } from "../workload";
import { createSetupStep, createUpStep } from "./steps";

const PORT = 8080;
const DATA_VOLUME = { name: "data", size: 100, type: "HDD" } as const;
export const SNAPSHOT_VOLUME = { ...DATA_VOLUME, snapshotPolicy: { beforeUpdate: true, retainCount: 2 } };

type UpdatePolicy = NonNullable<ServerSetArgs["updatePolicy"]>;

function buildWindowPolicy(isOpen: boolean): UpdatePolicy {
  const start = new Date(Date.now() + 12 * 3_600_000).toISOString().slice(11, 16);
  return { maintenanceWindows: [{ start, durationMinutes: isOpen ? 1440 : 1 }] };
}

/** Replica 0 is ACTIVE, so it fails after all others have been updated. */
const breakLastReplica: Step = {
  async act(_, { sim }): Promise<void> {
    sim.guests.healthy = ({ imageId, name }) => imageId !== NEW_IMAGE.image || !name.startsWith("web-0-");
  },
};

/** By job name. */
function buildSteps(replicas: number, maxUnavailable: number): Record<string, Step[]> {
  const [before, after] = [createWorkload(replicas), { ...createWorkload(replicas), ...NEW_IMAGE }];
  const buildArgs = (policy: UpdatePolicy, args?: Partial<ServerSetArgs>): Partial<ServerSetArgs> => ({
    ...args,
    updatePolicy: { minReadySeconds: 0, maxUnavailable, ...policy },
  });
  const createSteps = (title: string, workload: Workload, extras: Extras, setupExtras: Extras = extras): Step[] => [
    createSetupStep(withExtras(before, setupExtras)),
    createUpStep(title, withExtras(workload, extras)),
  ];
  const history = buildArgs({ revisionHistoryLimit: 1 });
  const restore: Extras = async ({ sim }) => {
    const restoreFrom = sim.addSnapshot({ name: "nightly", size: DATA_VOLUME.size });
    return buildArgs(
      {},
      { dataVolumes: [DATA_VOLUME], replicaOverrides: { 1: { dataVolumes: { data: { restoreFrom } } } } },
    );
  };
  const autoRollback = buildArgs(
    { autoRollback: true },
    { healthCheck: { nic: "back", tcp: { port: PORT }, intervalSeconds: 1 }, timeouts: { readySeconds: 10 } },
  );
  return {
    "auto-rollback": [
      createSetupStep(withExtras(before, autoRollback)),
      breakLastReplica,
      createUpStep("new image that the last replica fails in 10 s, with `autoRollback`", {
        ...withExtras(after, autoRollback),
        failure: /rolled back/,
      }),
    ],
    snapshots: createSteps("new image after snapshots", after, buildArgs({}, { dataVolumes: [SNAPSHOT_VOLUME] })),
    revert: [
      createSetupStep(withExtras(before, history)),
      createSetupStep(withExtras(after, history)),
      createUpStep("revert an image, with `revisionHistoryLimit`", withExtras(before, history)),
    ],
    deferred: [
      createSetupStep(before),
      createSetupStep(withExtras(after, buildArgs(buildWindowPolicy(false)))),
      createUpStep(
        "deferred new image in its window, with `revisionHistoryLimit`",
        withExtras(after, buildArgs({ ...buildWindowPolicy(true), revisionHistoryLimit: 1 })),
      ),
    ],
    restore: createSteps("restore a data volume", before, restore, { dataVolumes: [DATA_VOLUME] }),
    restart: createSteps("`restart`", before, buildArgs({}, { restart: "1" }), {}),
  };
}

function createRecoveryJobs(prefix: string, mode: Job["mode"], stepsByName: Record<string, Step[]>): Job[] {
  return Object.entries(stepsByName).map(([name, steps]) => ({
    name: `${prefix}-${name}`,
    mode,
    isPublished: mode === "realTime",
    simulator: { guests: { ports: [PORT] } },
    steps,
  }));
}

export const recoveryJobs: Job[] = [
  ...createRecoveryJobs("recovery-2", "realTime", buildSteps(2, 1)),
  ...createRecoveryJobs("recovery-50", "instant", buildSteps(50, 5)),
];
