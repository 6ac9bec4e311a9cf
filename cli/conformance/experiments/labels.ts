// Labels and names, on one small volume.
import { buildLabelCall } from "../../../provider/clients/ionos/labels";
import { sdk } from "../../../provider/clients/ionos/sdk";
import type { HttpReply } from "../../../provider/clients/ionos/transport";
import type { Properties } from "../../../provider/model/writes";
import type { Environment, Experiment } from "../environment";
import { UnexpectedResult } from "../errors";
import { isAccepted, REFUSAL_STATUSES } from "../experiment-client";
import { NAME_PREFIX } from "../sandbox";
import { findLargestAccepted } from "../search";
import { classifyList } from "./lists";

const MAX_TESTED_LENGTH = 1024;
const MAX_TESTED_LABEL_COUNT = 64;

async function sendLabelCall(
  environment: Environment,
  method: string,
  key: string | undefined,
  properties?: Properties,
): Promise<HttpReply> {
  const address = { on: "volume", id: await environment.getBlankVolumeId(), key } as const;
  return environment.client.send(buildLabelCall(environment.sandbox.id, address, method, properties), REFUSAL_STATUSES);
}

async function tryAddLabel(environment: Environment, key: string, value = "first"): Promise<boolean> {
  return !(await sendLabelCall(environment, "POST", undefined, { key, value })).error;
}

async function addLabel(environment: Environment, key: string): Promise<void> {
  if (!(await tryAddLabel(environment, key))) throw new UnexpectedResult("IONOS refused a label of lowercase letters");
}

async function testLabelList(environment: Environment): Promise<void> {
  const { client, recorder } = environment;
  const volumeId = await environment.getBlankVolumeId();
  await addLabel(environment, "listed");
  const isListed = async (): Promise<boolean> =>
    (await client.listItems(sdk.labels.labelsGet())).some(
      ({ properties }) => properties.resourceId === volumeId && properties.key === "listed",
    );
  recorder.recordAnswer("labelList", await classifyList(client, isListed));
}

async function testRepeatedKey(environment: Environment): Promise<void> {
  const key = "repeated";
  await addLabel(environment, key);
  const post = await sendLabelCall(environment, "POST", undefined, { key, value: "second" });
  const stored = await environment.sandbox.datacenter.getLabel("volume", await environment.getBlankVolumeId(), key);
  const effect = stored === "second" ? "overwritten" : "ignored";
  environment.recorder.recordAnswer("duplicateLabel", post.error ? String(post.status) : effect);
  const put = await sendLabelCall(environment, "PUT", key, { key, value: "third" });
  environment.recorder.recordAnswer("labelPutWithKey", put.error ? "refused" : "accepted");
}

async function testLabelSyntax(environment: Environment): Promise<void> {
  const acceptsText = async (text: string): Promise<boolean> => {
    const isAdded = await tryAddLabel(environment, text, text);
    if (isAdded) await sendLabelCall(environment, "DELETE", text);
    return isAdded;
  };
  const { recorder } = environment;
  recorder.recordAnswer("labelCharset", (await acceptsText("A.b_c-d")) ? "loose" : "strict");
  const maxLength = await findLargestAccepted(1, MAX_TESTED_LENGTH, (length) => acceptsText("a".repeat(length)));
  recorder.recordAnswer("labelLengthLimit", maxLength);
}

async function testLabelWhileBusy(environment: Environment): Promise<void> {
  const { client, recorder } = environment;
  const volumeId = await environment.getBlankVolumeId();
  const resize = await client.submitWrite({ kind: "patchVolume", volumeId, properties: { size: 2 } });
  try {
    const isAdded = await tryAddLabel(environment, "busy");
    if (isAdded) await client.assertPending(resize);
    recorder.recordAnswer("labelWhileBusy", isAdded ? "accepted" : "refused");
  } finally {
    await client.waitForRequest(resize, "resize");
  }
}

async function testLabelCount(environment: Environment): Promise<void> {
  const labels = await environment.sandbox.datacenter.getLabels("volume", await environment.getBlankVolumeId());
  let labelCount = Object.keys(labels).length;
  while (labelCount < MAX_TESTED_LABEL_COUNT && (await tryAddLabel(environment, `count${labelCount}`))) labelCount++;
  environment.recorder.recordAnswer("labelCountLimit", labelCount < MAX_TESTED_LABEL_COUNT ? labelCount : null);
}

async function testNameLength(environment: Environment): Promise<void> {
  const { client, recorder } = environment;
  const volumeId = await environment.getBlankVolumeId();
  // A truncated name counts as refused, because the ownership tag is the end of a name.
  const acceptsLength = async (length: number): Promise<boolean> => {
    const name = NAME_PREFIX.padEnd(length, "a");
    const isDone = await isAccepted(client.performWrite({ kind: "patchVolume", volumeId, properties: { name } }));
    return isDone && (await client.getResource(`/volumes/${volumeId}`)).properties.name === name;
  };
  const maxLength = await findLargestAccepted(NAME_PREFIX.length, MAX_TESTED_LENGTH, acceptsLength);
  recorder.recordAnswer("nameLengthLimit", maxLength < MAX_TESTED_LENGTH ? maxLength : null);
}

export const labelExperiments: Experiment[] = [
  { questions: ["labelList"], run: testLabelList },
  { questions: ["duplicateLabel", "labelPutWithKey"], run: testRepeatedKey },
  { questions: ["labelCharset", "labelLengthLimit"], run: testLabelSyntax },
  { questions: ["labelWhileBusy"], run: testLabelWhileBusy },
  { questions: ["labelCountLimit"], run: testLabelCount },
  { questions: ["nameLengthLimit"], run: testNameLength },
];
