import type { Reconciler } from "../execution/reconciler";
import type { Teardown } from "../execution/teardown";
import type { SetSnapshot } from "../model/snapshot";
import type { SetObserver } from "../observation/observer";
import { createListCache, SharedLists } from "../observation/shared-lists";
import type { Identity } from "../planning/persisted-state";
import type { Runtime } from "../runtime";
import type { Assessment } from "./assessment";

export interface PlannedSet {
  reconciler: Reconciler;
  assessment: Assessment;
  /** What IONOS held before this command wrote to it. */
  initialSnapshot: SetSnapshot;
  /** The replicas that existed in the previous state. */
  previousIndexes: readonly number[];
  /** The set is new, so a preview does not know the salt that `up` will draw. */
  isSaltUnknown?: boolean;
  /** Present for a set without a previous state. */
  identity?: Identity;
  /** Ids from the state of a child have revealed a resource that the plan lacks. */
  isOutdated?: boolean;
}

/** What the resources of one set share within one `pulumi` command. No later command depends on any of it. */
export class Session {
  /** Only `preview` and `up` call `check`. After that, no `delete` may tear the set down. */
  isInProgram = false;
  /** The URN and the arguments that Plan has checked. */
  checked?: { urn?: string; spec: unknown };
  /** Set by Plan's `check`, unless `--target` skips Plan or too many values are unknown. */
  planned?: PlannedSet;
  /** By key: the children that this command covers, with the inputs that `check` returned. */
  readonly checkedChildren = new Map<string, object>();
  /** The keys of the children that this command has created, which includes a `--replace`. */
  readonly createdChildren = new Set<string>();
  /** What Rollout's `read` saw. A refresh calls `diff` next, which need not read again. */
  refreshed?: SetObserver;
  /** The one read that the children share in a refresh. */
  childObserver?: Promise<SetObserver | undefined>;
  teardown?: Promise<Teardown | undefined>;
  /** The children of a deleted Rollout that have not been deleted yet. Format 1 has no other sign of a retained one. */
  undeletedChildren?: Set<string>;
  hasDeletedFormat1Child = false;
}

export class Sessions {
  private readonly byOwnershipId = new Map<string, Session>();
  private readonly listCache = createListCache();

  get(ownershipId: string): Session {
    return this.byOwnershipId.getOrInsertComputed(ownershipId, () => new Session());
  }

  /** For an observation on which no write is planned. */
  shareLists(runtime: Runtime): SharedLists {
    return new SharedLists(this.listCache, runtime.ionos.api);
  }

  listPlanned(): PlannedSet[] {
    return [...this.byOwnershipId.values()].flatMap(({ planned }) => planned ?? []);
  }
}
