// Rollout is the last resource of a set. It does all that disrupts a guest, and reports the replicas' status.

import { isDeepStrictEqual } from "node:util";
import type { dynamic } from "@pulumi/pulumi";
import type { RunRecord } from "../../spec/history";
import { listIndexes } from "../../spec/indexes";
import type { PlanReport, SetStatus } from "../../spec/reports";
import { hasUnknown } from "../../spec/unknown";
import { formatValidationErrors } from "../../spec/validate";
import { Failure, getErrorMessage } from "../errors";
import { Reconciler } from "../execution/reconciler";
import { UpdateFailed } from "../execution/replica-jobs";
import { Cancelled, SetWriter } from "../execution/set-writer";
import { Teardown } from "../execution/teardown";
import { getReplica } from "../model/snapshot";
import { observeServerSet, type SetObserver } from "../observation/observer";
import { listStaleAddresses } from "../planning/balancers";
import { collectLastingIds, planCleanup } from "../planning/cleanup";
import { estimatePlan, formatEstimate } from "../report/estimate";
import { buildRunRecord, compactHistory, reconstructInterruptedRun } from "../report/history";
import { formatReport, maskReport } from "../report/plan-text";
import { addSetSecrets, type SecretMasker } from "../report/secrets";
import { buildSetStatus } from "../report/status";
import type { Runtime } from "../runtime";
import { collectKnownIds, mergeKnownIds } from "../state/known-ids";
import {
  listFormerAddresses,
  loadConfig,
  loadObservations,
  type StoredRollout,
  toWireFormat,
} from "../state/pulumi-state";
import { computeDigest } from "../state/tags";
import { assessSet, createPlanningContext } from "./assessment";
import { assertNotRemediated, toCheckFailure } from "./check-result";
import { NEW_RESOURCE_SUFFIX, observeChild, parseChildKey } from "./child-state";
import { observeStoredSet } from "./inspection";
import type { PlannedSet, Sessions } from "./sessions";
import { listRemovedSetNames } from "./sibling-sets";

interface RolloutInputs
  extends Pick<StoredRollout, "formatVersion" | "spec" | "pins" | "salt" | "ownershipId" | "members"> {
  /** Present when flags, or ids that Plan did not know, change what Plan has reported. */
  report?: PlanReport;
}

/** Returns the outputs without what only a probe can tell, which an idle preview does not pay for. */
function omitHealth({ replicas, keptVolumes, lanIds, floatingIps }: SetStatus): unknown {
  return toWireFormat({
    keptVolumes,
    lanIds,
    floatingIps,
    replicas: replicas.map(({ status, message, isChecked, ...rest }) => rest),
  });
}

function buildOutputs(
  observer: SetObserver,
  olds: Partial<StoredRollout>,
  removedIndexes?: ReadonlySet<number>,
): Omit<StoredRollout, keyof RolloutInputs> {
  const { snapshot, cache, hasReadIdentity } = observer;
  const staleAddresses = listStaleAddresses(snapshot, listFormerAddresses(olds));
  const knownIds = mergeKnownIds(
    cache.unlistedIds,
    collectLastingIds(snapshot, planCleanup(snapshot, [], removedIndexes ?? new Set())),
  );
  return {
    ...buildSetStatus(snapshot, removedIndexes),
    strays: staleAddresses.length > 0 ? staleAddresses : undefined,
    observed: { knownIds, hasReadIdentity },
  };
}

/**
 * A child whose id has changed was replaced by the engine, which requests a new resource in IONOS. The id also changes
 * when a refresh has dropped the child, but then its resource did not exist when the command began.
 */
