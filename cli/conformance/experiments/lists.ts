// What this user sees of IONOS's lists, and how soon.
import { PAGE_SIZE } from "../../../provider/clients/ionos/api";
import { ignoreStatus } from "../../../provider/clients/ionos/errors";
import { addQuery, type Query, sdk } from "../../../provider/clients/ionos/sdk";
import { buildBlankVolume, type Environment, type Experiment } from "../environment";
import { NotRun } from "../errors";
import type { ExperimentClient } from "../experiment-client";
import { findLargestAccepted } from "../search";

const HOUR_MS = 3_600_000;
const UTC_OFFSET_HOURS = { min: -12, max: 14 };

/** Call it immediately after the write that `isListed` looks for. */
export async function classifyList(
  client: ExperimentClient,
  isListed: () => Promise<boolean>,
): Promise<"current" | "lagging" | "empty" | "forbidden"> {
  const isListedAtOnce = await ignoreStatus(isListed(), 403);
  if (isListedAtOnce === undefined) return "forbidden";
  if (isListedAtOnce) return "current";
  return (await client.waitUntil(isListed, { intervalMs: 10 * client.intervalMs })) ? "lagging" : "empty";
}

async function testContractList({ client, recorder }: Environment): Promise<void> {
  const contracts = await ignoreStatus(client.listItems(sdk.contracts.contractsGet()), 403);
  if (!contracts) recorder.recordAnswer("contractList", "forbidden");
  else recorder.recordAnswer("contractList", contracts.length > 0 ? "current" : "empty");
}

async function testImageList({ client, recorder, catalog: { privateImageId } }: Environment): Promise<void> {
  const images = await client.listItems(sdk.images.imagesGet());
  const isListed = images.some(({ id, properties }) =>
    privateImageId ? id === privateImageId : properties.public === false,
  );
  if (!isListed && !privateImageId)
    throw new NotRun("no private image is listed, and the contract may have none; name one with --private-image");
  recorder.recordAnswer("imageList", isListed ? "current" : "publicOnly");
}

async function testPageLimit({ client, recorder, sandbox }: Environment): Promise<void> {
  const call = addQuery(await sdk.volumes.datacentersVolumesGet(sandbox.id), { limit: PAGE_SIZE });
  const { limit } = (await client.send(call)).body as { limit?: number };
  if (limit === undefined) throw new NotRun("the list does not state its page size");
  recorder.recordAnswer("pageLimit", limit < PAGE_SIZE ? limit : null);
}

async function testVolumeList({ client, recorder }: Environment): Promise<void> {
  const write = { kind: "createVolume", properties: buildBlankVolume("listed") } as const;
  const { id } = await client.performWrite(write, "createBlankVolume");
  const isListed = async (): Promise<boolean> =>
    (await client.listResources("/volumes")).some((item) => item.id === id);
  recorder.recordAnswer("listLagSeconds", await client.measureLagSeconds("a new volume is listed", isListed));
}

async function testRequestList(environment: Environment): Promise<void> {
  const { client, recorder } = environment;
  const volumeId = await environment.getBlankVolumeId();
  const createdAtMs = client.getTimeMs();
  const submitted = await client.submitWrite({
    kind: "patchVolume",
    volumeId,
    properties: { name: "conformance-new" },
  });
  await client.waitForRequest(submitted, "other");
  // The margin covers the resolution of the timestamps.
  const isListedAtOffset = async (offsetHours: number): Promise<boolean> => {
    const createdAfter = new Date(createdAtMs + (offsetHours - 0.25) * HOUR_MS).toISOString();
    const query: Query = {
      limit: PAGE_SIZE,
      "filter.status": "DONE",
      "filter.createdAfter": createdAfter.slice(0, 19).replace("T", " "),
    };
    return (await client.listItems(sdk.requests.requestsGet(), query)).some(({ id }) => id === submitted.requestId);
  };
  const { min, max } = UTC_OFFSET_HOURS;
  const access = await classifyList(client, () => isListedAtOffset(min));
  recorder.recordAnswer("requestList", access);
  if (access === "empty" || access === "forbidden")
    throw new NotRun("GET /requests does not list this user's requests");
  const offsetHours = await findLargestAccepted(min, max + 1, isListedAtOffset);
  if (offsetHours > max) throw new NotRun("filter.createdAfter has no effect");
  recorder.recordAnswer("requestFilterUtcOffsetHours", offsetHours);
}

export const listExperiments: Experiment[] = [
  { questions: ["contractList"], run: testContractList },
  { questions: ["imageList"], run: testImageList },
  { questions: ["pageLimit"], run: testPageLimit },
  { questions: ["listLagSeconds"], run: testVolumeList },
  { questions: ["requestList", "requestFilterUtcOffsetHours"], run: testRequestList },
];
