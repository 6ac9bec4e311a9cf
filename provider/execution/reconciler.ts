// A whole `up` of one set: from whatever the datacenter holds to what the program specifies.

import { formatValidationErrors } from "../../spec/validate";
import { awaitAll, Failure } from "../errors";
import { filterByPhase } from "../model/change";
import { isDas } from "../model/cloud";
import type { ServerOperation } from "../model/operation";
import { isOff, type ManagedBootVolume } from "../model/replica";
import { listDesiredIndexes, listTerminatingReplicas } from "../model/snapshot";
import type { FormerAddress } from "../planning/balancers";
import { planCleanup, planRetirements } from "../planning/cleanup";
import { planReplacementPreparation } from "../planning/operations";
import { mayNeedRebootToRecover, type PlanningContext, planForcedActions } from "../planning/policies";
import { runPreflight } from "../planning/preflight";
import { type ForcedAction, listBlockingServers } from "../planning/replica-diff";
import {
  buildReplicaUpdate,
  getSteadyRegistration,
  planReplica,
  planSet,
  type ReplicaPlan,
} from "../planning/set-plan";
import { formatDeferral } from "../report/plan";
import { formatChanges, formatVolume } from "../report/reasons";
import { LABELS } from "../state/tags";
import { waitUntil } from "../wait";
import { OperationExecutor, StepFailed } from "./executor";
import { UpdateQueue } from "./job-queues";
import { Provisioner } from "./provisioner";
import { ResourceRemover } from "./remover";
import { ReplicaJobs, UpdateFailed } from "./replica-jobs";
import { runRollout } from "./rollout";
import type { SetWriter } from "./set-writer";
import { TrafficManager } from "./traffic";
import { pruneVolumeSnapshots } from "./volume-snapshots";

/** A server without volumes, its NICs, and the boot volume that needs their slots take one round each. */
const MAX_PROVISIONING_ROUNDS = 6;
const STABLE_POLL_MS = 2000;

export class Reconciler {
  readonly traffic: TrafficManager;
  readonly provisioner: Provisioner;
  readonly remover: ResourceRemover;
  private readonly jobs: ReplicaJobs;

  /** `context` is that of the command's latest plan. */
  constructor(
    readonly writer: SetWriter,
    public context: PlanningContext,
  ) {
    this.traffic = new TrafficManager(writer);
    this.provisioner = new Provisioner(writer, (index) => this.planReplica(index));
    this.remover = new ResourceRemover(writer, this.traffic);
    this.jobs = new ReplicaJobs(writer, this.traffic, new OperationExecutor(writer, this.traffic, this.provisioner));
  }

  planReplica(index: number): ReplicaPlan {
    return planReplica(this.writer.snapshot, index, this.getCurrentContext());
  }

  /** `formerAddresses` are those that the replicas had after the last run. */
  async reconcile(formerAddresses: readonly FormerAddress[]): Promise<void> {
    const { writer, traffic } = this;
    await this.provisioner.finish();
    await this.replan();
    await traffic.removeStaleTargets(formerAddresses);
    await traffic.registerMissing(getSteadyRegistration(writer.snapshot, this.context));
    await this.remover.deleteServers(this.listPlans().flatMap(({ diff }) => listBlockingServers(diff)));
    await this.provision();
    await traffic.syncFloatingIps();
    await this.roll();
    this.context = { ...this.context, forcedActions: new Map() };
    await this.applyFinalChanges();
    await traffic.syncFloatingIps();
    await writer.observer.probeReplicas();
    await traffic.syncBalancers(getSteadyRegistration(writer.snapshot, this.context));
    await awaitAll([
      this.cleanUp(),
      pruneVolumeSnapshots(
        writer,
        this.listPlans().map(({ index }) => index),
      ),
    ]);
    await this.waitForAllReplicas();
    // From here on only the delete of their child resources may remove them, which Pulumi omits for a retained one.
    const terminating = listTerminatingReplicas(writer.snapshot).filter(({ index }) =>
      this.context.removedIndexes.has(index),
    );
    await awaitAll(
      terminating.flatMap(({ index, servers }) =>
        servers.map((server) => this.remover.setLabel(index, server, LABELS.retain)),
      ),
    );
  }