function addReplacements(
  { reconciler, initialSnapshot }: PlannedSet,
  olds: Partial<StoredRollout>,
  members: Record<string, string>,
  createdChildren: ReadonlySet<string>,
): boolean {
  const { writer, context } = reconciler;
  const forcedActions = new Map(context.forcedActions);
  const replaced = Object.entries(members)
    .filter(([key, id]) => (olds.members?.[key] ?? id) !== id && !id.endsWith(NEW_RESOURCE_SUFFIX))
    .flatMap(([key]) => (observeChild(initialSnapshot, key).observed ? key : []));
  for (const key of replaced) {
    const { index, type, name } = parseChildKey(key);

    if (index === undefined || (type !== "Server" && type !== "BootVolume")) {
      if (!olds.replicas)
        writer.log(
          index,
          `--replace leaves ${type} ${name} as it is in IONOS. Only a Server or a BootVolume is recreated.`,
        );
      continue;
    }
    // If a killed run made the request, the replica may already have left the resource that the last outputs name.
    const { server } = getReplica(initialSnapshot, index);
    const { serverId, bootVolumeId } = (createdChildren.has(key)
      ? undefined
      : olds.replicas?.find((replica) => replica.index === index)) ?? {
      serverId: server?.id,
      bootVolumeId: server?.bootVolumeId,
    };
    const earlier = forcedActions.get(index);
    forcedActions.set(index, {
      ...(earlier?.cause === "replace" ? earlier : {}),
      cause: "replace",
      ...(type === "Server" ? { serverId } : { bootVolumeId }),
    });
  }
  reconciler.context = { ...context, forcedActions };
  return replaced.length > 0;
}

async function reassess(planned: PlannedSet): Promise<void> {
  const { reconciler, previousIndexes } = planned;
  const { observer } = reconciler.writer;
  const { removedIndexes } = createPlanningContext(observer.snapshot, previousIndexes);
  await observer.observeRole();
  const assessment = await assessSet(observer, { ...reconciler.context, removedIndexes });
  // Once a child has written, it is too late to refuse, and the scheduler waits for a transient cause to end.
  const ignored = reconciler.writer.hasBegun ? assessment.transientErrors : [];
  planned.assessment = { ...assessment, errors: assessment.errors.filter((error) => !ignored.includes(error)) };
  reconciler.context = planned.assessment.context;
}

export class RolloutProvider implements dynamic.ResourceProvider {
  constructor(
    private readonly runtime: Runtime,
    private readonly sessions: Sessions,
    private readonly masker: SecretMasker,
  ) {}

  async check(olds: Partial<RolloutInputs>, news: RolloutInputs): Promise<dynamic.CheckResult> {
    const session = this.sessions.get(news.ownershipId);
    const wasPlanSkipped = !session.planned;
    session.isInProgram = true;
    // Plan could not read IONOS, and has said so.
    if (wasPlanSkipped && hasUnknown(news.pins)) return { inputs: news };
    assertNotRemediated(session.checked?.spec, news.spec);
    const planned = await this.getPlannedSet(news);
    const { reconciler } = planned;
    await this.logRemovedSets(planned);
    // A run that targets only Rollout covers every replica.
    const coversAll = wasPlanSkipped && session.checkedChildren.size === 0;
    const skippedKeys = coversAll ? [] : Object.keys(news.members).filter((key) => !session.checkedChildren.has(key));
    const skippedIndexes = new Set(skippedKeys.flatMap((key) => parseChildKey(key).index ?? []));
    reconciler.context = { ...reconciler.context, skippedIndexes };
    const hasReplacements = addReplacements(planned, olds, news.members, session.createdChildren);
    const hasFlags = hasReplacements || skippedIndexes.size > 0 || wasPlanSkipped;
    if (!hasFlags && !planned.isOutdated) return { inputs: news };
    await reassess(planned);
    const { report, errors } = planned.assessment;
    // Outside preview the engine has replaced the child already. The update refuses instead, so that the request is dropped.
    if (errors.length > 0 && (!hasReplacements || hasUnknown(news.members))) return toCheckFailure(errors);
    this.runtime.log(
      `${hasFlags ? "With this run's flags" : "Corrected with the ids in the state"}:\n${formatReport(report)}`,
    );
    return { inputs: toWireFormat({ ...news, report: maskReport(report, this.masker) }) };
  }

