// Opens the sets that `serverset volumes` works on: those of the stack, or a destroyed one.
import { awaitAll } from "../../provider/errors";
import { createLiveRuntime } from "../../provider/live-runtime";
import type { KnownIds, SetConfig } from "../../provider/model/config";
import { createDatacenterClient, observeServerSet, type SetObserver } from "../../provider/observation/observer";
import { listOwnSnapshots } from "../../provider/observation/volume-snapshots";
import { listImageReferences, NO_MANAGED_ENTRIES } from "../../provider/planning/persisted-state";
import { addSetSecrets, type SecretMasker } from "../../provider/report/secrets";
import type { Runtime } from "../../provider/runtime";
import { loadConfig, loadObservations } from "../../provider/state/pulumi-state";
import type { SetSpec } from "../../spec/resolved";
import { validate } from "../../spec/validate";
import { UsageError } from "../errors";
import { readConfig, readStack, type StoredStack } from "../status/stack";
import type { VolumesOptions } from "./command";
import { listRetainedVolumes, type RetainedItem, type SnapshotReferences, toSnapshotItem } from "./items";

export interface OpenSet {
  runtime: Runtime;
  config: SetConfig;
  isDestroyed: boolean;
  /** Pulumi's state has an operation that has not ended. */
  isStackBusy: boolean;
  /** Undefined if the datacenter was deleted, which leaves the snapshots. */
  observer?: SetObserver;
  /** From the observer's last read. */
  listItems(): RetainedItem[];
}

interface SetSource {
  config: SetConfig;
  knownIds?: KnownIds;
  isDestroyed?: boolean;
}

const NO_STACK: StoredStack = { sets: [], pendingCreates: [], bootImages: [], hasPendingOperations: false };

/** Its salt is constant, so that it owns the writer token that a killed prune has left. */
function buildDestroyedSet(datacenterId: string, ownershipId: string): SetSource {
  const spec = validate<SetSpec>("ServerSet", { datacenterId, server: {}, bootVolume: {}, nics: [] }).value;
  const persisted = {
    ...{ name: ownershipId, ownershipId, datacenterId, location: "", replicas: 0, managed: NO_MANAGED_ENTRIES },
    ...{ images: {}, canary: [], adopted: {}, formerNames: {} },
  };
  return { config: { spec, persisted, salt: "destroyed" }, isDestroyed: true };
}

function selectSources(sources: SetSource[], { datacenter, ownershipId }: VolumesOptions): SetSource[] {
  if (datacenter && ownershipId) {
    const isNamed = ({ config: { persisted } }: SetSource): boolean =>
      persisted.datacenterId === datacenter && persisted.ownershipId === ownershipId;
    return [sources.find(isNamed) ?? buildDestroyedSet(datacenter, ownershipId)];
  }
  if (datacenter || ownershipId) throw new UsageError("Give --datacenter and --ownership-id together.");
  if (sources.length > 0) return sources;
  throw new UsageError(
    "This stack has no ServerSet. For a destroyed set, give the --datacenter and --ownership-id that `pulumi destroy` printed.",
  );
}

function collectReferences(sources: readonly SetSource[], { bootImages }: StoredStack): SnapshotReferences {
  const setEntries = sources.flatMap(({ config: { spec, persisted } }) =>
    [...listImageReferences(spec)].map(
      ([reference, path]) => [persisted.images[reference]?.id ?? reference, `${path} of ${persisted.name}`] as const,
    ),
  );
  return new Map([...bootImages.map(({ image, name }) => [image, `image of ${name}`] as const), ...setEntries]);
}

export async function openSets(options: VolumesOptions, masker: SecretMasker): Promise<OpenSet[]> {
  const { stack } = options;
  const [stored, readValue] =
    stack === false ? [NO_STACK, (): undefined => undefined] : await Promise.all([readStack(stack), readConfig(stack)]);
  for (const { plan } of stored.sets) addSetSecrets(masker, plan.spec, plan.pins);
  const runtime = createLiveRuntime(readValue, (line) => console.error(masker.maskText(line)));
  const sources = stored.sets.map(({ plan, rollout = {} }) => ({
    config: loadConfig(plan),
    knownIds: loadObservations(rollout).knownIds,
  }));
  const references = collectReferences(sources, stored);
  const openSet = async ({ config, knownIds, isDestroyed = false }: SetSource): Promise<OpenSet> => {
    const datacenter = createDatacenterClient(runtime, config);
    const observer = (await datacenter.getLocation())
      ? await observeServerSet(runtime, config, { knownIds })
      : undefined;
    if (!observer)
      runtime.log(`IONOS has no datacenter ${datacenter.id} for these credentials, so only snapshots are listed.`);
    const snapshots = await listOwnSnapshots(datacenter, config.persisted);
    const listItems = (): RetainedItem[] =>
      [
        ...(observer ? listRetainedVolumes(observer.snapshot) : []),
        ...snapshots.map((snapshot) => toSnapshotItem(snapshot, references)),
      ].sort((a, b) => a.kind.localeCompare(b.kind) || a.name.localeCompare(b.name, "en", { numeric: true }));
    return { runtime, config, isDestroyed, isStackBusy: stored.hasPendingOperations, observer, listItems };
  };
  return awaitAll(selectSources(sources, options).map(openSet));
}
