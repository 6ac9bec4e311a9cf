// Plan is the first resource of a set, and the last to be deleted. Its `check` observes, decides, reports and refuses,
// so all of that shows in preview.

import { isDeepStrictEqual } from "node:util";
import type { dynamic } from "@pulumi/pulumi";
import { PREVIEW_SALT } from "../../spec/children";
import { type IndexRange, includesIndex, listIndexes } from "../../spec/indexes";
import { errorIf } from "../../spec/machine-rules";
import type { PlanReport, ReplicaRole } from "../../spec/reports";
import type { SetSpec } from "../../spec/resolved";
import type { Path } from "../../spec/schema";
import { validateSetRules } from "../../spec/set-rules";
import { assumeUnchanged, findUnknownPaths, hasUnknown, UNKNOWN } from "../../spec/unknown";
import { type ValidationError, validate } from "../../spec/validate";
import { parseUserData, UserDataError } from "../cloud-init";
import { Reconciler } from "../execution/reconciler";
import { SetWriter } from "../execution/set-writer";
import { Teardown } from "../execution/teardown";
import { getReplicaName, type PersistedState } from "../model/config";
import type { SharedLists } from "../observation/shared-lists";
import { collectLastingIds } from "../planning/cleanup";
import { deriveCloudName, deriveOwnershipId, type Identity, listTemplates } from "../planning/persisted-state";
import { listInitialExposures } from "../report/exposures";
import { buildStep, getReplicaRole } from "../report/plan";
import { addUnknowns, formatReport, maskReport } from "../report/plan-text";
import { addSetSecrets, type SecretMasker } from "../report/secrets";
import { addUserDataChanges } from "../report/user-data-diff";
import type { Runtime } from "../runtime";
import {
  checkFormatVersion,
  FORMAT_VERSION,
  loadConfig,
  loadPersistedState,
  type StoredConfig,
  toWireFormat,
} from "../state/pulumi-state";
import { computeDigest } from "../state/tags";
import { assessSet, createPlanningContext } from "./assessment";
import { assertNotRemediated, convertFailure, reportChangedInputs, toCheckFailure } from "./check-result";
import { parseChildKey } from "./child-state";
import type { Sessions } from "./sessions";
import { type PreviousState, setUpSet } from "./set-setup";
import { validateSubstitutionOverlap } from "./sibling-sets";

interface PlanInputs {
  spec: unknown;
  identity: Identity;
  protect: boolean;
  secretPaths?: string[][];
  /** Digests of the user data that was not given as a secret. */
  publicUserData?: unknown;
  /** The component passes a secret, because an output is secret only where its input was. */
  salt: string;
}

export interface PlanState extends PlanInputs, StoredConfig {
  ownershipId: string;
  replicas: number;
  excludedIndexes?: number[];
  report: PlanReport;
}

function validateUserData(spec: SetSpec): ValidationError[] {
  return listTemplates(spec).flatMap(([prefix, { bootVolume }]) => {
    try {
      if (typeof bootVolume?.userData === "string") parseUserData(bootVolume.userData);
      return [];
    } catch (error) {
      if (!(error instanceof UserDataError)) throw error;
      return [{ path: `${prefix}bootVolume.userData`, reason: error.message }];
    }
  });
}

/** Returns what decides the replicas' desired state. The rest of the state may become outdated without harm. */
function getSignificantState({ formatVersion, spec, pins, salt, report, secretPaths }: PlanState): unknown {
  const { ownershipId, replicas, canary } = pins;
  return toWireFormat({
    formatVersion,
    spec,
    salt,
    ownershipId,
    replicas,
    canary,
    secretPaths,
    deferred: report.steps.filter(({ held }) => held),
  });
}

export class PlanProvider implements dynamic.ResourceProvider {
  constructor(
    private readonly runtime: Runtime,
    private readonly sessions: Sessions,
    private readonly masker: SecretMasker,
  ) {}

  async check(olds: Partial<PlanState>, news: PlanInputs): Promise<dynamic.CheckResult> {
    checkFormatVersion(olds);
    const previous =
      olds.pins && olds.salt ? { persisted: loadPersistedState(olds as PlanState), salt: olds.salt } : undefined;
    for (const spec of [olds.spec, news.spec])
      addSetSecrets(this.masker, spec, { ...previous?.persisted, secretPaths: news.secretPaths });
    addSetSecrets(this.masker, olds.spec, { ...previous?.persisted, secretPaths: olds.secretPaths });
    const given = validate<SetSpec>("ServerSet", news.spec);
    const ownershipId =
      previous?.persisted.ownershipId ??
      given.value.ownershipId ??
      deriveOwnershipId(news.identity, given.value.datacenterId);
    const session = this.sessions.get(ownershipId);
    const { urn } = news.identity;
    const otherUrn = session.checked?.urn;
    session.isInProgram = true;
    session.checked = { urn, spec: news.spec };
    const errors = [
      ...errorIf(
        otherUrn && otherUrn !== urn && !hasUnknown([given.value.datacenterId, given.value.ownershipId]),
        "name",
        `the sets ${otherUrn} and ${urn} have the same name and datacenter, and so would manage the same servers. Give one another name in the program.`,
      ),
      ...validateSetRules(given.value, given.errors),
      ...validateUserData(given.value),
    ];
    if (errors.length > 0) return toCheckFailure(errors);

    const unknowns = findUnknownPaths(news.spec);
    const assumed = unknowns.length > 0 ? validate<SetSpec>("ServerSet", assumeUnchanged(news.spec, olds.spec)) : given;
    if (
      hasUnknown(assumed.value) ||
      (unknowns.length > 0 && validateSetRules(assumed.value, assumed.errors).length > 0)
    )
      return this.checkWithoutCloud(news, given.value, previous, unknowns);
    // Changed arguments almost always mean work, which is planned from fresh lists.
    const isUnchanged = isDeepStrictEqual(olds.spec, news.spec);
    const sharedLists = isUnchanged ? this.sessions.shareLists(this.runtime) : undefined;
    return this.checkAgainstCloud(news, assumed.value, previous, olds, unknowns, sharedLists).catch(convertFailure);
  }