  async diff(_id: string, olds: StoredRollout, news: RolloutInputs): Promise<dynamic.DiffResult> {
    const session = this.sessions.get(news.ownershipId);
    if (session.planned) await this.applyObservations(session.planned, olds);
    if (session.planned && session.isInProgram && !hasUnknown(news.spec)) this.logEstimate(session.planned, olds);
    const pickInputs = ({ formatVersion, spec, salt, members, pins }: RolloutInputs): unknown => [
      formatVersion,
      spec,
      salt,
      members,
      pins.secretPaths,
    ];
    if (hasUnknown(news) || !isDeepStrictEqual(pickInputs(olds), pickInputs(news))) return { changes: true };
    // A refresh that found no datacenter.
    if (!session.isInProgram && !session.refreshed) return { changes: true };
    const { reconciler, assessment } = await this.getPlannedSet(news);
    const { observer } = reconciler.writer;
    if (assessment.hasWork || observer.hasReadIdentity !== loadObservations(olds).hasReadIdentity)
      return { changes: true };
    if (!olds.isStable && observer.snapshot.health.size === 0) await observer.probeReplicas();
    const status = buildSetStatus(observer.snapshot);
    const listStatuses = ({ replicas }: SetStatus): string[] => replicas.map((replica) => replica.status);
    const healthDiffers =
      observer.snapshot.health.size > 0 && !isDeepStrictEqual(listStatuses(olds), listStatuses(status));
    return { changes: healthDiffers || !isDeepStrictEqual(omitHealth(olds), omitHealth(status)) };
  }

  async create(inputs: RolloutInputs): Promise<dynamic.CreateResult> {
    const id = computeDigest(12, inputs.ownershipId);
    return { id, outs: await this.run(id, {}, inputs) };
  }

  async update(id: string, olds: StoredRollout, news: RolloutInputs): Promise<dynamic.UpdateResult> {
    return { outs: await this.run(id, olds, news) };
  }

  /** Never waits, and needs neither the cluster nor a healthy replica. */
  async read(id: string, state: StoredRollout): Promise<dynamic.ReadResult> {
    addSetSecrets(this.masker, state.spec, state.pins);
    const observer = await observeStoredSet(this.runtime, state, state, this.sessions.shareLists(this.runtime));
    if (!observer) return { id, props: { ...state, replicas: [], active: null, isStable: false, isUpdated: false } };
    this.sessions.get(state.ownershipId).refreshed = observer;
    // The refresh overwrites the outputs from which an interrupted run is reconstructed.
    const interrupted = reconstructInterruptedRun(observer.cache.writerToken, observer.snapshot, state);
    const history = interrupted ? compactHistory([...(state.history ?? []), interrupted], this.masker) : state.history;
    return { id, props: toWireFormat({ ...state, ...buildOutputs(observer, state), history }) };
  }

  /** Deletes only stale targets, whose addresses no other resource knows. */
  async delete(_id: string, state: StoredRollout): Promise<void> {
    const session = this.sessions.get(state.ownershipId);
    const config = loadConfig(state);
    addSetSecrets(this.masker, state.spec, config.persisted);
    if (!session.isInProgram) {
      session.undeletedChildren = new Set(Object.keys(state.members));
      if (!config.spec.keepOnDelete && !config.spec.observeOnly)
        session.teardown ??= Teardown.open(this.runtime, config, loadObservations(state).knownIds);
    }
    const { writer, traffic } = (session.isInProgram ? session.planned?.reconciler : await session.teardown) ?? {};
    if (writer?.snapshot.config.spec.observeOnly) return;
    await writer?.guarded.lock.runAndRelease(async () => traffic?.removeStaleTargets(listFormerAddresses(state)));
  }

  /** Returns Plan's, unless `--target` has skipped Plan. */
  private async getPlannedSet(inputs: RolloutInputs): Promise<PlannedSet> {
    const session = this.sessions.get(inputs.ownershipId);
    if (session.planned) return session.planned;
    const config = loadConfig(inputs);
    addSetSecrets(this.masker, inputs.spec, config.persisted);
    const observer =
      (session.isInProgram ? undefined : session.refreshed) ?? (await observeServerSet(this.runtime, config));
    if (!observer)
      throw new Failure(
        `IONOS no longer has the datacenter ${config.persisted.datacenterId}. Give another, or destroy the stack.`,
      );
    await observer.observeRole();
    const assessment = await assessSet(observer, createPlanningContext(observer.snapshot));
    const reconciler = new Reconciler(new SetWriter(this.runtime, observer), assessment.context);
    session.planned = {
      reconciler,
      assessment,
      initialSnapshot: observer.snapshot,
      previousIndexes: listIndexes(config.persisted),
    };
    return session.planned;
  }

