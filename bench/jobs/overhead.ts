// Commands against an instant cloud, compared with the engine's own cost.
import * as pulumi from "@pulumi/pulumi";
import type { Job, Step, Workload } from "../job";
import { createWorkload, generateList, withExtras } from "../workload";
import { identityConfigMap } from "./large-inputs";
import { createPreviewStep, createSetupStep, createUpStep } from "./steps";

export interface OverheadJob extends Job {
  /** Describes the stack. */
  label: string;
  /** The name of the job with as many empty resources. */
  baseline: string;
}

const emptyProvider: pulumi.dynamic.ResourceProvider = { create: async () => ({ id: "empty" }) };

class Empty extends pulumi.dynamic.Resource {}

/** As many as the sets have: each itself, Plan, Rollout, and a server, a boot volume and two NICs for each replica. */
function createEmptyResources(replicas: number, setCount: number): Workload {
  const declare = (): void => {
    for (let i = 0; i < setCount * (3 + 4 * replicas); i++) new Empty(emptyProvider, `empty-${i}`, {});
  };
  return { ...createWorkload(replicas), program: () => declare };
}

function createSteps(workload: Workload): Step[] {
  return [
    createUpStep("create", workload),
    createPreviewStep(workload),
    { ...createUpStep("idle up", workload), repeats: true },
  ];
}

function createEmptyJob(name: string, replicas: number, setCount = 1, isPublished = true): Job {
  return { name, mode: "instant", isPublished, steps: createSteps(createEmptyResources(replicas, setCount)) };
}

function createSetJob(name: string, label: string, baseline: Job, workload: Workload): OverheadJob {
  const { mode, isPublished } = baseline;
  const peers = workload.program ? [] : (["OpenTofu"] as const);
  return { name, label, mode, isPublished, peers, baseline: baseline.name, steps: createSteps(workload) };
}

const empty = {
  10: createEmptyJob("rest-10-empty", 10),
  100: createEmptyJob("rest-100-empty", 100),
  300: createEmptyJob("rest-300-empty", 300, 1, false),
  sets: createEmptyJob("rest-sets-empty", 2, 20),
};
const ten = createWorkload(10);
const setNames = generateList(20, (i) => `app${i}`);

export const overheadSetJobs: OverheadJob[] = [
  createSetJob("rest-10-set", "10 replicas", empty[10], ten),
  createSetJob("rest-10-identity", "10 replicas with a ConfigMap", empty[10], withExtras(ten, identityConfigMap)),
  createSetJob("rest-100-set", "100 replicas", empty[100], createWorkload(100)),
  createSetJob("rest-300-set", "300 replicas", empty[300], createWorkload(300)),
  createSetJob("rest-sets-set", "20 sets of 2", empty.sets, withExtras(createWorkload(2), {}, setNames)),
];

const latencyJob: Job = {
  name: "latency-100",
  mode: "instant",
  peers: ["OpenTofu"],
  simulator: { latencyMs: 100 },
  steps: [createSetupStep(createWorkload(100)), createPreviewStep(createWorkload(100))],
};

/** By name, so that each job runs next to its baseline, under the same load. */
export const overheadJobs: Job[] = [...overheadSetJobs, ...Object.values(empty), latencyJob].sort((a, b) =>
  a.name.localeCompare(b.name),
);