  private getCurrentContext(): PlanningContext {
    return { ...this.context, nowMs: Date.now() };
  }

  private listPlans(): ReplicaPlan[] {
    return listDesiredIndexes(this.writer.snapshot)
      .map((index) => this.planReplica(index))
      .filter(({ isExcluded }) => !isExcluded);
  }

  /** Time has passed since the plan, and the requests of earlier runs have ended. */
  private async replan(): Promise<void> {
    const { writer } = this;
    await writer.observer.probeReplicas(
      this.listPlans().flatMap(({ index, diff }) => (mayNeedRebootToRecover(diff) ? index : [])),
    );
    await writer.observer.observeRole();
    const reboots = [...planForcedActions(writer.snapshot, this.getCurrentContext())].filter(
      ([, { cause }]) => cause === "notReady",
    );
    this.context = { ...this.context, forcedActions: new Map([...this.context.forcedActions, ...reboots]) };
    const context = this.getCurrentContext();
    const { errors } = runPreflight(writer.snapshot, planSet(writer.snapshot, context), context);
    if (errors.length > 0) throw new Failure(formatValidationErrors(errors));
  }

  private async provision(): Promise<void> {
    const { provisioner } = this;
    for (let round = 0; round < MAX_PROVISIONING_ROUNDS; round++) {
      await provisioner.ensureSharedResources();
      await provisioner.ensureSharedResources("tagging");
      const requests = this.listPlans().flatMap(({ index, diff }) => [
        ...diff.desired.dataVolumes.map(({ name }) => provisioner.ensureDataVolume(index, name)),
        provisioner.ensureServer(index),
        provisioner.ensureBootVolume(index),
        provisioner.applyLiveChanges(index),
      ]);
      const [submitted] = await Promise.allSettled([awaitAll<unknown>(requests)]);
      const hasCreated = await provisioner.finish();
      if (submitted.status === "rejected") throw submitted.reason;
      if (!hasCreated && !submitted.value.includes(true)) return this.prepareReplacements();
    }
    throw new Failure(
      `${this.writer.getName()}: IONOS accepts a change and does not keep it, or another writer reverts it. \`pulumi preview\` shows which.`,
    );
  }

  private async prepareReplacements(): Promise<void> {
    const prepare = async (plan: ReplicaPlan): Promise<void> => {
      const { targetServer: server, observed } = plan.diff;
      // One that an earlier run has booted may have traffic.
      if (!server || server === observed.server || !isOff({ server }) || observed.checkpoint || plan.deferral) return;
      const update = buildReplicaUpdate(plan);
      await this.jobs.executor
        .runSteps(plan.index, (snapshot) => planReplacementPreparation(snapshot, update))
        .catch((error) => {
          throw error instanceof StepFailed ? error.cause : error;
        });
    };
    await awaitAll(this.listPlans().map(prepare));
  }

  private async roll(): Promise<void> {
    const forceRebuild = (index: number, action: ForcedAction): Promise<void> => {
      this.context = { ...this.context, forcedActions: new Map(this.context.forcedActions).set(index, action) };
      return this.provisioner.createReplacements(index);
    };
    const queue = new UpdateQueue(this.writer, this.jobs, () => this.getCurrentContext(), forceRebuild);
    await runRollout(this.writer, this.jobs, queue, this.context);
  }