  /** Plan is stored before a run, so only Rollout's state has what that run created and read. */
  private async applyObservations(planned: PlannedSet, olds: StoredRollout): Promise<void> {
    const { observer } = planned.reconciler.writer;
    const { knownIds, hasReadIdentity } = loadObservations(olds);
    const changesRole = hasReadIdentity && observer.snapshot.role.source === "fallback";
    observer.hasReadIdentity ||= hasReadIdentity;
    if (!(await observer.cache.addKnownIds(knownIds)) && !changesRole) return;
    await reassess(planned);
    const { report, errors } = planned.assessment;
    if (errors.length > 0) throw new Failure(formatValidationErrors(errors));
    this.runtime.log(`Corrected with the state of the last run:\n${formatReport(report)}`);
  }

  /** Plan cannot do this, because only Rollout's state has the history. */
  private logEstimate({ assessment: { report } }: PlannedSet, { history }: StoredRollout): void {
    const estimate = estimatePlan(report, history);
    if (estimate) this.runtime.log(formatEstimate(report.set, estimate));
  }

  private async logRemovedSets({ reconciler: { writer }, identity }: PlannedSet): Promise<void> {
    const names = identity
      ? await listRemovedSetNames(writer.observer, identity, (id) => this.sessions.get(id).isInProgram)
      : [];
    for (const name of names) {
      this.runtime.log(
        `The set ${name} of this stack is not in the program so far. If it has left it, this run deletes its servers and boot volumes, and the data volumes ` +
          `whose deleteRule says so. If ${writer.getName()} is its new name, add the option aliases: [{ name: "${name}" }] to keep them.`,
      );
    }
  }

  private async run(id: string, olds: Partial<StoredRollout>, inputs: RolloutInputs): Promise<StoredRollout> {
    const { report, ...stored } = inputs;
    const planned = await this.getPlannedSet(inputs);
    const { reconciler, assessment, initialSnapshot } = planned;
    const { writer } = reconciler;
    const { observer, guarded, recorder } = writer;
    addReplacements(planned, olds, inputs.members, this.sessions.get(inputs.ownershipId).createdChildren);
    const { forcedActions } = reconciler.context;
    const buildState = (outcome: Pick<RunRecord, "result" | "error">): StoredRollout => {
      const interrupted = reconstructInterruptedRun(recorder.previousToken, initialSnapshot, olds);
      const record = buildRunRecord({
        ...outcome,
        startedAtMs: recorder.startedAtMs,
        endedAtMs: Date.now(),
        initialSnapshot,
        finalSnapshot: observer.snapshot,
        report: assessment.report,
        forcedActions,
        jobs: recorder.jobs,
      });
      const history = compactHistory([...(olds.history ?? []), interrupted, record], this.masker);
      return toWireFormat({ ...stored, ...buildOutputs(observer, olds, reconciler.context.removedIndexes), history });
    };
    try {
      if (assessment.errors.length > 0) throw new Failure(formatValidationErrors(assessment.errors));
      if (assessment.hasWrites) await writer.begin();
      if (writer.snapshot.config.spec.observeOnly) await observer.probeReplicas();
      else await reconciler.reconcile(listFormerAddresses(olds));
      await observer.observeRole();
      await guarded.lock.release();
      return buildState({ result: "succeeded" });
    } catch (error) {
      // After any other error a request may be outstanding, and the next command has to look for it.
      if (error instanceof UpdateFailed) await guarded.lock.release().catch(() => {});
      // With these three fields the engine saves the outputs, and calls `update` in the next run.
      const failure =
        error instanceof Failure ? error : new Error(error instanceof Error ? error.stack : getErrorMessage(error));
      const message = getErrorMessage(error);
      const properties = buildState({ result: error instanceof Cancelled ? "cancelled" : "failed", error: message });
      // What this run has failed to delete may not be listed yet when the next run begins.
      const knownIds = mergeKnownIds(observer.cache.unlistedIds, collectKnownIds(observer.snapshot));
      properties.observed = { ...loadObservations(properties), knownIds };
      throw Object.assign(failure, { id, properties, reasons: [message] });
    }
  }
}
