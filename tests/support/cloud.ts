// Queries on the simulator's state and record.
import type { Call, Injection, ServerView, Simulator } from "../../simulator";
import type { AnyFixture } from "./fixture";

export const SERVERS_PATH = /\/servers$/;
export const VOLUMES_PATH = /^\/datacenters\/[^/]+\/volumes$/;

export function getIds(resources: { id: string }[]): string[] {
  return resources.map(({ id }) => id);
}

export function getSortedNames(resources: { name: string }[]): string[] {
  return resources.map(({ name }) => name).sort();
}

export function getPrimaryIp(server: ServerView): string {
  return server.nics[0].ips[0];
}

/** Each replica's NIC named `nicName`, by replica index. */
export function getNics(fixture: AnyFixture, nicName: string, setName = "db") {
  const replicaCount = fixture.sim.servers().filter(({ name }) => name.startsWith(`${setName}-`)).length;
  return Array.from({ length: replicaCount }, (_, index) => {
    const nic = fixture.getServer(index, setName).nics.find(({ name }) => name.startsWith(`${nicName}-`));
    if (!nic) throw new Error(`${setName}-${index} has no NIC ${nicName}`);
    return nic;
  });
}

/** The volumes attached to a replica, other than its boot volume, smallest first. */
export function getDataVolumes(fixture: AnyFixture, replicaIndex: number, setName = "db") {
  const { volumes, bootVolumeId } = fixture.getServer(replicaIndex, setName);
  return volumes.filter(({ id }) => id !== bootVolumeId).sort((a, b) => a.size - b.size);
}

/** The ids of the volumes that `DATA_VOLUME` creates, attached or not, by replica index. */
export function getDataVolumeIds({ sim }: AnyFixture): string[] {
  const volumes = sim.volumes().filter(({ name }) => name.includes("-pgdata-"));
  return getIds(volumes.toSorted((a, b) => a.name.localeCompare(b.name)));
}

export function getGuest(fixture: AnyFixture, replicaIndex: number, setName = "db") {
  const guest = fixture.sim.guests.get(fixture.getServer(replicaIndex, setName).id);
  if (!guest) throw new Error(`${setName}-${replicaIndex} is down`);
  return guest;
}

export function countHealthyReplicas(servers: ServerView[]): number {
  return new Set(servers.filter(({ healthy }) => healthy).map(({ name }) => name.match(/^\w+-\d+/)?.[0])).size;
}

/** The maximum number of replicas that were down, or up and not yet ready, at the same time. */
export function getMaxUnavailable(sim: Simulator): number {
  const unavailable = new Set<string>();
  let maxCount = 0;
  for (const event of sim.events) {
    const replica = "name" in event ? event.name.split("-", 2).join("-") : "";
    if (event.type === "serverDown") maxCount = Math.max(maxCount, unavailable.add(replica).size);
    if (event.type === "guestReady") unavailable.delete(replica);
  }
  return maxCount;
}

/** Calls `measure` after each event in the cloud. The returned function stops that, and returns the samples. */
export function recordSamples<T>(sim: Simulator, measure: (servers: ServerView[]) => T): () => T[] {
  const samples: T[] = [];
  const unsubscribe = sim.on("event", () => samples.push(measure(sim.servers())));
  return () => {
    unsubscribe();
    return samples;
  };
}

/** All that a guest or its clients can observe, by server id. Names and labels are excluded. */
export function getHardwareSnapshot(sim: Simulator): Record<string, unknown> {
  const describeNic = ({ id, lan, ips, mac, pciSlot, rules }: ServerView["nics"][number]) => {
    return { id, lan, ips, mac, pciSlot, rules: getIds(rules).sort() };
  };
  return Object.fromEntries(
    sim
      .servers()
      .map(({ id, boots, up, runningVolumeId, volumes, nics }) => [
        id,
        { boots, up, runningVolumeId, volumes: getIds(volumes).sort(), nics: nics.map(describeNic) },
      ]),
  );
}

export function matchBody(text: string): (call: Call) => boolean {
  return ({ body }) => JSON.stringify(body ?? "").includes(text);
}

/** Matches the call that sets a replica's boot volume. */
export function matchSetBootVolume(fixture: AnyFixture, replicaIndex: number): Omit<Injection, "fault"> {
  const path = new RegExp(`${fixture.getServer(replicaIndex).id}$`);
  return { method: "PATCH", path, match: matchBody("bootVolume") };
}

export function getRunningVolumeIds({ sim }: AnyFixture): (string | undefined)[] {
  return sim.servers().map(({ runningVolumeId }) => runningVolumeId);
}

export function getAllResourceIds({ sim }: { sim: Simulator }): string[] {
  return getIds([...sim.servers(), ...sim.volumes(), ...sim.lans(), ...sim.ipBlocks()]).sort();
}
