// Volumes, snapshots and the order of requests.
import { toBody } from "../../../provider/clients/ionos/endpoints";
import { ignoreStatus, RequestFailed } from "../../../provider/clients/ionos/errors";
import { sdk } from "../../../provider/clients/ionos/sdk";
import { awaitAll } from "../../../provider/errors";
import type { Properties } from "../../../provider/model/writes";
import {
  buildBlankVolume,
  buildImageVolume,
  buildPublicNic,
  buildServer,
  type Environment,
  type Experiment,
} from "../environment";
import { NotRun } from "../errors";
import { isAccepted, isRefusal, type Submitted } from "../experiment-client";
import { buildUserData, Guest } from "../guest";
import { buildOwnership, type Resource, TIMEOUTS } from "../sandbox";

const ZONES = ["ZONE_1", "ZONE_2", "ZONE_3"];
/** Descending, because only an accepted length costs a volume. */
const USER_DATA_LENGTHS = [18, 17, 16, 15, 14, 13, 12].map((exponent) => 2 ** exponent);

async function testSsdType({ client, recorder }: Environment): Promise<void> {
  const { id } = await client.performWrite({
    kind: "createVolume",
    properties: buildBlankVolume("ssd", { type: "SSD" }),
  });
  recorder.recordAnswer("ssdEcho", String((await client.getResource(`/volumes/${id}`)).properties.type));
}

async function testSsdZones({ client, recorder }: Environment): Promise<void> {
  const zones: string[] = [];
  recorder.recordNotRun(
    "ssdChurnLimit",
    "exceeding it may block the contract's SSD creates; IONOS's error says to contact support",
  );
  for (const availabilityZone of ZONES) {
    const properties = buildBlankVolume("ssd", { type: "SSD Standard", availabilityZone });
    try {
      await client.performWrite({ kind: "createVolume", properties });
      zones.push(availabilityZone);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      recorder.recordAnswer("ssdZoneRefusal", error instanceof RequestFailed ? "FAILED" : "422");
    }
  }
  recorder.recordAnswer("ssdZones", zones);
  if (zones.length === ZONES.length) recorder.recordNotRun("ssdZoneRefusal", "every zone has SSD storage");
}

async function testUserDataLimit({ client, recorder, catalog }: Environment): Promise<void> {
  for (const [index, length] of USER_DATA_LENGTHS.entries()) {
    const userData = btoa("#cloud-config\n".padEnd((length / 4) * 3, "#"));
    const properties = buildImageVolume("userdata", catalog.image, { userData });
    if (await isAccepted(client.performWrite({ kind: "createVolume", properties }, "createImageVolume")))
      return recorder.recordAnswer("userDataLimit", index === 0 ? null : length);
  }
  recorder.recordAnswer("userDataLimit", 0);
}

/** Submits two short creates while a long one runs. */
async function testQueue({ client, recorder, catalog }: Environment): Promise<void> {
  const submitCreate = (properties: Properties): Promise<Submitted> =>
    client.submitWrite({ kind: "createVolume", properties });
  const long = await submitCreate(buildImageVolume("queue", catalog.image));
  await client.waitUntil(async () => (await client.getRequestState(long)) !== "QUEUED");
  const short = [await submitCreate(buildBlankVolume("queue")), await submitCreate(buildBlankVolume("queue"))];
  await client.assertPending(long);
  const getEndMs = async (submitted: Submitted): Promise<number> =>
    submitted.submittedAtMs + (await client.waitForRequest(submitted));
  const [longEndMs = 0, ...shortEndsMs] = await awaitAll([long, ...short].map(getEndMs));
  const [firstEndMs, lastEndMs] = [Math.min(...shortEndsMs), Math.max(...shortEndsMs)];
  if (Math.abs(firstEndMs - longEndMs) <= client.intervalMs)
    throw new NotRun("the requests ended too close together to tell their order");
  if (firstEndMs < longEndMs) recorder.recordAnswer("queue", "parallel");
  else recorder.recordAnswer("queue", lastEndMs - firstEndMs < (firstEndMs - longEndMs) / 2 ? "batched" : "serial");
}

