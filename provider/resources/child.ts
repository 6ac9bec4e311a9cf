// A Server, BootVolume, Nic, DataVolume or Lan of a set. The engine never replaces one by itself, so no pending delete
// can reach a resource in use. A child applies the changes that disrupt no guest, and leaves the others to Rollout.

import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { dynamic } from "@pulumi/pulumi";
import { includesIndex } from "../../spec/indexes";
import { Failure } from "../errors";
import type { Reconciler } from "../execution/reconciler";
import { assertStopped, Teardown } from "../execution/teardown";
import { getReplica } from "../model/snapshot";
import { observeServerSet } from "../observation/observer";
import { diffSharedResources, planBootVolumeCreate } from "../planning/creates";
import { describeLostVolume } from "../planning/preflight/volumes";
import { needsNewBootVolume } from "../planning/replica-diff";
import { needsRestoredVolume } from "../planning/restore";
import { addSetSecrets, type SecretMasker } from "../report/secrets";
import type { Runtime } from "../runtime";
import { toWireFormat } from "../state/pulumi-state";
import { findDataVolume, formatTag, hashName, LABELS } from "../state/tags";
import { assertNotRemediated, reportChangedInputs, toCheckFailure } from "./check-result";
import { applyChild } from "./child-changes";
import {
  buildChildContext,
  type ChildInputs,
  type ChildState,
  getChildSettings,
  isContextCurrent,
  loadChildConfig,
  NEW_RESOURCE_SUFFIX,
  observeChild,
  parseChildKey,
  pickSettings,
} from "./child-state";
import type { Session, Sessions } from "./sessions";

/** Returns whether IONOS differs from the program in this child, and this run will change that. */
function hasWork(reconciler: Reconciler, member: string): boolean {
  const { index, resource } = parseChildKey(member);
  const { snapshot } = reconciler.writer;
  if (index === undefined)
    return (
      !snapshot.config.spec.observeOnly && diffSharedResources(snapshot).some((change) => change.resource === resource)
    );
  const { diff, deferral, isExcluded } = reconciler.planReplica(index);
  const { server } = diff.observed;
  if (isExcluded || !server) return !isExcluded;
  if (
    diff.changes.some(
      ({ phase, ...change }) =>
        change.resource === resource && phase !== "tagging" && (!deferral || phase === "beforeRollout"),
    )
  )
    return true;
  // The child creates a volume ahead of the window, so that its state has the id before the next run could repeat that.
  if (deferral?.kind === "window" && resource === "boot")
    return planBootVolumeCreate(snapshot.config, diff) !== undefined;
  if (resource.startsWith("disk/"))
    return diff.desired.dataVolumes.some(
      (volume) => `disk/${volume.name}` === resource && needsRestoredVolume(diff.observed, volume),
    );
  if (deferral) return false;
  if (resource === "boot") return needsNewBootVolume(diff);
  return (
    diff.newServerReasons.length > 0 ||
    (resource === "server" && (diff.restartCauses.length > 0 || server.running !== diff.desired.running))
  );
}

/** A data volume whose create is pending or has failed has held no data. */
async function assertVolumeNotLost(
  { writer }: Reconciler,
  index: number,
  name: string,
  volumeId: string,
): Promise<void> {
  const { snapshot, observer } = writer;
  const { config } = snapshot;
  const reason = describeLostVolume(config, writer.getName(index), name, volumeId);
  if (!reason || config.spec.observeOnly || findDataVolume(getReplica(snapshot, index), name)) return;
  const tag = formatTag(config.persisted.ownershipId, { kind: "data", index, nameHash: hashName(name) });
  if (
    observer.cache.pendingRequests.some(({ body }) => body.includes(tag)) ||
    (await observer.datacenter.hasCreateFailed(volumeId, tag))
  )
    return;
  throw new Failure(reason);
}

export class ChildProvider implements dynamic.ResourceProvider {
  constructor(
    private readonly runtime: Runtime,
    private readonly sessions: Sessions,
    private readonly masker: SecretMasker,
  ) {}

