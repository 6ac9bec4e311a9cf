// What the cloud must contain after an `up` that converged, and after a `destroy`.
import { expect } from "chai";
import type { ServerView, VolumeView } from "../../simulator";
import {
  getOriginalName,
  getReplicaIndex,
  getShortName,
  getUserData,
  hasCheckpoint,
  isBootVolume,
  isRenamed,
  OWNERSHIP_LABEL,
  type TestEnvironment,
} from "./environment";
import {
  getDataVolumeNames,
  getIndexes,
  getRestoredIndex,
  PORT,
  type ProgramParameters,
  shouldRun,
} from "./parameters";

const getNames = (resources: { name: string }[]) => resources.map(({ name }) => name);
const getFailoverGroups = ({ simulator }: TestEnvironment) => simulator.lans().flatMap(({ ipFailover }) => ipFailover);

function getActualReplica(environment: TestEnvironment, server: ServerView) {
  const bootVolume = server.volumes.find(({ id }) => id === (server.runningVolumeId ?? server.bootVolumeId));
  const dataNic = server.nics.find((nic) => getShortName(nic) === "data");
  const floatingIps = getFailoverGroups(environment).map(({ ip }) => ip);
  const enabledTargets = environment.getTargets().filter(({ weight }) => weight > 0);

  return {
    // A rename may reboot, so a server that was renamed out of band gets its name back only when it is stopped.
    name: getOriginalName(server).replace(/\d+$/, ""),
    isServing: environment.isServing(server),
    image: bootVolume?.imageName?.replace("-", ":"),
    userData: getUserData(bootVolume),
    bootSize: bootVolume?.size,
    hotPlug: bootVolume?.nicHotPlug,
    cores: server.properties.cores,
    ram: server.properties.ram,
    zone: server.properties.availabilityZone,
    label: server.labels.color,
    hasCheckpoint: hasCheckpoint(server),
    renamed: getNames([...server.volumes, ...server.nics, ...(dataNic?.rules ?? [])].filter(isRenamed)),
    nics: server.nics.map(getShortName).sort(),
    ports: dataNic?.rules.map((rule) => rule.portRangeStart).sort(),
    fixedIp: dataNic?.ips.find((ip) => /\.9\.[12]\d$/.test(ip)),
    hasFloatingIp: server.nics.some(({ ips }) => ips.some((ip) => floatingIps.includes(ip))),
    hasSecurityGroup: dataNic?.securityGroupIds.length === 1,
    isTarget: enabledTargets.some(({ ip }) => dataNic?.ips.includes(ip)),
    restoredFrom: server.volumes.find((volume) => getShortName(volume) === "pg")?.imageName,
    dataVolumes: server.volumes
      .filter((volume) => volume !== bootVolume && !environment.doublyAttachedIds.has(volume.id))
      .map((volume) => `${getShortName(volume)} ${volume.size}`)
      .sort(),
  };
}

function getExpectedReplica(parameters: ProgramParameters, index: number, fixedIp: string | undefined) {
  return {
    name: `db-${index}-`,
    isServing: shouldRun(parameters, index),
    image: parameters.image,
    userData: parameters.userData,
    bootSize: parameters.bootSize,
    hotPlug: parameters.hotPlug,
    cores: parameters.overrideCores && index === getIndexes(parameters)[0] ? 6 : parameters.cores,
    ram: parameters.ram,
    zone: `ZONE_${1 + ((index + Number(parameters.swapZones)) % 2)}`,
    label: parameters.label,
    hasCheckpoint: false,
    renamed: [],
    nics: ["data", ...(parameters.extraNic ? ["extra"] : []), ...(parameters.floatingIp ? ["vip"] : [])],
    ports: [PORT, ...(parameters.extraPort ? [parameters.extraPort] : [])].sort(),
    fixedIp,
    hasFloatingIp: parameters.floatingIp,
    hasSecurityGroup: parameters.securityGroup,
    isTarget: parameters.loadBalanced && shouldRun(parameters, index),
    dataVolumes: getDataVolumeNames(parameters)
      .map((name) => `${name} ${parameters.dataVolumeSize}`)
      .sort(),
    ...(index === getRestoredIndex(parameters) && { restoredFrom: parameters.restoreFrom }),
    ...(parameters.cube && { bootSize: 120, cores: 2, ram: 4096, zone: "AUTO" }),
  };
}

/** Names the fields that differ in the first line of the error. */
function expectFields(subject: string, actual: Record<string, unknown>, expected: Record<string, unknown>): void {
  const differences = Object.keys(expected).flatMap((key) => {
    const [actualJson, expectedJson] = [actual[key], expected[key]].map((value) => JSON.stringify(value));
    return actualJson === expectedJson ? [] : `${key} is ${actualJson}, expected ${expectedJson}`;
  });
  if (differences.length > 0) expect.fail(`${subject}: ${differences.join("; ")}`);
}

