// Derives a set's persisted state for this run from the previous one, IONOS, the identity ConfigMap and the metrics.
import { randomBytes } from "node:crypto";
import { errorIf } from "../../spec/machine-rules";
import type { SetSpec } from "../../spec/resolved";
import type { ValidationError } from "../../spec/validate";
import { DatacenterClient } from "../clients/ionos/datacenter";
import { type PersistedState, type SetConfig, withPersisted } from "../model/config";
import { listServers, type SetSnapshot } from "../model/snapshot";
import { assertDatacenterDeleted, observeServerSet, type SetObserver } from "../observation/observer";
import type { SharedLists } from "../observation/shared-lists";
import { findImageInUse, planAdoption } from "../planning/adoption";
import { resolveImage } from "../planning/images";
import {
  carryOverState,
  chooseCanaries,
  deriveCloudName,
  deriveOwnershipId,
  type Identity,
  listImageReferences,
  NO_MANAGED_ENTRIES,
} from "../planning/persisted-state";
import { UNKNOWN_ROLE_FIX } from "../planning/preflight";
import { formatList } from "../report/format";
import { listCanaryNotes } from "../report/notes";
import type { Runtime } from "../runtime";
import { getOwnerId } from "../state/writer-token";
import type { Catalog } from "./assessment";
import { autoscale, getInitialReplicaCount } from "./replica-count";

export type PreviousState = Omit<SetConfig, "spec">;

export interface SetSetup {
  observer: SetObserver;
  catalog: Catalog;
  warnings: string[];
  /** It quotes metrics, which differ between a preview and its `up`. */
  scalingNote?: string;
}

function createCatalog(datacenter: DatacenterClient, imageReferences: string[]): Catalog {
  let images: ReturnType<Catalog["listImages"]> | undefined;
  let contract: ReturnType<Catalog["getContract"]> | undefined;
  let properties: ReturnType<Catalog["getProperties"]> | undefined;
  return {
    listTemplates: () => datacenter.listTemplates(),
    getProperties: () => (properties ??= datacenter.getProperties()),
    listImages: () => (images ??= datacenter.listImages(imageReferences)),
    getContract: () => (contract ??= datacenter.getContract()),
  };
}

function validateImmutableArguments(spec: SetSpec, persisted: PersistedState): ValidationError[] {
  const fix =
    "Restore it. To start from scratch, give the ServerSet another name in the program: that creates a new set and deletes this one.";
  return (["datacenterId", "name", "ownershipId"] as const).flatMap((field) =>
    errorIf(
      spec[field] !== undefined && spec[field] !== persisted[field],
      field,
      `is ${persisted[field]} for this set, and cannot change. ${fix}`,
    ),
  );
}

function validateTakeover(snapshot: SetSnapshot, hasPreviousState: boolean): ValidationError[] {
  const { spec, persisted } = snapshot.config;
  const names = formatList(
    listServers(snapshot).map(({ name }) => name),
    3,
  );
  const reason = hasPreviousState
    ? `another ServerSet has adopted ${names}. Remove this one from the program, which deletes nothing, or set adopt: true to take them back.`
    : `${names} already carry this set's ownership tag (${persisted.ownershipId}), but this stack's state does not know them. ` +
      "If the state was lost, or the set was retained at its destroy, set adopt: true. If another backend manages them, give this set another name. With --replace on the set's Plan, drop that flag.";
  return errorIf(names && !spec.adopt, "adopt", reason);
}

/** Adds each image reference that has not been resolved before to `images`. */
async function resolveImages(
  spec: SetSpec,
  location: string,
  images: PersistedState["images"],
  datacenter: DatacenterClient,
  catalog: Catalog,
): Promise<ValidationError[]> {
  const errors: ValidationError[] = [];
  for (const [reference, path] of listImageReferences(spec)) {
    if (Object.hasOwn(images, reference)) continue;
    const listed = resolveImage(reference, location, await catalog.listImages());
    // Servers may still run an image that IONOS has deleted.
    const image =
      typeof listed === "string" && spec.adopt
        ? (findImageInUse(reference, await datacenter.listServers()) ?? listed)
        : listed;
    if (typeof image === "string") errors.push({ path, reason: image });
    else images[reference] = image;
  }
  return errors;
}

