import { EXIT_CODES } from "../errors";
import { printJson } from "../format";
import { getInputName, readInput } from "../input";
import { parseUrn } from "../resources";
import type { PlanOptions } from "./command";
import { toMarkdown } from "./markdown";
import { parsePreview } from "./preview";
import { getErrorText, reviewPreview } from "./review";

const MAX_MEGABYTES = 256;

export async function runPlan(file: string, { maxAction, title, json }: PlanOptions): Promise<number> {
  const preview = parsePreview(await readInput(file, MAX_MEGABYTES), getInputName(file));
  const review = reviewPreview(preview, maxAction);
  if (json) printJson(review);
  else console.log(toMarkdown(review, title));

  // With `--json`, Pulumi has printed its errors nowhere else.
  for (const error of preview.errors)
    console.error(`error: ${error.urn ? `${parseUrn(error.urn).name}: ` : ""}${getErrorText(error)}`);
  for (const reason of review.gate?.reasons ?? []) console.error(`gate failed: ${reason}`);
  return review.previewFailed || review.gate?.passed === false ? EXIT_CODES.failure : EXIT_CODES.success;
}
