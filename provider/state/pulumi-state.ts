// What the resources of a set store in Pulumi's state, and the migration of earlier formats. See docs/state.md.
import type { RunRecord } from "../../spec/history";
import type { PlanReport, SetStatus } from "../../spec/reports";
import type { SetSpec } from "../../spec/resolved";
import { validate } from "../../spec/validate";
import { Failure } from "../errors";
import type { KnownIds, PersistedState, SetConfig } from "../model/config";

/** The version of all that is stored, in Pulumi's state and in IONOS's names and labels. */
export const FORMAT_VERSION = 2;

export interface StoredConfig {
  formatVersion: number;
  /** The arguments as the program gave them. */
  spec: unknown;
  pins: PersistedState;
  salt: string;
}

export interface StoredRollout extends StoredConfig, SetStatus {
  ownershipId: string;
  /** The Pulumi id of each child, by its key. */
  members: Record<string, string>;
  /** Addresses that no replica has any more, and that are still targets of a load balancer. */
  strays?: { lan: number; ip: string }[];
  /** What the run learnt after Plan had been stored. */
  observed?: { knownIds: KnownIds; hasReadIdentity: boolean };
  /** The latest runs, oldest first. */
  history?: RunRecord[];
}

/** An older release would misread newer names and labels, and might then delete or reboot. */
export function checkFormatVersion({ formatVersion }: { formatVersion?: number }): void {
  if (typeof formatVersion === "number" && formatVersion > FORMAT_VERSION) {
    throw new Failure(
      `This stack's state has format ${formatVersion}, and this release of pulumi-ionos-serverset reads up to ${FORMAT_VERSION}. Upgrade the package.`,
    );
  }
}

/** Format 1 recorded only in the text of its last plan whether the identity ConfigMap existed. */
export function loadPersistedState({
  formatVersion,
  pins,
  spec,
  report,
}: StoredConfig & { report?: PlanReport }): PersistedState {
  if (formatVersion > 1 || !report || !(spec as Partial<SetSpec>).identityConfigMap) return pins;
  return { ...pins, hasReadIdentity: !report.active.endsWith("does not exist)") };
}

export function loadConfig(stored: StoredConfig): SetConfig {
  checkFormatVersion(stored);
  return {
    spec: validate<SetSpec>("ServerSet", stored.spec).value,
    persisted: loadPersistedState(stored),
    salt: stored.salt,
  };
}

/** Format 1 has the ids of servers and NICs only in the status, and shows a ConfigMap by any role but the fallback. */
export function loadObservations({
  observed,
  replicas = [],
  spec,
}: Partial<StoredRollout>): NonNullable<StoredRollout["observed"]> {
  if (observed) return observed;
  const { identityConfigMap, activeReplica } = (spec ?? {}) as Partial<SetSpec>;
  const hasReadIdentity =
    Boolean(identityConfigMap) &&
    activeReplica === undefined &&
    replicas.some(({ index, role }) => index > 0 && role === "ACTIVE");
  const server = Object.fromEntries(replicas.flatMap(({ serverId }) => (serverId ? [[serverId, ""]] : [])));
  return { hasReadIdentity, knownIds: { server } };
}

export function listFormerAddresses({
  replicas = [],
  strays = [],
}: Partial<StoredRollout>): NonNullable<StoredRollout["strays"]> {
  return [...replicas.flatMap(({ nics }) => nics).flatMap(({ lan, ips }) => ips.map((ip) => ({ lan, ip }))), ...strays];
}

/** The engine's wire format has no `undefined`, and the provider host crashes on one. */
export function toWireFormat<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}
