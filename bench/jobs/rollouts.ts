// The workloads that the peers support too, in real time, under each ordering of the cloud's queue.
import { defaultDurations, type SimulatorOptions } from "../../simulator";
import { type Job, PEERS } from "../job";
import { createWorkload, NEW_IMAGE } from "../workload";
import { createDestroyStep, createSetupStep, createUpStep } from "./steps";

const CLOUDS = {
  parallel: { queue: "parallel" },
  batched: { queue: "batched" },
  serial: { queue: "serial" },
  limited: { queue: "parallel", rateLimit: true },
} satisfies Record<string, SimulatorOptions>;
type CloudName = keyof typeof CLOUDS;

export interface RolloutJob extends Job {
  cloud: CloudName;
  replicas: number;
}

/** The longest chains of requests. A batched queue and a rate limit can only add to those of a parallel one. */
function getLowerBounds(replicas: number, cloud: CloudName): Record<"create" | "image" | "resize" | "destroy", number> {
  const { createImageVolume, attach, reboot, resize, other, delete: remove } = defaultDurations;
  // Stop, detach, attach, set the boot device, start.
  const swap = other + attach + attach + other + reboot;
  const times = cloud === "serial" ? replicas : 1;
  const image = times * (createImageVolume + remove) + replicas * swap;
  return {
    create: times * (createImageVolume + attach),
    image,
    // One request sets the size and the boot device.
    resize: image + replicas * (resize - other),
    destroy: times * 2 * remove,
  };
}

function createRolloutJobs(cloud: CloudName): RolloutJob[] {
  const common = { cloud, mode: "realTime", peers: PEERS, simulator: CLOUDS[cloud] } as const;
  const [pair, ten] = [createWorkload(2), createWorkload(10)];
  const [ofPair, ofTen] = [getLowerBounds(2, cloud), getLowerBounds(10, cloud)];
  return [
    {
      ...common,
      name: `image-10-${cloud}`,
      replicas: 10,
      isPublished: cloud === "parallel",
      steps: [
        createSetupStep(ten),
        createUpStep("new image", { ...ten, ...NEW_IMAGE }, ofTen.image),
        createDestroyStep(ofTen.destroy),
      ],
    },
    {
      ...common,
      name: `pair-${cloud}`,
      replicas: 2,
      isPublished: cloud !== "limited",
      steps: [
        createUpStep("create", pair, ofPair.create),
        createUpStep("new image", { ...pair, ...NEW_IMAGE }, ofPair.image),
        ...(cloud === "parallel" ? [createUpStep("new image, less RAM", { ...pair, ram: 2048 }, ofPair.resize)] : []),
        createDestroyStep(ofPair.destroy),
      ],
    },
    {
      ...common,
      name: `create-10-${cloud}`,
      replicas: 10,
      isPublished: cloud === "parallel",
      steps: [createUpStep("create", ten, ofTen.create)],
    },
  ];
}

function createHundredReplicaJob(cloud: CloudName): RolloutJob {
  const { create, destroy } = getLowerBounds(100, cloud);
  const steps = [createUpStep("create", createWorkload(100), create), createDestroyStep(destroy)];
  return {
    name: `create-100-${cloud}`,
    cloud,
    replicas: 100,
    mode: "realTime",
    isPublished: true,
    peers: ["OpenTofu"],
    simulator: CLOUDS[cloud],
    steps: steps.map((step) => ({ ...step, startupSeconds: 25 })),
  };
}

/** The slowest of the published jobs come first. */
export const rolloutJobs: RolloutJob[] = [
  ...(["parallel", "serial", "batched", "limited"] as const).flatMap(createRolloutJobs),
  createHundredReplicaJob("limited"),
  createHundredReplicaJob("parallel"),
];
