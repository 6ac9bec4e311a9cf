// The resources that work without a set, in real time.
import { BootVolume, KubernetesCluster, Nic, Server } from "../../index";
import type { Job, Workload } from "../job";
import { BACK, createWorkload, FRONT, getBootVolume, NEW_IMAGE } from "../workload";
import { createDestroyStep, createUpStep } from "./steps";

/** The plain workload, as a Server, two Nics and a BootVolume for each replica. */
export function toStandaloneWorkload(workload: Workload): Workload {
  const declare = (datacenterId: string): void => {
    for (let i = 0; i < workload.replicas; i++) {
      const { id: serverId } = new Server(`web-${i}`, { datacenterId, cores: 2, ram: workload.ram });
      for (const { name, ...nic } of [FRONT, BACK]) new Nic(`web-${i}-${name}`, { datacenterId, serverId, ...nic });
      new BootVolume(`web-${i}-boot`, { datacenterId, serverId, ...getBootVolume(workload.image) });
    }
  };
  return { ...workload, program: (environment) => () => declare(environment.datacenterId) };
}

function createClusterWorkload(nodeCount: number): Workload {
  const declare = (datacenterId: string): void => {
    const pool = { name: "workers", datacenterId, nodeCount, coresCount: 2, ramSize: 4096, storageSize: 100 };
    new KubernetesCluster("apps", { nodePools: [pool] });
  };
  return { ...createWorkload(0), program: (environment) => () => declare(environment.datacenterId) };
}

const one = createWorkload(1);

export const standaloneJobs: Job[] = [
  {
    name: "standalone-server",
    mode: "realTime",
    isPublished: true,
    steps: [
      createUpStep("create a Server, two Nics and a BootVolume", toStandaloneWorkload(one)),
      createUpStep("new image on that BootVolume", toStandaloneWorkload({ ...one, ...NEW_IMAGE })),
      createUpStep("less RAM on that Server", toStandaloneWorkload({ ...one, ...NEW_IMAGE, ram: 2048 })),
      { ...createDestroyStep(), title: "destroy those" },
    ],
  },
  {
    name: "standalone-cluster",
    mode: "realTime",
    steps: [
      createUpStep("create a KubernetesCluster with a node pool", createClusterWorkload(2)),
      createUpStep("add a node", createClusterWorkload(3)),
      { ...createDestroyStep(), title: "destroy the cluster" },
    ],
  },
];
