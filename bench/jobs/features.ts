// Each feature of the component on four replicas, in real time, in a parallel queue.
import type { ServerSetArgs } from "../../index";
import type { BenchEnvironment, Job, Step, Workload } from "../job";
import { BACK, createWorkload, type Extras, FRONT, NEW_IMAGE, RULES, withExtras } from "../workload";
import { createDestroyStep, createSetupStep, createUpStep } from "./steps";

const PORT = 8080;
const four = createWorkload(4);
const withNewImage = { ...four, ...NEW_IMAGE };

const PUBLISHED_NAMES = ["live", "scale", "surge"];

function createFeatureJob(name: string, ...steps: Step[]): Job {
  const isPublished = PUBLISHED_NAMES.includes(name);
  return { name: `feature-${name}`, mode: "realTime", isPublished, steps, simulator: { guests: { ports: [PORT] } } };
}

function buildPolicyArgs(updatePolicy: ServerSetArgs["updatePolicy"]): Extras {
  return { updatePolicy: { minReadySeconds: 0, ...updatePolicy } };
}

function withDataVolumes(size: number, workload: Workload = four): Workload {
  return withExtras(workload, { dataVolumes: [{ name: "data", size, type: "HDD" }] });
}

const probed = { healthCheck: { nic: "back", tcp: { port: PORT } } };
const thirdRule = { ...FRONT, firewallRules: [...RULES, { name: "ping", protocol: "ICMP" as const }] };
const ownNetwork: Extras = {
  lans: [{ name: "edge", public: true }],
  nics: [{ ...FRONT, lan: "edge", floatingIp: "AUTO", reservePublicIp: true }, BACK],
};

const targetGroups = new WeakMap<BenchEnvironment, string>();
const balanced: Extras = async (environment) => {
  const properties = { name: "web", algorithm: "ROUND_ROBIN", protocol: "HTTP" };
  const targetGroupId =
    targetGroups.get(environment) ?? environment.sim.byHand("POST", "/targetgroups", { properties }).id;
  targetGroups.set(environment, targetGroupId);
  return { ...probed, namedPorts: { http: PORT }, loadBalancers: [{ targetGroupId, port: "http", nic: "back" }] };
};

const breakNewImage: Step = {
  async act(_, { sim }): Promise<void> {
    sim.guests.healthy = ({ imageId }) => imageId !== withNewImage.image;
  },
};

const breakOneGuest: Step = {
  act: async (_, { sim }) => sim.guests.setHealthy(String(sim.servers().at(-1)?.id), false),
};

export const featureJobs: Job[] = [
  createFeatureJob(
    "live",
    createSetupStep(four),
    createUpStep("more RAM", { ...four, ram: 8192 }),
    createUpStep("another firewall rule", withExtras({ ...four, ram: 8192 }, { nics: [thirdRule, BACK] })),
    createUpStep(
      "another NIC",
      withExtras({ ...four, ram: 8192 }, { nics: [thirdRule, BACK, { name: "sync", lan: 2 }] }),
    ),
  ),
  createFeatureJob(
    "scale",
    createSetupStep(four),
    createUpStep("scale out to 8", createWorkload(8)),
    createUpStep("scale in to 4", four),
    createUpStep("stop", withExtras(four, { state: "stopped" })),
    createUpStep("start", four),
  ),
  createFeatureJob(
    "volumes",
    createUpStep("create with data volumes", withDataVolumes(100)),
    createUpStep("grow the data volumes", withDataVolumes(200)),
    createUpStep("new image with data volumes", withDataVolumes(200, withNewImage)),
  ),
  createFeatureJob(
    "rebuild",
    createSetupStep(four),
    createUpStep("new image on new servers", withExtras(withNewImage, { updateStrategy: "createAllBeforeDestroy" })),
  ),
  createFeatureJob(
    "surge",
    createSetupStep(four),
    createUpStep("new image by surge", withExtras(withNewImage, buildPolicyArgs({ maxSurge: 2, maxUnavailable: 0 }))),
  ),
  createFeatureJob(
    "canary",
    createSetupStep(four),
    createUpStep("new image on a canary", withExtras(four, { canary: { replicas: 1, bootVolume: NEW_IMAGE } })),
    createUpStep(
      "new image on the rest, two at a time",
      withExtras(withNewImage, buildPolicyArgs({ maxUnavailable: 2 })),
    ),
  ),
  createFeatureJob(
    "network",
    createUpStep("create with a LAN, reserved and floating IPs", withExtras(four, ownNetwork)),
    {
      ...createDestroyStep(),
      title: "destroy those",
    },
  ),
  createFeatureJob(
    "balancer",
    createSetupStep(withExtras(four, balanced)),
    createUpStep("new image behind a load balancer", withExtras(withNewImage, balanced)),
  ),
  createFeatureJob(
    "repair",
    createSetupStep(withExtras(four, probed)),
    breakOneGuest,
    createUpStep("heal a replica", withExtras(four, { ...probed, autoHealing: { initialDelaySeconds: 0 } })),
    breakNewImage,
    createUpStep("roll back an image that is not ready in 10 s", {
      ...withExtras(withNewImage, { ...probed, timeouts: { readySeconds: 10 } }),
      failure: /rolled back/,
    }),
  ),
  createFeatureJob(
    "adopt",
    createSetupStep(withExtras(four, { keepOnDelete: true })),
    { act: (driver) => driver.destroy() },
    createUpStep("adopt a retained set", withExtras(four, { adopt: true })),
  ),
];