  async diff(_id: string, olds: PlanState, news: PlanState): Promise<dynamic.DiffResult> {
    if (hasUnknown(news)) return { changes: true };
    this.assertChecked(news);
    if (!isDeepStrictEqual(getSignificantState(olds), getSignificantState(news)))
      return reportChangedInputs(olds, news);
    return { changes: this.sessions.get(news.ownershipId).planned?.assessment.hasWork ?? false };
  }

  /** Writes nothing to IONOS: once Plan is in the state, `destroy` can find whatever is created after it. */
  async create(inputs: PlanState): Promise<dynamic.CreateResult> {
    this.assertChecked(inputs);
    return { id: computeDigest(12, inputs.ownershipId), outs: inputs };
  }

  async update(_id: string, _olds: PlanState, news: PlanState): Promise<dynamic.UpdateResult> {
    return { outs: news };
  }

  async delete(_id: string, state: PlanState): Promise<void> {
    const {
      isInProgram,
      teardown: childTeardown,
      undeletedChildren = [],
      hasDeletedFormat1Child,
    } = this.sessions.get(state.ownershipId);
    // The program still has this set: Plan was replaced, or renamed without an alias.
    if (isInProgram) return;
    const config = loadConfig(state);
    addSetSecrets(this.masker, state.spec, config.persisted);
    if (config.spec.keepOnDelete || config.spec.observeOnly)
      return this.runtime.log(
        `${config.persisted.name}: left as it is in IONOS. To take it back, create the set again with adopt: true.`,
      );
    const teardown = await (childTeardown ?? Teardown.open(this.runtime, config));
    const isFormat1 = state.formatVersion === 1 || hasDeletedFormat1Child;
    await teardown?.collectRemainder(config, isFormat1 ? [...undeletedChildren].map(parseChildKey) : undefined);
  }

  private assertChecked({ ownershipId, spec }: PlanState): void {
    assertNotRemediated(this.sessions.get(ownershipId).checked?.spec, spec);
  }

  private async checkAgainstCloud(
    news: PlanInputs,
    spec: SetSpec,
    previous: PreviousState | undefined,
    olds: Partial<PlanState>,
    unknowns: Path[],
    sharedLists?: SharedLists,
  ): Promise<dynamic.CheckResult> {
    // Lists that were read for another set may show only that there is nothing to do.
    const checkAgain = (): Promise<dynamic.CheckResult> => this.checkAgainstCloud(news, spec, previous, olds, unknowns);
    const setup = await setUpSet(this.runtime, spec, news, previous, sharedLists);
    if (Array.isArray(setup)) return sharedLists?.hasReused ? checkAgain() : toCheckFailure(setup);
    const { observer, catalog, warnings, scalingNote } = setup;
    const previousIndexes = previous ? listIndexes(previous.persisted) : [];
    const previousLanNames = (olds.spec as Partial<SetSpec> | undefined)?.lans?.map(({ name }) => name) ?? [];
    const removedLanNames = previousLanNames.filter((name) => !spec.lans.some((lan) => lan.name === name));
    const assessment = await assessSet(
      observer,
      createPlanningContext(observer.snapshot, previousIndexes, removedLanNames),
      catalog,
    );
    const { snapshot } = observer;
    const { persisted, salt } = snapshot.config;
    addSetSecrets(this.masker, spec, persisted);
    const errors = [
      ...assessment.errors,
      ...errorIf(
        news.protect && previousIndexes.some((index) => !includesIndex(persisted, index)),
        "replicas",
        "the set is protected, so no replica may leave. Remove the protect option first.",
      ),
      ...this.sessions
        .listPlanned()
        .flatMap(({ reconciler }) => validateSubstitutionOverlap(snapshot, reconciler.writer.snapshot)),
    ];
    const isIdle = errors.length === 0 && !assessment.hasWork && assessment.report.steps.length === 0;
    if (sharedLists?.hasReused && !isIdle) return checkAgain();
    if (errors.length > 0) return toCheckFailure(errors);

    // A saved plan compares these inputs with those of `up`, so a preview leaves what `up` will choose unknown.
    const isPreview = news.salt === PREVIEW_SALT;
    const isSaltUnknown = isPreview && salt !== previous?.salt;
    const pins = {
      ...persisted,
      knownIds: collectLastingIds(
        snapshot,
        assessment.plan.cleanup,
        assessment.plan.replicas.map(({ diff }) => diff),
      ),
      ...(isPreview && persisted.lastScaledAtMs !== previous?.persisted.lastScaledAtMs
        ? { lastScaledAtMs: UNKNOWN }
        : {}),
      ...(isSaltUnknown && spec.adopt ? { adopted: UNKNOWN } : {}),
    } as PersistedState;
    const session = this.sessions.get(persisted.ownershipId);
    const reconciler = new Reconciler(new SetWriter(this.runtime, observer), assessment.context);
    session.isInProgram = true;
    session.planned = {
      reconciler,
      assessment,
      initialSnapshot: snapshot,
      previousIndexes,
      isSaltUnknown,
      identity: previous ? undefined : news.identity,
    };
    const existing = assessment.plan.replicas.filter(({ diff }) => diff.observed.server);
    const roles = new Map(existing.map(({ index, diff }) => [diff.desired.name, getReplicaRole(snapshot.role, index)]));
    const report = addUnknowns(
      addUserDataChanges(
        { ...assessment.report, warnings: [...warnings, ...assessment.report.warnings] },
        snapshot,
        olds,
        news,
      ),
      unknowns,
      roles,
    );
    const { ownershipId, replicas, excludedIndexes } = persisted;
    return this.buildCheckResult(
      news,
      report,
      { pins, salt: isSaltUnknown ? UNKNOWN : salt, ownershipId, replicas, excludedIndexes },
      scalingNote,
    );
  }

