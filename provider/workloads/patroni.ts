// Patroni 3 and 4, through its REST API.
import type { PatroniSpec } from "../../spec/workloads";
import type { ManagedServer } from "../model/replica";
import type { Role, SetSnapshot } from "../model/snapshot";
import { getGuestAddress } from "../planning/desired";
import type { Runtime } from "../runtime";
import { waitUntil } from "../wait";
import { type ApiRequest, SWITCHOVER_REQUEST_SECONDS, WorkloadApi } from "./api";
import {
  findLeader,
  findMember,
  type HealthProblem,
  type Member,
  parseReplicaIndex,
  readMembers,
  shareWithinTick,
  type Workload,
} from "./workload";

/** The response to GET /patroni. */
interface Status {
  state: string;
  role?: string;
  /** `name` is sent since 3.2. */
  patroni: { version: string; name?: string };
  database_system_identifier?: string;
  xlog?: { location?: number; received_location?: number; replayed_location?: number };
  /** The member's WAL senders. */
  replication?: { application_name: string; state: string }[];
  /** Its WAL receiver. */
  replication_state?: string;
  sync_standby?: boolean;
  quorum_standby?: boolean;
  cluster_unlocked?: boolean;
  failsafe_mode_is_active?: boolean;
  pause?: boolean;
  tags?: { nofailover?: unknown; failover_priority?: number };
}

/** The response to GET /cluster. */
interface Cluster {
  members: { name: string; host?: string; api_url?: string }[];
}

interface ClusterView {
  members: Member<Status>[];
  role: Role;
  leader?: { server: ManagedServer; status: Status };
  /** By server id. */
  names: Map<string, string | undefined>;
}

const LEADER_ROLES = ["master", "primary", "standby_leader"];
const REPLICATION_STATE_VERSION = "3.0.4";
const CATCH_UP = { timeoutMs: 1000, intervalMs: 100 };
const NO_NAME = "Patroni's /cluster has no member with its address or hostname";

function isLeader({ state, role = "" }: Status): boolean {
  return state === "running" && LEADER_ROLES.includes(role);
}

/** Patroni refuses a member with `nofailover`, and in synchronous mode all but a synchronous standby. */
function rankCandidate(status: Status | undefined): number {
  if (!status || status.tags?.nofailover || status.tags?.failover_priority === 0) return 2;
  return status.sync_standby || status.quorum_standby ? 0 : 1;
}

export class Patroni implements Workload {
  private readonly api: WorkloadApi;
  private readonly readSharedView = shareWithinTick((snapshot) => this.readView(snapshot));

  constructor(
    runtime: Runtime,
    private readonly spec: PatroniSpec,
  ) {
    this.api = new WorkloadApi(runtime, spec);
  }

  async getRole(snapshot: SetSnapshot): Promise<Role> {
    return (await this.readSharedView(snapshot)).role;
  }

  async checkReady(snapshot: SetSnapshot, server: ManagedServer): Promise<HealthProblem | undefined> {
    const message = await this.findProblem(snapshot, server, await this.readSharedView(snapshot));
    return message === undefined ? undefined : { message };
  }

  async sortCandidates(snapshot: SetSnapshot, candidates: readonly ManagedServer[]): Promise<ManagedServer[]> {
    const { members } = await this.readView(snapshot);
    const getRank = (server: ManagedServer): number => rankCandidate(findMember(members, server).status);
    return candidates.toSorted((a, b) => getRank(a) - getRank(b));
  }

  async switchOver(
    snapshot: SetSnapshot,
    active: ManagedServer,
    candidate: ManagedServer,
  ): Promise<string | undefined> {
    const { names } = await this.readView(snapshot);
    const body = { leader: names.get(active.id), candidate: names.get(candidate.id) };
    // Without a candidate Patroni would choose one itself.
    if (!body.leader || !body.candidate) return "the name of the leader or of the candidate is unknown";
    const request = this.authorize({ path: "/switchover", body, timeoutSeconds: SWITCHOVER_REQUEST_SECONDS });
    const response = await this.api.send(snapshot, active, request);
    return typeof response === "string" ? response : undefined;
  }

