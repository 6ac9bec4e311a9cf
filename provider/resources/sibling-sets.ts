// What concerns two sets of one stack.

import { isAddressSubstitution, listSubstitutionAddresses, normalizeAddress } from "../../spec/addresses";
import { getIndexLimit, getMaxRange } from "../../spec/indexes";
import { errorIf } from "../../spec/machine-rules";
import type { ValidationError } from "../../spec/validate";
import type { SetSnapshot } from "../model/snapshot";
import type { SetObserver } from "../observation/observer";
import { findNicLan } from "../planning/desired";
import { deriveOwnershipId, type Identity } from "../planning/persisted-state";
import { LABELS, OWNERSHIP_ID_LENGTH, parseTag } from "../state/tags";

const MAX_OTHER_SETS = 20;

function listLanIds(snapshot: SetSnapshot): number[] {
  return snapshot.config.spec.nics.flatMap((nic) => findNicLan(snapshot, nic)?.id ?? []);
}

/** Returns the addresses of each substitution, up to the count that autoscaling may reach. */
function listAddresses({ config: { spec } }: SetSnapshot): string[][] {
  const count = getIndexLimit(getMaxRange(spec));
  return spec.substitutions.map((entry) =>
    isAddressSubstitution(entry) ? listSubstitutionAddresses(entry, count).map(normalizeAddress) : [],
  );
}

export function validateSubstitutionOverlap(snapshot: SetSnapshot, other: SetSnapshot): ValidationError[] {
  const { name, datacenterId, ownershipId } = other.config.persisted;
  const { persisted } = snapshot.config;
  if (datacenterId !== persisted.datacenterId || ownershipId === persisted.ownershipId) return [];
  const lanId = listLanIds(snapshot).find((id) => listLanIds(other).includes(id));
  const usedAddresses = new Set(lanId === undefined ? [] : listAddresses(other).flat());
  return listAddresses(snapshot).flatMap((addresses, i) => {
    const address = addresses.find((candidate) => usedAddresses.has(candidate));
    const reason = `gives ${address} to a replica of ${persisted.name}, and the set ${name} uses it too, on LAN ${lanId}. Give each set its own cidr or addresses.`;
    return errorIf(address, `substitutions[${i}]`, reason);
  });
}

/** The engine calls no provider for a resource that a preview deletes, so a new set looks for one that it may replace. */
export async function listRemovedSetNames(
  observer: SetObserver,
  identity: Identity,
  isInProgram: (ownershipId: string) => boolean,
): Promise<string[]> {
  const serverIds = new Map<string, string>();
  for (const [id, labels] of observer.snapshot.inventory.labels) {
    const ownershipId = labels[LABELS.owner]?.slice(0, OWNERSHIP_ID_LENGTH) ?? "";
    if (parseTag(ownershipId, labels[LABELS.owner])?.kind === "server" && !isInProgram(ownershipId))
      serverIds.set(ownershipId, id);
  }
  const names = [...serverIds].slice(0, MAX_OTHER_SETS).map(async ([ownershipId, id]) => {
    const name = (await observer.datacenter.getServer(id))?.name.replace(/-\d+-\d+$/, "");
    return name && deriveOwnershipId({ ...identity, name }, observer.datacenter.id) === ownershipId ? [name] : [];
  });
  return (await Promise.all(names)).flat();
}
