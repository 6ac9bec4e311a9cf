import { awaitAll, Failure } from "../../provider/errors";
import { createDatacenterClient } from "../../provider/observation/observer";
import { addSetSecrets, SecretMasker } from "../../provider/report/secrets";
import { assessSet, createPlanningContext } from "../../provider/resources/assessment";
import { observeStoredSet } from "../../provider/resources/inspection";
import type { Runtime } from "../../provider/runtime";
import { loadConfig } from "../../provider/state/pulumi-state";
import type { StoredSet } from "../status/stack";
import { checkImages, checkQuota } from "./capacity";
import { checkCredentials, readTokenClaims } from "./credentials";
import { createFinding, createOkFinding, type Finding } from "./finding";
import { checkReadPermissions, checkWritePermissions } from "./permissions";
import { checkHealth, checkQuorum, checkRole } from "./replicas";

export function hasError(findings: readonly Finding[]): boolean {
  return findings.some(({ status }) => status === "error");
}

/** A generator, so that the findings before a failed read are still reported. */
async function* checkSet(runtime: Runtime, { plan: stored, rollout }: StoredSet): AsyncGenerator<Finding> {
  const { api } = runtime.ionos;
  const config = loadConfig(stored);
  const readFindings = await checkReadPermissions(api, createDatacenterClient(runtime, config), config);
  yield* readFindings;
  if (hasError(readFindings)) return;
  const observer = await observeStoredSet(runtime, stored, rollout);
  if (!observer) throw new Failure(`IONOS no longer has the datacenter ${config.persisted.datacenterId}.`);
  const { snapshot } = observer;
  yield* checkWritePermissions(snapshot, readTokenClaims(api.getConnection()));
  yield checkRole(snapshot);
  yield* checkHealth(snapshot);
  yield* checkQuorum(snapshot);
  const { plan, errors } = await assessSet(observer, createPlanningContext(snapshot));
  yield* await checkQuota(observer, plan);
  yield* await checkImages(observer, config, errors);
  if (errors.length === 0) yield createOkFinding("plan", "A preview of the stored arguments would pass.");
  for (const { path, reason } of errors)
    yield createFinding("plan", "error", `A preview would refuse ${path}.`, `${path}: ${reason}`);
}

async function diagnoseSet(runtime: Runtime, set: StoredSet, masker: SecretMasker): Promise<Finding[]> {
  const findings: Finding[] = [];
  try {
    for await (const finding of checkSet(runtime, set)) findings.push(finding);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    findings.push(createFinding("plan", "error", error.message, "Correct that, and run this command again."));
  }
  return findings.map(({ message, fix, ...rest }) => {
    const texts = { message: masker.maskText(message), fix: fix && masker.maskText(fix) };
    return { set: set.resourceName, ...rest, ...texts } as Finding;
  });
}

export function createStackMasker(sets: readonly StoredSet[]): SecretMasker {
  const masker = new SecretMasker();
  for (const { plan } of sets) addSetSecrets(masker, plan.spec, plan.pins);
  return masker;
}

export async function diagnoseStack(runtime: Runtime, sets: readonly StoredSet[]): Promise<Finding[]> {
  const credentialFindings = await checkCredentials(runtime.ionos.api);
  if (hasError(credentialFindings)) return credentialFindings;
  if (sets.length === 0) {
    const fix = "Run `pulumi preview`, which checks a new set, or name another stack with --stack.";
    return [...credentialFindings, createFinding("stack", "unverified", "The stack's state has no ServerSet.", fix)];
  }
  const masker = createStackMasker(sets);
  const setFindings = await awaitAll(sets.map((set) => diagnoseSet(runtime, set, masker)));
  return [...credentialFindings, ...setFindings.flat()];
}