  /** Applies what cannot be reverted, or only by a reboot, and the ownership tags. */
  private async applyFinalChanges(): Promise<void> {
    const applyChanges = async ({ index, diff }: ReplicaPlan): Promise<void> => {
      const { server, checkpoint } = diff.observed;
      if (!server?.hasBeenReady || checkpoint) return;
      const { id: serverId } = server;
      const [resizes = [], growths = []] = (["resize", "afterRollout"] as const).map((phase) =>
        diff.update ? [] : filterByPhase(diff.changes, phase),
      );
      if (resizes.length + growths.length > 0)
        this.writer.log(index, formatChanges([...resizes, ...growths]).join(", "));
      await this.writer.perform(index, [
        ...(resizes.length > 0 ? [{ kind: "resizeServer" as const, serverId, changes: resizes, reboots: false }] : []),
        ...[...growths, ...filterByPhase(diff.changes, "tagging")].map(
          (change): ServerOperation => ({ kind: "applyChange", serverId, change }),
        ),
      ]);
    };
    await awaitAll(this.listPlans().map(applyChanges));
  }

  private async cleanUp(): Promise<void> {
    const { writer } = this;
    const plans = this.listPlans();
    const cleanup = planCleanup(
      writer.snapshot,
      plans.map(({ diff }) => diff),
      this.context.removedIndexes,
    );
    const getPreviousVolumes = ({ diff }: ReplicaPlan): ManagedBootVolume[] =>
      diff.observed.bootVolumes.filter(
        (volume) => LABELS.owner in volume.labels && cleanup.bootVolumes.includes(volume),
      );
    // An earlier run may have updated a replica without reaching its final check.
    const unverified = plans.find(
      (plan) => plan.isRequired && plan.health !== "ready" && getPreviousVolumes(plan).length > 0,
    );
    const retained = new Set(unverified ? plans.flatMap(getPreviousVolumes) : []);
    if (unverified) writer.log(unverified.index, "not ready, so no previous boot volume is deleted");
    await this.remover.runCleanup({
      ...cleanup,
      servers: cleanup.servers.filter(
        ({ id }) => ![...retained].some((volume) => isDas(volume) && volume.serverId === id),
      ),
      bootVolumes: cleanup.bootVolumes.filter((volume) => !retained.has(volume)),
    });
    if (!unverified)
      await writer.write(undefined, "retain previous boot volumes", [
        plans.flatMap(({ diff }) => planRetirements(writer.snapshot, diff)),
      ]);
    for (const volume of cleanup.retainedVolumes)
      writer.log(undefined, `retained the data volume ${formatVolume(volume)}`);
  }

  private async waitForAllReplicas(): Promise<void> {
    const { writer } = this;
    const { waitFor, timeouts } = writer.snapshot.config.spec;
    if (waitFor !== "STABLE" && waitFor !== "UPDATED") return;
    const listNotReady = (): number[] =>
      this.listPlans().flatMap(({ index, isRequired, health }) => (isRequired && health !== "ready" ? index : []));
    if (listNotReady().length > 0) writer.log(undefined, "waiting until every replica is ready");
    const isStable = (): Promise<boolean> =>
      writer.observer.probeReplicas(listNotReady()).then(() => listNotReady().length === 0);
    await waitUntil(isStable, {
      timeoutMs: timeouts.readySeconds * 1000,
      intervalMs: STABLE_POLL_MS,
      signal: writer.runtime.signal,
    });
    await this.traffic.registerMissing(getSteadyRegistration(writer.snapshot, this.context));
    const reasons = listNotReady().map(
      (index) => `${writer.getName(index)}: ${writer.snapshot.health.get(index)?.message}`,
    );
    if (reasons.length > 0)
      throw new UpdateFailed(
        `waitFor is ${waitFor}, and not every replica is ready. ${reasons.slice(0, 5).join("; ")}.`,
      );
    const { index, deferral } = this.listPlans().find((plan) => plan.deferral) ?? {};
    if (deferral && waitFor === "UPDATED")
      throw new UpdateFailed(
        `waitFor is UPDATED, but the update of ${writer.getName(index)} is deferred, as ${formatDeferral(deferral)}. Use STABLE to let such a run succeed.`,
      );
  }
}
