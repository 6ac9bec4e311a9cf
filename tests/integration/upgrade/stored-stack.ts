// Restores what tools/record-state.ts recorded into a new simulator and a new stack.
import { readFileSync } from "node:fs";
import { mock } from "node:test";
import type { Simulator } from "../../../simulator";
import { Random } from "../../../simulator/runtime/random";
import { getRecordingPath, SCENARIOS, type ScenarioName } from "../../fixtures/state/scenarios";
import { createFixture } from "../../support/fixture";
import { startCluster } from "../../support/kubernetes";
import { createUnmanagedServer } from "../../support/unmanaged";

const FIRST_SLOT = 5;
const BLANK_VOLUME = { size: 1, type: "HDD", licenceType: "OTHER" };
const VOLUME_FIELDS =
  "name size type availabilityZone image imagePassword sshKeys userData cpuHotPlug ramHotPlug nicHotPlug nicHotUnplug discVirtioHotPlug discVirtioHotUnplug";
const NIC_FIELDS = "name lan mac dhcp firewallActive firewallType";
const RULE_FIELDS = "name protocol type sourceIp portRangeStart portRangeEnd";
const NODE_POOL_FIELDS =
  "name k8sVersion datacenterId nodeCount coresCount ramSize availabilityZone storageType storageSize labels";

function pickFields(resource: any, fields: string): object {
  return Object.fromEntries(fields.split(" ").map((field) => [field, resource[field] ?? undefined]));
}

/** Labels and hashes hold ids in encoded form, so each resource has to get its recorded id. */
function runWithNextId<T>(id: string, create: () => T): T {
  const stub = mock.method(Random.prototype, "nextUuid", () => id, { times: 1 });
  try {
    return create();
  } finally {
    stub.mock.restore();
  }
}

function createResource(sim: Simulator, path: string, id: string, properties: object): void {
  runWithNextId(id, () => sim.byHand("POST", path, { properties }));
}

/** From format 2 on, a LAN's creation time is part of its identity. */
function restoreLan(sim: Simulator, lan: any): void {
  const createdAtMs = lan.createdDate ? Date.parse(lan.createdDate) : Date.now();
  const stub = mock.method(Date, "now", () => createdAtMs);
  try {
    sim.byHand("POST", `/datacenters/${lan.datacenterId}/lans`, { properties: pickFields(lan, "name public") });
  } finally {
    stub.mock.restore();
  }
}

/** The simulator allocates reserved addresses in order, so one that was released is reserved and released again. */
function restoreIpBlocks(sim: Simulator, ipBlocks: any[]): void {
  const sortedBlocks = ipBlocks.toSorted((a, b) => a.ips[0].localeCompare(b.ips[0], "en", { numeric: true }));
  for (const { id, name, location, ips } of sortedBlocks) {
    for (;;) {
      createResource(sim, "/ipblocks", id, { name, location, size: 1 });
      if (sim.ipBlocks().at(-1)?.ips[0] === ips[0]) break;
      sim.byHand("DELETE", `/ipblocks/${id}`);
    }
  }
}

function restoreServer(sim: Simulator, server: any, volumes: any[], floatingIps: string[]): void {
  const datacenterPath = `/datacenters/${server.datacenterId}`;
  createResource(sim, `${datacenterPath}/servers`, server.id, server.properties);
  const devices = [...server.nics, ...volumes.filter(({ serverId }) => serverId === server.id)];
  // PCI slots are allocated in order too, so a temporary volume fills each unused slot.
  const temporaryVolumeIds: string[] = [];
  for (let slot = FIRST_SLOT; slot <= Math.max(...devices.map(({ pciSlot }) => pciSlot)); slot++) {
    const device = devices.find(({ pciSlot }) => pciSlot === slot);
    if (!device) {
      temporaryVolumeIds.push(sim.byHand("POST", `${server.path}/volumes`, { properties: BLANK_VOLUME }).id);
    } else if (device.mac) {
      const ips = device.ips.filter((ip: string) => !floatingIps.includes(ip));
      createResource(sim, `${server.path}/nics`, device.id, { ...pickFields(device, NIC_FIELDS), ips });
      for (const rule of device.rules)
        createResource(sim, `${device.path}/firewallrules`, rule.id, pickFields(rule, RULE_FIELDS));
    } else {
      sim.byHand("POST", `${server.path}/volumes`, { id: device.id });
    }
  }
  for (const id of temporaryVolumeIds) sim.byHand("DELETE", `${datacenterPath}/volumes/${id}`);
  sim.byHand("PUT", `${server.path}/securitygroups`, { ids: server.securityGroupIds });
  sim.byHand("PATCH", server.path, { bootVolume: { id: server.bootVolumeId } });
  if (server.vmState === "SHUTOFF") sim.byHand("POST", `${server.path}/stop`);
}