  private authorize(request: ApiRequest): ApiRequest {
    const { username, password } = this.spec;
    const authorization = username && `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
    return { ...request, authorization };
  }

  private readStatus(snapshot: SetSnapshot, server: ManagedServer): Promise<Status | string> {
    return this.api.read<Status>(snapshot, server, this.authorize({ path: "/patroni" }), "patroni");
  }

  private async readView(snapshot: SetSnapshot): Promise<ClusterView> {
    const members = await readMembers(snapshot, (server) => this.readStatus(snapshot, server));
    const { role, leader } = findLeader(snapshot, "Patroni", members, isLeader);
    if (!leader) return { members, role, names: new Map() };
    if (leader.status.cluster_unlocked && !leader.status.failsafe_mode_is_active) {
      const message = "Patroni reports no leader (its primary does not hold the leader lock)";
      return { members, role: { source: "unknown", message, isLeaderless: true }, names: new Map() };
    }
    return { members, role, leader, names: await this.readNames(snapshot, members, leader.server) };
  }

  private async readNames(
    snapshot: SetSnapshot,
    members: readonly Member<Status>[],
    leader: ManagedServer,
  ): Promise<ClusterView["names"]> {
    const cluster = members.some(({ status }) => status && !status.patroni.name)
      ? await this.api.read<Cluster>(snapshot, leader, this.authorize({ path: "/cluster" }), "members")
      : "";
    const listed = typeof cluster === "string" ? [] : cluster.members;
    const findName = (server: ManagedServer): string | undefined => {
      const addresses = [getGuestAddress(snapshot, server, this.spec), ...server.nics.flatMap(({ ips }) => ips)];
      const hasAddress = (host: string | undefined): boolean => host !== undefined && addresses.includes(host);
      return (
        listed.find(({ host, api_url = "" }) => hasAddress(host) || hasAddress(URL.parse(api_url)?.hostname)) ??
        listed.find(({ name }) => parseReplicaIndex(snapshot.config.persisted, name) === server.index)
      )?.name;
    };
    return new Map(
      members.map(({ server, status }) => [server.id, status && (status.patroni.name ?? findName(server))]),
    );
  }

  private async findProblem(
    snapshot: SetSnapshot,
    server: ManagedServer,
    { members, role, leader, names }: ClusterView,
  ): Promise<string | undefined> {
    const { status, error } = findMember(members, server);
    if (!status) return error;
    if (status.pause) return "Patroni is paused, and so would not start PostgreSQL after a reboot";
    if (status.state !== "running") return `Patroni reports PostgreSQL as "${String(status.state).slice(0, 40)}"`;
    if (!leader) return role.message;
    if (leader.server.id === server.id) return undefined;
    const name = names.get(server.id);
    if (!name) return NO_NAME;
    if ([...names.values()].filter((other) => other === name).length > 1)
      return "another replica has the same Patroni member name";
    if (status.database_system_identifier !== leader.status.database_system_identifier)
      return "its database system identifier is not the leader's";
    if (!leader.status.replication?.some((sender) => sender.application_name === name && sender.state === "streaming"))
      return "the Patroni leader does not list it as streaming";

    // The statuses were read concurrently, so the leader's position may be the later one.
    let problem = this.comparePositions(status, leader.status);
    const hasCaughtUp = async (): Promise<boolean> => {
      const latest = await this.readStatus(snapshot, server);
      problem = typeof latest === "string" ? latest : this.comparePositions(latest, leader.status);
      return problem === undefined;
    };
    if (problem) await waitUntil(hasCaughtUp, CATCH_UP);
    return problem;
  }

  /** The leader still lists a replica that lost power until `wal_sender_timeout`, so the replica must confirm it. */
  private comparePositions({ patroni, xlog, replication_state }: Status, leader: Status): string | undefined {
    const leaderPosition = leader.xlog?.location ?? leader.xlog?.replayed_location;
    if (leaderPosition === undefined) return "the Patroni leader reports no WAL position";
    const isReceiving =
      String(patroni.version).localeCompare(REPLICATION_STATE_VERSION, "en", { numeric: true }) >= 0
        ? replication_state === "streaming"
        : // After a restart, `received_location` stays at the start of its segment until the leader writes again.
          Math.max(xlog?.received_location ?? 0, xlog?.replayed_location ?? 0) >= leaderPosition;
    if (!isReceiving) return "it does not receive the leader's write-ahead log";
    const lagBytes = leaderPosition - (xlog?.replayed_location ?? 0);
    return lagBytes > this.spec.maxLagBytes
      ? `it is ${lagBytes} bytes behind the leader, and workload.patroni.maxLagBytes is ${this.spec.maxLagBytes}`
      : undefined;
  }
}