  /** Too many values are unknown to read IONOS. That happens only in preview, and `up` checks again. */
  private checkWithoutCloud(
    news: PlanInputs,
    spec: SetSpec,
    previous: PreviousState | undefined,
    unknowns: Path[],
  ): dynamic.CheckResult {
    const name =
      previous?.persisted.name ??
      (spec.name === UNKNOWN ? undefined : spec.name) ??
      deriveCloudName(news.identity.name);
    const existingCount = previous?.persisted.replicas ?? 0;
    const replicas = spec.autoscaling
      ? existingCount || (spec.replicas ?? spec.autoscaling.minReplicas)
      : (spec.replicas ?? 1);
    const { excludedIndexes } = spec;
    const listNames = (range?: IndexRange): Set<string> =>
      new Set(range && listIndexes(range).map((index) => getReplicaName({ name }, index)));
    const existing = listNames(previous?.persisted);
    const desired = listNames({
      replicas: Number(replicas) || 0,
      excludedIndexes: hasUnknown(excludedIndexes) ? [] : excludedIndexes,
    });
    const steps = [
      ...[...desired.difference(existing)].map((replica) => buildStep(replica, "CREATE", ["create"])),
      ...[...existing.difference(desired)].map((replica) =>
        buildStep(replica, "DELETE", ["stop first", "delete the server"], undefined, [
          { kind: "bootVolume", resource: `${replica}-boot` },
        ]),
      ),
    ];
    const roles = new Map<string, ReplicaRole>(
      [...existing.intersection(desired)].map((replica) => [replica, "UNKNOWN"]),
    );
    const warnings = [
      "Some values are not known yet, so IONOS was not read. `up` plans again before it changes the set.",
    ];
    // No other change is determined here, so the worst has to be assumed.
    const report = addUnknowns(
      {
        set: name,
        active: "not read yet",
        steps,
        kept: [],
        warnings,
        exposures: previous ? undefined : listInitialExposures(spec, name),
      },
      previous ? [...unknowns, ["bootVolume"]] : [],
      roles,
    );
    const pins = UNKNOWN as unknown as PersistedState;
    return this.buildCheckResult(news, report, {
      pins,
      salt: previous?.salt ?? UNKNOWN,
      ownershipId: previous?.persisted.ownershipId ?? UNKNOWN,
      replicas,
      excludedIndexes,
    });
  }

  private buildCheckResult(
    news: PlanInputs,
    report: PlanReport,
    decided: Pick<PlanState, "pins" | "salt" | "ownershipId" | "replicas" | "excludedIndexes">,
    scalingNote?: string,
  ): dynamic.CheckResult {
    const warnings = scalingNote ? [scalingNote, ...report.warnings] : report.warnings;
    if (report.steps.length + warnings.length > 0) this.runtime.log(formatReport({ ...report, warnings }));
    const inputs: PlanState = {
      ...news,
      ...decided,
      // An absent output is unknown in preview, and the component would then register no children.
      excludedIndexes: decided.excludedIndexes ?? [],
      formatVersion: FORMAT_VERSION,
      report: maskReport(report, this.masker),
    };
    return { inputs: toWireFormat(inputs) };
  }
}