function restoreCloud(sim: Simulator, args: any, cloud: any): void {
  const datacenterPath = `/datacenters/${args.datacenterId}`;
  runWithNextId(args.datacenterId, () => sim.createDatacenter({ lans: [] }));
  for (const lan of cloud.lans) restoreLan(sim, lan);
  for (const id of args.server.securityGroupIds ?? [])
    createResource(sim, `${datacenterPath}/securitygroups`, id, { name: "admins" });
  for (const { id, name, targets } of cloud.targetGroups)
    createResource(sim, "/targetgroups", id, { name, algorithm: "RANDOM", protocol: "HTTP", targets });
  restoreIpBlocks(sim, cloud.ipBlocks);
  for (const volume of cloud.volumes) {
    const fields = volume.image ? VOLUME_FIELDS : `${VOLUME_FIELDS} licenceType`;
    createResource(sim, `${datacenterPath}/volumes`, volume.id, pickFields(volume, fields));
  }

  const failovers = cloud.lans.flatMap(({ ipFailover }) => ipFailover);
  const floatingIps = failovers.map(({ ip }) => ip);
  for (const server of cloud.servers) restoreServer(sim, server, cloud.volumes, floatingIps);
  const nics = cloud.servers.flatMap((server) => server.nics);
  const setAddresses = ({ path, ips }: any) => sim.byHand("PATCH", path, { ips });
  for (const { nicUuid } of failovers) setAddresses(nics.find(({ id }) => id === nicUuid));
  for (const { path, ipFailover } of cloud.lans) sim.byHand("PATCH", path, { ipFailover });
  for (const nic of nics) setAddresses(nic);

  const datacenter = { path: datacenterPath, labels: cloud.datacenterLabels ?? {} };
  for (const { path, labels } of [datacenter, ...cloud.servers, ...cloud.volumes]) {
    for (const [key, value] of Object.entries(labels))
      sim.byHand("POST", `${path}/labels`, { properties: { key, value } });
  }
  for (const cluster of cloud.clusters ?? []) {
    createResource(sim, "/k8s", cluster.id, pickFields(cluster.properties, "name k8sVersion"));
    for (const { id, properties } of cluster.nodePools)
      createResource(sim, `/k8s/${cluster.id}/nodepools`, id, pickFields(properties, NODE_POOL_FIELDS));
  }
}

export type StoredStack = Awaited<ReturnType<typeof restoreStack>>;

/** Only the address prefix differs from the recording. The suite needs `afterEach(closeFixtures)`. */
export async function restoreStack(format: number, name: ScenarioName) {
  // The recorder's seed would generate the recorded ids a second time.
  const fixture = await createFixture({ seed: 2 });
  const { sim, stack } = fixture;
  const text = readFileSync(getRecordingPath(format, name), "utf8");
  const { args, cloud, state, configMap } = JSON.parse(
    text.replaceAll(`"${JSON.parse(text).cloud.addressPrefix}.`, `"${sim.addressPrefix}.`),
  );
  // Uses up as many leases as there are targets, so that no new NIC gets the address of a stale target.
  for (const _target of cloud.targetGroups.flatMap(({ targets }) => targets))
    createUnmanagedServer(fixture, { lan: 2 });
  sim.deleteDatacenter(fixture.datacenterId);
  Object.assign(fixture, { datacenterId: args.datacenterId });
  restoreCloud(sim, args, cloud);
  if (configMap) {
    const cluster = await startCluster();
    await cluster.apply(
      JSON.stringify({ apiVersion: "v1", kind: "Namespace", metadata: { name: configMap.namespace } }),
    );
    await cluster.setConfigMap(configMap.namespace, configMap.name, configMap.data);
    stack.env.KUBECONFIG = cluster.kubeconfigFile;
  }
  await stack.importState(state);
  sim.clearRecord();
  return { fixture, format, args, state, configMap, program: SCENARIOS[name].createProgram(args) };
}