  async check(olds: Partial<ChildInputs>, news: ChildInputs): Promise<dynamic.CheckResult> {
    const { set, member, __provider, ...others } = news;
    // The component passes empty secrets for the settings that have to be stored as secrets.
    const added = Object.keys(others).filter((key) => others[key] !== "");
    const transformFix =
      "a transform cannot set this on a child of a ServerSet. Use the set's arguments or replicaOverrides, or transform the `spec` of its Plan.";
    if (added.length > 0) return toCheckFailure(added.map((path) => ({ path, reason: transformFix })));
    const session = this.sessions.get(set);
    const snapshot = session.planned?.reconciler.writer.snapshot;
    const isTagged = (ownershipId: string): boolean =>
      [...(snapshot?.inventory.labels.values() ?? [])].some((labels) => labels[LABELS.owner]?.startsWith(ownershipId));
    // A replaced Plan loses its persisted state. If the set or its stack was ever renamed, it then derives another id.
    if (olds.set && olds.set !== set && isTagged(olds.set)) {
      this.sessions.get(olds.set).isInProgram = true;
      const reason = `would change from ${olds.set}, and the set would be recreated. Do not --replace its Plan. If that is done already, set ownershipId: "${olds.set}", adopt: true and the set's old name, and replace the Plan once more.`;
      return toCheckFailure([{ path: "ownershipId", reason }]);
    }
    const settings = toWireFormat(
      snapshot ? getChildSettings(snapshot, member, session.planned?.isSaltUnknown) : pickSettings(member, olds),
    );
    session.isInProgram = true;
    session.checkedChildren.set(member, settings);
    return { inputs: toWireFormat({ set, member, __provider, ...settings }) };
  }

  async diff(_id: string, olds: ChildState, news: ChildInputs): Promise<dynamic.DiffResult> {
    const { set, member } = news;
    const { planned } = this.getCheckedSession(news);
    const differs = olds.set !== set || !isDeepStrictEqual(pickSettings(member, olds), pickSettings(member, news));
    if (!planned || olds.set !== set) return { changes: differs };
    const { reconciler } = planned;
    const { index, type, name } = parseChildKey(member);
    const knownIds = olds.context?.knownIds ?? (olds.volumeId ? { volume: { [olds.volumeId]: "" } } : {});
    if (await reconciler.writer.observer.cache.addKnownIds(knownIds)) planned.isOutdated = true;
    if (type === "DataVolume" && olds.volumeId)
      await assertVolumeNotLost(reconciler, Number(index), name, olds.volumeId);
    const { config } = reconciler.writer.snapshot;
    return differs
      ? reportChangedInputs(olds.context?.pins, config.persisted)
      : { changes: !isContextCurrent(olds.context, config) || hasWork(reconciler, member) };
  }

  /** The random suffix of the id is how Rollout learns of a `--replace`, even after a kill. */
  async create(inputs: ChildInputs): Promise<dynamic.CreateResult> {
    const { createdChildren, planned } = this.sessions.get(inputs.set);
    createdChildren.add(inputs.member);
    const isNew = planned && !observeChild(planned.initialSnapshot, inputs.member).observed;
    const id = `${inputs.member}/${randomBytes(3).toString("hex")}${isNew ? NEW_RESOURCE_SUFFIX : ""}`;
    return { id, outs: await this.apply(inputs) };
  }

  async update(_id: string, olds: ChildState, news: ChildInputs): Promise<dynamic.UpdateResult> {
    return { outs: await this.apply(news, olds) };
  }

  /** A lost data volume stays in the state, so that `up` refuses to replace it with an empty one. */
  async read(id: string, state: ChildState): Promise<dynamic.ReadResult> {
    const { context, member } = state;
    if (!context) return { id, props: state };
    const session = this.sessions.get(state.set);
    session.childObserver ??= observeServerSet(this.runtime, loadChildConfig(context), {
      sharedLists: this.sessions.shareLists(this.runtime),
    });
    const observer = await session.childObserver;
    await observer?.cache.addKnownIds(context.knownIds);
    const outputs = observer ? observeChild(observer.snapshot, member) : {};
    if (outputs.observed) return { id, props: toWireFormat({ ...state, ...outputs }) };
    const mayExist =
      observer && (parseChildKey(member).type === "DataVolume" || observer.cache.pendingRequests.length > 0);
    return mayExist ? { id, props: toWireFormat({ ...state, observed: undefined }) } : {};
  }