export async function setUpSet(
  runtime: Runtime,
  spec: SetSpec,
  inputs: { identity: Identity; protect?: boolean; secretPaths?: string[][] },
  stored: PreviousState | undefined,
  sharedLists?: SharedLists,
): Promise<SetSetup | ValidationError[]> {
  const name = spec.name ?? stored?.persisted.name ?? deriveCloudName(inputs.identity.name);
  const createClient = (id: string): DatacenterClient => new DatacenterClient(runtime.ionos, id, name, spec.timeouts);
  const { datacenterId } = spec;
  const datacenter = createClient(datacenterId);
  const catalog = createCatalog(
    datacenter,
    [...listImageReferences(spec).keys()].map((reference) => stored?.persisted.images[reference]?.id ?? reference),
  );
  let previous = stored;
  if (
    stored &&
    stored.persisted.datacenterId !== datacenterId &&
    !(await createClient(stored.persisted.datacenterId).getLocation())
  ) {
    await assertDatacenterDeleted(createClient(stored.persisted.datacenterId), name, stored.persisted.contractNumber);
    previous = undefined;
  }
  const errors = previous ? validateImmutableArguments(spec, previous.persisted) : [];
  if (errors.length > 0) return errors;
  const location = previous?.persisted.location ?? (await catalog.getProperties())?.location;
  if (!location)
    return [
      {
        path: "datacenterId",
        reason: `IONOS has no datacenter ${datacenterId} for these credentials. Check the id and the contract.`,
      },
    ];
  const images = { ...previous?.persisted.images };
  errors.push(...(await resolveImages(spec, location, images, datacenter, catalog)));
  if (errors.length > 0) return errors;

  const persisted: PersistedState = {
    ...{ name, datacenterId, location, canary: [], managed: NO_MANAGED_ENTRIES, adopted: {}, formerNames: {} },
    ownershipId: spec.ownershipId ?? deriveOwnershipId(inputs.identity, datacenterId),
    ...previous?.persisted,
    images,
    replicas: getInitialReplicaCount(spec, previous?.persisted),
    givenReplicas: spec.replicas,
    excludedIndexes: spec.excludedIndexes,
    secretPaths: inputs.secretPaths,
  };
  const salt = previous?.salt ?? randomBytes(16).toString("hex");
  const observer = await observeServerSet(
    runtime,
    { spec, persisted, salt },
    { includesUnmanaged: Boolean(spec.adopt), sharedLists },
  );
  if (!observer)
    return [
      {
        path: "datacenterId",
        reason: `IONOS no longer has the datacenter ${datacenterId}. Give another, or destroy the stack.`,
      },
    ];
  const persist = (changes: Partial<PersistedState>): SetSnapshot => {
    observer.cache.setConfig(withPersisted(observer.snapshot.config, changes));
    return observer.snapshot;
  };
  const contractNumber =
    persisted.contractNumber === undefined ? ((await catalog.getContract())?.number ?? null) : persisted.contractNumber;
  const isOwner =
    previous !== undefined && (observer.cache.writerToken?.ownerId ?? getOwnerId(salt)) === getOwnerId(salt);
  if (!isOwner) errors.push(...validateTakeover(observer.snapshot, previous !== undefined));
  persist({ ...carryOverState(observer.snapshot), contractNumber });
  const warnings: string[] = [];
  if (spec.adopt) {
    const { adopted, formerNames, ...result } = planAdoption(observer.snapshot, isOwner, (adopted) =>
      persist({ adopted }),
    );
    errors.push(...result.errors);
    warnings.push(...result.warnings);
    persist({ adopted, formerNames });
  }
  const role = await observer.observeRole();
  const scaling = await autoscale(runtime, observer, previous?.persisted, Boolean(inputs.protect));
  const canary = chooseCanaries(persist({ ...scaling.changes, hasReadIdentity: observer.hasReadIdentity }));
  if (canary) warnings.push(...listCanaryNotes(persist({ canary }), previous?.persisted.canary ?? []));
  else errors.push({ path: "canary", reason: `a canary has to be PASSIVE, and ${role.message}. ${UNKNOWN_ROLE_FIX}` });
  return errors.length > 0 ? errors : { observer, catalog, warnings, scalingNote: scaling.note };
}