/** Not interruptible: a pending snapshot may give 404, and so could not be deleted. */
async function createSnapshot(environment: Environment): Promise<string> {
  const { recorder, sandbox, runtime } = environment;
  const volumeId = await environment.getImageVolumeId();
  const client = environment.client.withoutSignal();
  const body = toBody({ properties: buildOwnership(sandbox.name) });
  runtime.signal.throwIfAborted();
  const submitted = await client.submitWrite(
    sdk.volumes.datacentersVolumesCreateSnapshotPost(sandbox.id, volumeId, undefined, undefined, undefined, body),
  );
  try {
    await sandbox.recordSnapshot(submitted.resource.id);
    const isBusy = (await client.getResource(`/volumes/${volumeId}`)).metadata?.state === "BUSY";
    if (isBusy || (await client.getRequestState(submitted)) !== "DONE")
      recorder.recordAnswer("snapshotLocksVolume", isBusy);
    else recorder.recordNotRun("snapshotLocksVolume", "the snapshot ended before its volume could be read");
  } finally {
    await client.waitForRequest(submitted, "createSnapshot");
  }
  return submitted.resource.id;
}

async function testSnapshotUserData(environment: Environment, snapshotId: string): Promise<void> {
  const { client, recorder, catalog, runtime } = environment;
  const overrides = { image: snapshotId, imagePassword: undefined, userData: btoa(buildUserData("snapshot")) };
  const properties = buildImageVolume("snapshot", catalog.image, overrides);
  const create = client.performWrite({ kind: "createVolume", properties });
  if (!(await isAccepted(create))) return recorder.recordAnswer("snapshotUserData", "refused");
  if (!(await (await environment.getGuest()).isReachable()))
    throw new NotRun("IONOS accepted the user data, but only a reachable guest shows whether it is applied");
  const volume = { id: (await create).id };
  const body = buildServer("snapshot", {
    volumes: [volume],
    nics: [buildPublicNic(await environment.getLanId("public"))],
  });
  const { id } = await client.performWrite({
    kind: "createServer",
    body: { ...body, properties: { ...body.properties, bootVolume: volume } },
  });
  try {
    const guest = new Guest(runtime, client, id);
    await guest.assertReachable();
    recorder.recordAnswer("snapshotUserData", (await guest.hasMarker("snapshot")) ? "accepted" : "ignored");
  } finally {
    await environment.deleteServer(id);
  }
}

async function testSnapshot(environment: Environment): Promise<void> {
  const { client, recorder } = environment;
  const snapshotId = await createSnapshot(environment);
  const isAvailable = async (): Promise<boolean> => {
    const { body } = await client.send(sdk.snapshots.snapshotsFindById(snapshotId));
    return (body as Resource).metadata?.state === "AVAILABLE";
  };
  const timeoutMs = TIMEOUTS.createSeconds * 1000;
  const busySeconds = await client.measureLagSeconds("the snapshot is AVAILABLE", isAvailable, timeoutMs);
  recorder.recordAnswer("snapshotBusySeconds", busySeconds);
  const snapshots = await ignoreStatus(client.listItems(sdk.snapshots.snapshotsGet()), 403);
  if (!snapshots) recorder.recordAnswer("snapshotList", "forbidden");
  else recorder.recordAnswer("snapshotList", snapshots.some(({ id }) => id === snapshotId) ? "current" : "empty");
  await testSnapshotUserData(environment, snapshotId);
}

export const volumeExperiments: Experiment[] = [
  { questions: ["ssdEcho"], run: testSsdType },
  { questions: ["ssdZones", "ssdZoneRefusal", "ssdChurnLimit"], run: testSsdZones },
  { questions: ["userDataLimit"], run: testUserDataLimit },
  { questions: ["queue"], run: testQueue },
  { questions: ["snapshotLocksVolume", "snapshotBusySeconds", "snapshotList", "snapshotUserData"], run: testSnapshot },
];
