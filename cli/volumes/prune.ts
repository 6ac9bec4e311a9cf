// Selects and deletes retained items.
import { SetWriter } from "../../provider/execution/set-writer";
import { listServers } from "../../provider/model/snapshot";
import type { Write } from "../../provider/model/writes";
import { createDatacenterClient } from "../../provider/observation/observer";
import { getOwnerId } from "../../provider/state/writer-token";
import { UsageError } from "../errors";
import type { RetainedItem } from "./items";
import type { OpenSet } from "./sets";

export interface SetItem {
  set: OpenSet;
  item: RetainedItem;
}

/** Only the stack that manages a set knows what its program uses. Taking the writer token would stop a running `up`. */
function assertPrunable({ observer, config, isDestroyed, isStackBusy }: OpenSet): void {
  const { name } = config.persisted;
  const token = observer?.cache.writerToken;
  const hasServers = observer !== undefined && listServers(observer.snapshot).length > 0;
  if (token ? token.ownerId !== getOwnerId(config.salt) : isDestroyed && hasServers)
    throw new UsageError(`The set ${name} is managed by another stack. Run this command there.`);
  if (token?.isReleased === false && isStackBusy)
    throw new UsageError(`A command on ${name} is running or was killed. Let it finish, or run \`pulumi up\` first.`);
}

export function listSetItems(sets: readonly OpenSet[]): SetItem[] {
  return sets.flatMap((set) => set.listItems().map((item) => ({ set, item })));
}

/** Throws unless each reference is the id or name of one item that may be deleted. */
export function selectItems(sets: readonly OpenSet[], references: readonly string[]): SetItem[] {
  const candidates = listSetItems(sets);
  const selectItem = (reference: string): SetItem => {
    const [match, duplicate] = candidates.filter(({ item }) => [item.id, item.name].includes(reference.trim()));
    if (!match)
      throw new UsageError(
        `"${reference}" is not a retained volume or snapshot of a set. \`serverset volumes\` lists those.`,
      );
    if (duplicate) throw new UsageError(`"${reference}" is the name of several items. Give the id of one.`);
    assertPrunable(match.set);
    if (match.item.inUse) throw new UsageError(`${match.item.name} cannot be pruned: ${match.item.inUse}.`);
    return match;
  };
  return [...new Set(references.map(selectItem))];
}

function toDeleteWrite({ kind, id, name }: RetainedItem): Write {
  return kind === "snapshot"
    ? { kind: "deleteSnapshot", snapshotId: id, name }
    : { kind: "deleteVolume", volumeId: id };
}

/** `onDeleted` is called for each item, so that a later failure leaves a record. */
export async function pruneItems(
  set: OpenSet,
  items: readonly RetainedItem[],
  onDeleted: (item: RetainedItem) => void,
): Promise<void> {
  const writer = set.observer && new SetWriter(set.runtime, set.observer);
  const datacenter = createDatacenterClient(set.runtime, set.config);
  const deleteItem = async (item: RetainedItem): Promise<void> => {
    const step = `delete ${item.name}`;
    if (writer) await writer.write(undefined, step, [[toDeleteWrite(item)]]);
    // Without a datacenter there is no writer token, and no set that could write.
    else if ((await datacenter.getSnapshot(item.id))?.name === item.name)
      await datacenter.perform(toDeleteWrite(item), step);
    else throw new UsageError(`The snapshot ${item.name} has been renamed or deleted.`);
    onDeleted(item);
  };
  await writer?.begin();
  try {
    // The selection has to hold in what was read under the writer token.
    for (const { item } of selectItems(
      [{ ...set, isStackBusy: false }],
      items.map(({ id }) => id),
    ))
      await deleteItem(item);
  } finally {
    await (set.isDestroyed ? writer?.guarded.lock.deleteToken() : writer?.guarded.lock.release());
  }
}
