// What a set asks of the software on its guests. Each source answers some of these questions.
import { getReplicaName, type PersistedState } from "../model/config";
import { type HealthResult, isOff, type ManagedServer } from "../model/replica";
import { listServers, type Role, type SetSnapshot } from "../model/snapshot";
import { formatList } from "../report/format";
import { addSetSecrets, SecretMasker } from "../report/secrets";

export type HealthProblem = Required<Pick<HealthResult, "message">> & Pick<HealthResult, "reportsError">;

export interface Workload {
  getRole?(snapshot: SetSnapshot): Promise<Role>;
  /** Checks once. Resolves to undefined if the guest passes. */
  checkReady?(
    snapshot: SetSnapshot,
    server: ManagedServer,
    minReportTimestamp: number,
  ): Promise<HealthProblem | undefined>;
  /** Puts first the ready replicas that the software accepts as its next leader. */
  sortCandidates?(snapshot: SetSnapshot, candidates: readonly ManagedServer[]): Promise<ManagedServer[]>;
  /** Asks once. Resolves to the reason of a refusal. */
  switchOver?(snapshot: SetSnapshot, active: ManagedServer, candidate: ManagedServer): Promise<string | undefined>;
}

/** What one running server says of itself. `error` is set if it gave no usable `status`. */
export type Member<Status> = { server: ManagedServer } & (
  | { status: Status; error?: undefined }
  | { status?: undefined; error: string }
);

const MAX_QUOTE_LENGTH = 500;

/** Returns the index that a server name, a hostname, Crossplane's hostname or an FQDN refers to. */
export function parseReplicaIndex(persisted: PersistedState, text: string): number | undefined {
  const name = text.trim().toLowerCase();
  const former = Object.entries(persisted.formerNames).find(([, formerName]) => formerName.toLowerCase() === name);
  const match = name.match(new RegExp(`^${persisted.name}-(\\d+)(-\\d+(-${persisted.ownershipId}\\w+)?)?(\\.|$)`));
  const index = former?.[0] ?? match?.[1];
  return index === undefined ? undefined : Number(index);
}

/** Includes replicas that leave the set and replacement servers, as either may hold the role. */
export function readMembers<Status extends object>(
  snapshot: SetSnapshot,
  readStatus: (server: ManagedServer) => Promise<Status | string>,
): Promise<Member<Status>[]> {
  return Promise.all(
    listServers(snapshot)
      .filter((server) => !isOff({ server }))
      .map(async (server) => {
        const result = await readStatus(server);
        return typeof result === "string" ? { server, error: result } : { server, status: result };
      }),
  );
}

export function findMember<Status>(members: readonly Member<Status>[], server: ManagedServer): Member<Status> {
  return members.find((member) => member.server.id === server.id) ?? { server, error: "its server is off" };
}

/** Exactly one member must lead. `leader` is that member. */
export function findLeader<Status>(
  { config }: SetSnapshot,
  subject: string,
  members: readonly Member<Status>[],
  isLeader: (status: Status) => boolean,
): { role: Role; leader?: { server: ManagedServer; status: Status } } {
  const getName = ({ server }: Member<Status>): string => getReplicaName(config.persisted, server.index);
  const leaders = members.flatMap(({ server, status }) => (status && isLeader(status) ? { server, status } : []));
  const [leader] = leaders;
  if (leader && leaders.length === 1)
    return { leader, role: { activeIndex: leader.server.index, source: "workload", message: `by ${subject}` } };
  const errors = members.flatMap((member) => (member.error ? `${getName(member)}: ${member.error}` : []));
  const details =
    members.length === 0 ? " (no replica is running)" : errors.length > 0 && ` (${formatList(errors, 3)})`;
  const message = leader
    ? `${subject} reports ${leaders.length} leaders: ${formatList(leaders.map(getName))}`
    : `${subject} reports no leader${details || ""}`;
  return { role: { source: "unknown", message, isLeaderless: !leader && errors.length < members.length } };
}

/** Replicas that are probed together share one read. A later caller never gets an earlier, and so outdated, result. */
export function shareWithinTick<T>(read: (snapshot: SetSnapshot) => Promise<T>): (snapshot: SetSnapshot) => Promise<T> {
  let shared: Promise<T> | undefined;
  return (snapshot) => {
    queueMicrotask(() => {
      shared = undefined;
    });
    shared ??= read(snapshot);
    return shared;
  };
}

/** Makes a guest's or a command's text fit for a message, which reaches outputs that are not secret. */
export function quoteOutput({ config }: SetSnapshot, text: string, secrets: unknown): string {
  const masker = new SecretMasker();
  // Before the text is cut, which could leave a part of a secret.
  addSetSecrets(masker, config.spec, config.persisted);
  masker.addValues(secrets);
  const line = masker
    .maskText(text)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  return line.length > MAX_QUOTE_LENGTH ? `…${line.slice(-MAX_QUOTE_LENGTH)}` : line;
}
