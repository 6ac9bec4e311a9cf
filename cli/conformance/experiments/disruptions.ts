// Which writes disrupt a running guest.
import { toBody } from "../../../provider/clients/ionos/endpoints";
import { sdk } from "../../../provider/clients/ionos/sdk";
import type { Properties } from "../../../provider/model/writes";
import type { Environment, Experiment } from "../environment";
import { NotRun, UnexpectedResult } from "../errors";
import { isAccepted } from "../experiment-client";
import { NAME_PREFIX } from "../sandbox";

/** Applies `properties` to the guest's server, and returns the effect. */
async function testPatch(environment: Environment, properties: Properties): Promise<"refused" | "reboots" | "live"> {
  const guest = await environment.getGuest();
  const patchServer = (): Promise<unknown> =>
    environment.client.performWrite({ kind: "patchServer", serverId: guest.serverId, properties });
  const blockedReason = await guest.getRebootDetectionProblem();
  if (blockedReason) {
    if (await isAccepted(patchServer())) throw new NotRun(blockedReason);
    return "refused";
  }
  await guest.assertReachable();
  const outage = guest.detectOutage(patchServer);
  if (!(await isAccepted(outage))) return "refused";
  return (await outage) ? "reboots" : "live";
}

async function testRename(environment: Environment): Promise<void> {
  const effect = await testPatch(environment, { name: `${NAME_PREFIX}-renamed`, hostname: "renamed" });
  if (effect === "refused") throw new UnexpectedResult("IONOS refused a new name and hostname");
  environment.recorder.recordAnswer("renameReboots", effect === "reboots");
}

async function testZoneChange(environment: Environment): Promise<void> {
  environment.recorder.recordAnswer("zoneChange", await testPatch(environment, { availabilityZone: "ZONE_2" }));
}

async function testSecurityGroup(environment: Environment): Promise<void> {
  const { client, recorder, sandbox } = environment;
  const guest = await environment.getGuest();
  const { serverId } = guest;
  await guest.assertReachable();
  const rule = { properties: { name: "ssh", protocol: "TCP", portRangeStart: 22, portRangeEnd: 22 } };
  const body = toBody({ properties: { name: NAME_PREFIX }, entities: { rules: { items: [rule] } } });
  const group = await client.performWrite(sdk.securityGroups.datacentersSecuritygroupsPost(sandbox.id, body));
  const nicId = (await guest.getNic("public")).id;
  const setFirewall = (firewallActive: boolean): Promise<unknown> =>
    client.performWrite({ kind: "patchNic", serverId, nicId, properties: { firewallActive } });
  const setGroups = (ids: string[]): Promise<unknown> =>
    client.performWrite({ kind: "setSecurityGroups", serverId, ids });
  await setFirewall(false);
  await guest.assertReachable();
  recorder.recordAnswer("groupsFilterWithoutFirewall", await guest.detectOutage(() => setGroups([group.id])));
  await setGroups([]);
  await setFirewall(true);
}

async function testBootVolume(
  environment: Environment,
  name: "bootVolumeSwitch" | "bootVolumeRemoval",
  bootVolume: { id: string } | null,
): Promise<void> {
  const effect = await testPatch(environment, { bootVolume });
  environment.recorder.recordAnswer(name, effect === "live" ? "nextBoot" : effect);
}

async function testBootVolumeSwitch(environment: Environment): Promise<void> {
  const { serverId } = await environment.getGuest();
  const volumeId = await environment.getImageVolumeId();
  await environment.client.performWrite({ kind: "attach", serverId, volumeId }, "attach");
  await testBootVolume(environment, "bootVolumeSwitch", { id: volumeId });
}

/** The last leaves the guest without a boot device. */
export const disruptionExperiments: Experiment[] = [
  { questions: ["renameReboots"], run: testRename },
  { questions: ["zoneChange"], run: testZoneChange },
  { questions: ["groupsFilterWithoutFirewall"], run: testSecurityGroup },
  { questions: ["bootVolumeSwitch"], run: testBootVolumeSwitch },
  { questions: ["bootVolumeRemoval"], run: (environment) => testBootVolume(environment, "bootVolumeRemoval", null) },
];
