import { compactHistory } from "../../provider/report/history";
import { addSetSecrets, SecretMasker } from "../../provider/report/secrets";
import { checkFormatVersion } from "../../provider/state/pulumi-state";
import { printJson } from "../format";
import { enterProject, readStack, type StoredSet, selectSets } from "../status/stack";
import type { HistoryOptions } from "./command";
import { formatSetHistory, type SetHistory } from "./text";

/** Plan is stored before Rollout, so it may have secret arguments that the history has yet to mask. */
function getSetHistory({ urn, plan, rollout }: StoredSet): SetHistory {
  checkFormatVersion(plan);
  const masker = new SecretMasker();
  addSetSecrets(masker, plan.spec, plan.pins);
  return { set: masker.maskText(plan.pins.name), urn, runs: compactHistory(rollout?.history ?? [], masker) };
}

export async function runHistory(names: readonly string[], { stack, cwd, json }: HistoryOptions): Promise<void> {
  enterProject(cwd);
  const sets = selectSets({ ...(await readStack(stack)), pendingCreates: [] }, names).map(getSetHistory);
  if (json) printJson({ sets });
  else console.log(sets.map(formatSetHistory).join("\n\n"));
}
