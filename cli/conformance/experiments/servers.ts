// Server creates and power states.
import { hasStatus } from "../../../provider/clients/ionos/errors";
import type { Entity } from "../../../provider/model/writes";
import { buildBlankVolume, buildImageVolume, buildServer, type Environment, type Experiment } from "../environment";
import { NotRun } from "../errors";
import { isAccepted, REFUSAL_STATUSES } from "../experiment-client";

async function readVmState({ client }: Environment, serverId: string): Promise<string> {
  return String((await client.getResource(`/servers/${serverId}`)).properties.vmState);
}

async function testDisklessServer(environment: Environment): Promise<void> {
  const serverId = await environment.getDisklessServerId();
  const vmState = await environment.client.waitUntil(async () => {
    const current = await readVmState(environment, serverId);
    return current !== "NOSTATE" && current;
  });
  environment.recorder.recordAnswer("disklessVmState", vmState ?? "NOSTATE");
}

async function testMultiQueue(environment: Environment): Promise<void> {
  const serverId = await environment.getDisklessServerId();
  const patch = environment.client.performWrite({
    kind: "patchServer",
    serverId,
    properties: { nicMultiQueue: false },
  });
  environment.recorder.recordAnswer("multiQueueFeature", await isAccepted(patch));
}

async function testMixedCreate(environment: Environment): Promise<void> {
  const { client, recorder, catalog } = environment;
  const dataVolume = { id: await environment.createBlankVolume("data") };
  const bootVolume = { properties: buildImageVolume("mixed", catalog.image, { bootOrder: "PRIMARY" }) };
  const body = buildServer("mixed", { volumes: [bootVolume, dataVolume] });
  const create = client.performWrite({ kind: "createServer", body });
  if (!(await isAccepted(create))) return recorder.recordAnswer("mixedNestedCreate", "refused");
  const { id } = await create;
  const bootDevice = (await client.getResource(`/servers/${id}`)).properties.bootVolume as Entity | null;
  recorder.recordAnswer(
    "mixedNestedCreate",
    bootDevice && bootDevice.id !== dataVolume.id ? "accepted" : "noBootVolume",
  );
  await environment.deleteServer(id);
}

/** An image of another location is known to pass validation and to fail the request. */
async function testNestedFailure(environment: Environment): Promise<void> {
  const { client, recorder, catalog } = environment;
  if (!catalog.remoteImage)
    throw new NotRun("no image of another location is listed, so no request can be made to fail");
  const volumes = [buildBlankVolume("failure"), buildImageVolume("failure", catalog.remoteImage)];
  const body = buildServer("failure", { volumes: volumes.map((properties) => ({ properties })) });
  const submitted = await client.submitWrite({ kind: "createServer", body }).catch((error: unknown): never => {
    throw hasStatus(error, ...REFUSAL_STATUSES)
      ? new NotRun("IONOS refused the invalid create before it began")
      : error;
  });
  const hasSucceeded = await isAccepted(client.waitForRequest(submitted));
  const server = await client.findResource(`/servers/${submitted.resource.id}`);
  const hasVolumes = (await client.listResources("/volumes")).some(
    ({ properties }) => properties.name === volumes[0]?.name,
  );
  if (server) await environment.deleteServer(server.id);
  if (hasSucceeded) throw new NotRun("IONOS accepted an image of another location, so the create did not fail");
  if (server) recorder.recordAnswer("nestedFailure", "partial");
  else recorder.recordAnswer("nestedFailure", hasVolumes ? "volumesOnly" : "rolledBack");
}

async function testStop(environment: Environment): Promise<void> {
  const { client, recorder } = environment;
  const guest = await environment.getGuest();
  const { serverId } = guest;
  const readPrivateIps = async (): Promise<string> => String((await guest.getNic("private")).properties.ips);
  const ipsBefore = await readPrivateIps();
  await client.performWrite({ kind: "stop", serverId }, "other");
  const isStopped = async (): Promise<boolean> => (await readVmState(environment, serverId)) === "SHUTOFF";
  recorder.recordAnswer("vmStateLagSeconds", await client.measureLagSeconds("vmState is SHUTOFF", isStopped));
  const ipsWhileStopped = await readPrivateIps();
  await client.performWrite({ kind: "start", serverId }, "reboot");
  const isRetained = [ipsWhileStopped, await readPrivateIps()].every((ips) => ips === ipsBefore);
  recorder.recordAnswer("privateAddressAtStop", isRetained ? "kept" : "lost");
}

export const serverExperiments: Experiment[] = [
  { questions: ["disklessVmState"], run: testDisklessServer },
  { questions: ["multiQueueFeature"], run: testMultiQueue },
  { questions: ["mixedNestedCreate"], run: testMixedCreate },
  { questions: ["nestedFailure"], run: testNestedFailure },
  { questions: ["vmStateLagSeconds", "privateAddressAtStop"], run: testStop },
];