  async delete(_id: string, state: ChildState): Promise<void> {
    const session = this.sessions.get(state.set);
    if (session.isInProgram) return this.deleteFromSet(session, state);
    session.undeletedChildren?.delete(state.member);
    session.hasDeletedFormat1Child ||= !state.context;
    if (!state.context) return;
    const config = loadChildConfig(state.context);
    addSetSecrets(this.masker, state.context.spec, config.persisted);
    if (config.spec.keepOnDelete || config.spec.observeOnly || state.deleteRule === "NEVER") return;
    session.teardown ??= Teardown.open(this.runtime, config);
    const teardown = await session.teardown;
    await teardown?.addContext(config, state.context.knownIds);
    // Waiting would hold one of the engine's few slots for each replica, so Plan's delete waits for all.
    await teardown?.deleteChild(parseChildKey(state.member));
  }

  /** The set stays, so this is a scale-in, a `--replace`, or an entry that has left a list. */
  private async deleteFromSet({ planned, checkedChildren }: Session, state: ChildState): Promise<void> {
    const key = parseChildKey(state.member);
    if (checkedChildren.has(state.member)) return;
    if (!planned)
      throw new Failure(
        `${state.member} can be deleted only together with the set's Plan and Rollout. Run \`pulumi up\` without --target or --exclude.`,
      );
    const { writer, traffic, remover } = planned.reconciler;
    const { spec, persisted } = writer.snapshot.config;
    const { index, type, name } = key;
    const isDesired =
      index === undefined ? spec.lans.some((lan) => lan.name === name) : includesIndex(persisted, index);
    // Rollout removes a NIC or a data volume from a replica that stays, in its update.
    if (isDesired || spec.observeOnly || (!state.context && type !== "Server" && type !== "Lan")) return;
    const disposable = spec.dataVolumes.flatMap((volume) =>
      volume.deleteRule === "NEVER" ? [] : (`disk/${volume.name}` as const),
    );
    if (type === "DataVolume" && !disposable.some((resource) => resource === key.resource)) return;
    const teardown = new Teardown(writer, traffic, remover);
    await writer.guarded.lock.runAndRelease(async () => {
      if (index !== undefined && type === "Server") assertStopped(writer, index);
      // The children of format 1 have no dependencies that order their deletes, so the Server deletes its volumes too.
      for (const resource of state.context || type === "Lan"
        ? [key.resource]
        : [key.resource, "boot" as const, ...disposable])
        await remover.waitForDeletions(
          await teardown.deleteChild({ index, resource }, spec.keepOnDelete && type !== "Lan"),
        );
      if (index !== undefined && type === "Server" && !spec.keepOnDelete) await teardown.releaseIpBlocks(index);
    });
  }

  private getCheckedSession(inputs: ChildInputs): Session {
    const session = this.sessions.get(inputs.set);
    assertNotRemediated(session.checkedChildren.get(inputs.member), pickSettings(inputs.member, inputs));
    return session;
  }

  private async apply(inputs: ChildInputs, olds?: ChildState): Promise<ChildState> {
    const { planned } = this.getCheckedSession(inputs);
    if (!planned) return { ...olds, ...inputs };
    const { reconciler } = planned;
    const outputs = hasWork(reconciler, inputs.member)
      ? await applyChild(planned, inputs.member)
      : observeChild(reconciler.writer.snapshot, inputs.member);
    const lostVolume = parseChildKey(inputs.member).type === "DataVolume" ? { volumeId: olds?.volumeId } : {};
    return toWireFormat({
      ...inputs,
      ...lostVolume,
      ...outputs,
      context: buildChildContext(
        reconciler.writer.snapshot,
        inputs.member,
        outputs,
        reconciler.writer.observer.cache.unlistedIds,
      ),
    });
  }
}