/** Leaves out the boot volumes that `retained` may have in its revision history. */
function getResourceSummary(environment: TestEnvironment, retained?: ProgramParameters) {
  const detached = environment.getVolumes().filter((volume) => !volume.serverId && isBootVolume(volume));
  // A replica that is meant to be stopped does not boot its volume.
  const hasBeenUsed = ({ id, labels }: VolumeView) =>
    environment.bootedVolumeIds.has(id) || OWNERSHIP_LABEL in labels || environment.unlabeledIds.has(id);
  const history = (retained ? getIndexes(retained) : []).flatMap((index) =>
    detached
      .filter((volume) => getReplicaIndex(volume) === index && hasBeenUsed(volume))
      .slice(0, retained?.historyLimit),
  );
  const [lans, ipBlocks] = [environment.getLans(), environment.getIpBlocks()];
  return {
    serverIndexes: environment.getServers().map(getReplicaIndex).sort(),
    detachedBootVolumes: getNames(detached.filter((volume) => !history.includes(volume))),
    renamed: getNames([...lans, ...ipBlocks].filter(isRenamed)),
    lanCount: lans.length,
    ipBlockCount: ipBlocks.length,
    failoverGroupCount: getFailoverGroups(environment).filter(({ ip }) => ip !== environment.unmanagedIp).length,
    targetCount: environment.getTargetIps().filter((ip) => ip !== environment.unmanagedIp).length,
  };
}

/** For a program without a canary or a deferred change. */
export function expectConverged(environment: TestEnvironment, parameters: ProgramParameters): void {
  const { replicas, extraNic, floatingIp, fixedIps } = parameters;
  const indexes = getIndexes(parameters);
  expectFields("Recovery", getResourceSummary(environment, parameters), {
    serverIndexes: indexes,
    detachedBootVolumes: [],
    renamed: [],
    lanCount: Number(extraNic === "own"),
    ipBlockCount: (extraNic === "reserved" ? replicas : 0) + (floatingIp ? replicas + 1 : 0),
    failoverGroupCount: Number(floatingIp),
    targetCount: parameters.loadBalanced ? indexes.filter((index) => shouldRun(parameters, index)).length : 0,
  });
  for (const server of environment.getServers()) {
    const index = getReplicaIndex(server);
    const actual = getActualReplica(environment, server);
    // A private address that the program no longer specifies may stay.
    const fixedIp = fixedIps ? `${environment.context.subnet}.${fixedIps + index}` : actual.fixedIp;
    expectFields(`Recovery of db-${index}`, actual, getExpectedReplica(parameters, index, fixedIp));
    expectSnapshotsPruned(environment, parameters, index);
  }
}

function expectSnapshotsPruned({ simulator }: TestEnvironment, parameters: ProgramParameters, index: number): void {
  // Snapshots that IONOS does not list cannot be pruned.
  if (!parameters.snapshotCount || simulator.settings.unknowns.snapshotList !== "current") return;
  for (const prefix of getDataVolumeNames(parameters).map((name) => `db-${index}-${name}-`)) {
    const snapshots = simulator.snapshots().filter(({ name, complete }) => name.startsWith(prefix) && complete);
    expect(snapshots.length).to.be.at.most(parameters.snapshotCount, `Recovery: snapshots named ${prefix}`);
  }
}

export function expectBootedSince({ bootTimes }: TestEnvironment, parameters: ProgramParameters, time: number): void {
  for (const index of getIndexes(parameters))
    if (shouldRun(parameters, index) && Number(bootTimes.get(index)) < time)
      expect.fail(`Restart: db-${index} has not booted since \`restart\` got its value`);
}

export function expectDestroyed(environment: TestEnvironment, disposableVolumeIds: string[]): void {
  const labelsPath = `/datacenters/${environment.context.datacenterId}/labels`;
  const labels = environment.simulator.byHand<{ items: { id: string }[] }>("GET", labelsPath).items;
  const actual = {
    ...getResourceSummary(environment),
    disposableVolumes: getNames(environment.getVolumes().filter(({ id }) => disposableVolumeIds.includes(id))),
    datacenterLabels: labels.map(({ id }) => id),
    stateKeys: [...environment.state.keys()],
  };
  const expected = Object.entries(actual).map(([key, value]) => [key, Array.isArray(value) ? [] : 0]);
  expectFields("Destroy", actual, Object.fromEntries(expected));
}
