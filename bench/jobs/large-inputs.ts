// Large inputs against an instant cloud, where all the time is spent in the provider or the engine.
import type { Job, Step, Workload } from "../job";
import { createWorkload, type Extras, generateList, getBootVolume, NEW_IMAGE, withExtras } from "../workload";
import { toStandaloneWorkload } from "./standalone";
import { createDestroyStep, createIdleSteps, createUpStep } from "./steps";

function createLargeInputJob(
  name: string,
  replicas: number,
  enlarge: (workload: Workload) => Workload,
  ...first: Step[]
): Job {
  const workload = enlarge(createWorkload(replicas));
  const image = createUpStep("new image", enlarge({ ...createWorkload(replicas), ...NEW_IMAGE }));
  return {
    name,
    mode: "instant",
    steps: [...first, createUpStep("create", workload), ...createIdleSteps(workload), image, createDestroyStep()],
  };
}

const longUserData: Extras = async (_, { image }) => {
  const files = generateList(
    200,
    (i) => `  - path: /etc/app/${i}.conf\n    content: "setting ${i} = ${"v".repeat(30)}"\n`,
  );
  return { bootVolume: getBootVolume(image, `#cloud-config\nwrite_files:\n${files.join("")}`) };
};

const manyRules: Extras = {
  nics: generateList(8, (nic) => ({
    name: `net${nic}`,
    lan: 2,
    firewallRules: generateList(50, (i) => ({
      name: `rule${i}`,
      protocol: "TCP" as const,
      portRangeStart: 1000 + i,
      portRangeEnd: 1000 + i,
    })),
  })),
};

const unmanagedServers: Step = {
  async act(_, { sim, datacenterId }): Promise<void> {
    const servers = `/datacenters/${datacenterId}/servers`;
    for (let i = 0; i < 2000; i++) {
      const { id } = sim.byHand("POST", servers, {
        properties: { name: `other-${i}`, cores: 1, ram: 1024 },
        entities: {
          nics: { items: [{ properties: { lan: 2 } }] },
          volumes: { items: [{ properties: { size: 10, type: "HDD", licenceType: "LINUX" } }] },
        },
      });
      sim.byHand("POST", `${servers}/${id}/labels`, { properties: { key: "team", value: "other" } });
    }
  },
};

export const identityConfigMap: Extras = async () => {
  const { startCluster }: typeof import("../../tests/support/kubernetes") = require("../../tests/support/kubernetes");
  const cluster = await startCluster();
  await cluster.setConfigMap("default", "config-lease", { identity: "web-1" });
  return { identityConfigMap: {}, kubernetes: { kubeconfig: cluster.kubeconfig } };
};

export const largeInputJobs: Job[] = [
  createLargeInputJob("wide-plain", 10, (workload) => workload),
  createLargeInputJob("wide-user-data", 10, (workload) => withExtras(workload, longUserData)),
  createLargeInputJob("wide-rules", 10, (workload) => withExtras(workload, manyRules)),
  createLargeInputJob("wide-unmanaged", 10, (workload) => withExtras(workload, {}), unmanagedServers),
  createLargeInputJob("wide-identity", 10, (workload) => withExtras(workload, identityConfigMap)),
  createLargeInputJob("wide-standalone", 10, toStandaloneWorkload),
  createLargeInputJob("wide-sets", 2, (workload) =>
    withExtras(
      workload,
      {},
      generateList(20, (i) => `app${i}`),
    ),
  ),
];

/** These take long, since the engine rewrites the whole state at each step, so each step runs once. */
export const sizeJobs: Job[] = [100, 1000].map((count) => {
  const inTenths: Extras = { updatePolicy: { minReadySeconds: 0, maxUnavailable: "10%" } };
  const { steps, ...job } = createLargeInputJob(`size-${count}-replicas`, count, (workload) =>
    withExtras(workload, inTenths),
  );
  return {
    ...job,
    steps: steps.map((step) => ({ ...step, repeats: false })),
  };
});
