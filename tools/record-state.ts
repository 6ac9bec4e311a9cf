// Records each scenario of tests/fixtures/state in the current format: a stack's state with its cloud resources.
// Run it after a build: npx tsx tools/record-state.ts
// The recordings of a released format stand for users' stacks, so an existing file is never overwritten.
import { existsSync, writeFileSync } from "node:fs";
import { FORMAT_VERSION } from "../provider/state/pulumi-state";
import { type ApiResource, Simulator } from "../simulator";
import {
  GUEST_PORT,
  getRecordingPath,
  SCENARIO_NAMES,
  SCENARIOS,
  type Scenario,
} from "../tests/fixtures/state/scenarios";
import { Stack } from "./stack";

/** They hold paths of the recording machine. */
const LOCAL_FIELDS = ["sourcePosition", "stackTrace"];

function listResources(sim: Simulator, path: string): Pick<ApiResource, "id" | "properties">[] {
  const { items } = sim.byHand<{ items: ApiResource[] }>("GET", `${path}?depth=1`);
  return items.map(({ id, properties }) => ({ id, properties }));
}

function snapshotCloud(sim: Simulator, datacenterId: string): object {
  const labels = listResources(sim, `/datacenters/${datacenterId}/labels`);
  return {
    addressPrefix: sim.addressPrefix,
    datacenterLabels: Object.fromEntries(labels.map(({ properties }) => [properties.key, properties.value])),
    lans: sim.lans().map((lan) => ({
      ...lan,
      createdDate: sim.byHand<{ metadata: { createdDate: string } }>("GET", lan.path).metadata.createdDate,
    })),
    ipBlocks: sim.ipBlocks(),
    targetGroups: sim.targets(),
    volumes: sim.volumes(),
    servers: sim.servers().map((server) => ({ ...server, volumes: undefined })),
    clusters: listResources(sim, "/k8s").map((cluster) => ({
      ...cluster,
      nodePools: listResources(sim, `/k8s/${cluster.id}/nodepools`),
    })),
  };
}

async function recordScenario(scenario: Scenario, path: string): Promise<void> {
  const sim = await new Simulator({ guests: { ports: [GUEST_PORT] } }).start();
  const stack = await Stack.create({ env: sim.env });
  try {
    const datacenterId = sim.createDatacenter().id;
    const recording = await scenario.run({ sim, stack, datacenterId });
    await sim.idle();
    const content = {
      ...recording,
      cloud: snapshotCloud(sim, datacenterId),
      state: await stack.state({ showSecrets: true }),
    };
    const text = JSON.stringify(content, (key, value) => (LOCAL_FIELDS.includes(key) ? undefined : value), 1);
    writeFileSync(path, `${text}\n`);
  } finally {
    stack.dispose();
    await sim.stop();
  }
}

async function main(): Promise<void> {
  for (const name of SCENARIO_NAMES) {
    const path = getRecordingPath(FORMAT_VERSION, name);
    if (!existsSync(path)) await recordScenario(SCENARIOS[name], path);
  }
}

main();
