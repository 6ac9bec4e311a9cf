// The APIs of Patroni and etcd on the simulator's guests, for faults that are hard to produce in the real software.
// tests/system/ runs the real software.
import type { GuestRequest, GuestResponse } from "../../../provider/runtime";
import { createInProcessFixture } from "../../support/fixture";
import { workloadApis } from "../../support/in-process-runtime";

export interface Member {
  index: number;
  name: string;
  address: string;
  imageName?: string;
}

type Predicate = (member: Member) => boolean;

const json = (value: object, status = 200): GuestResponse => ({ status, text: JSON.stringify(value) });

abstract class ClusterStub {
  readonly fixture = createInProcessFixture({ guests: { ports: [this.getPort()] } });
  readonly requests: GuestRequest[] = [];
  leaderIndex?: number;
  /** Also claims to be the leader. */
  isSecondLeader: Predicate = () => false;
  /** Runs, but the runner cannot reach it. */
  isUnreachable: Predicate = () => false;
  /** Responses for the next switchover requests. */
  refusals: GuestResponse[] = [];
  /** Called with each entry of `takeEvents`. */
  onEvent: (event: string) => void = () => {};
  private readonly events: string[] = [];

  constructor() {
    const { sim } = this.fixture;
    sim.on("event", (event) => {
      if (event.type !== "serverDown") return;
      const index = Number(event.name.split("-")[1]);
      const wasLeader = index === this.leaderIndex;
      if (wasLeader) this.leaderIndex = undefined;
      this.recordEvent(`down db-${index}${wasLeader ? " as leader" : ""}`);
    });
    workloadApis.set(sim, async (request) => {
      const member = this.listMembers().find(({ address }) => address === request.address) as Member;
      if (this.isUnreachable(member)) return "ETIMEDOUT";
      this.requests.push(request);
      this.leaderIndex = this.canHaveLeader() ? (this.leaderIndex ?? this.listMembers()[0].index) : undefined;
      return this.respond(member, request.http.path, request.body);
    });
  }

  /** Removes and returns the switchovers and stops so far. */
  takeEvents(): string[] {
    return this.events.splice(0);
  }

  listMembers(): Member[] {
    const members = this.fixture.sim.servers().flatMap(({ name, up, nics, volumes, runningVolumeId }) => {
      const index = Number(name.split("-")[1]);
      const imageName = volumes.find(({ id }) => id === runningVolumeId)?.imageName;
      return up ? { index, name: `db-${index}`, address: nics[0].ips[0], imageName } : [];
    });
    return members.sort((a, b) => a.index - b.index);
  }

  protected recordEvent(event: string): void {
    this.events.push(event);
    this.onEvent(event);
  }

  protected moveLeader(index: number): GuestResponse {
    const refusal = this.refusals.shift();
    if (refusal) return refusal;
    this.leaderIndex = index;
    this.recordEvent(`switchover to db-${index}`);
    return json({});
  }

  protected abstract getPort(): number;
  abstract canHaveLeader(): boolean;
  protected abstract respond(member: Member, path: string, body: any): GuestResponse;
}

export class PatroniStub extends ClusterStub {
  version = "4.1.4";
  /** Its WAL receiver is connected. */
  isStreaming: (member: Member, leader: Member) => boolean = () => true;
  /** The leader lists it although it is not, as it does until `wal_sender_timeout`. */
  hasStaleSender: Predicate = () => false;
  getLagBytes: (member: Member) => number = () => 0;
  /** Fields that replace those of a member's /patroni. */
  getOverrides: (member: Member) => object = () => ({});
  syncStandbyIndex?: number;
  hasLeaderLock = true;
  private position = 100_000_000;

  protected getPort(): number {
    return 8008;
  }

  canHaveLeader(): boolean {
    return this.hasLeaderLock;
  }

  protected respond(member: Member, path: string, body: any): GuestResponse {
    const members = this.listMembers();
    // Names that are no hostname, so that only the API can tell them.
    const getName = ({ index }: Member) => `node${index}`;
    if (path === "/cluster")
      return json({
        members: members.map((other) => ({ name: getName(other), api_url: `http://${other.address}:8008/patroni` })),
      });
    const leader = members.find(({ index }) => index === this.leaderIndex);
    if (path === "/switchover") {
      const candidate = members.find((other) => getName(other) === body.candidate);
      if (!leader || body.leader !== getName(leader)) return { status: 412, text: "leader name does not match" };
      if (!candidate) return { status: 412, text: "candidate does not exists" };
      if (candidate.index !== (this.syncStandbyIndex ?? candidate.index))
        return { status: 412, text: "candidate name does not match with sync_standby" };
      return this.moveLeader(candidate.index);
    }
    const isOld = this.version === "3.0.2";
    const isStreaming = (other: Member) => Boolean(leader && other !== leader && this.isStreaming(other, leader));
    const common = {
      state: "running",
      database_system_identifier: "7001",
      patroni: { version: this.version, scope: "db", name: isOld ? undefined : getName(member) },
      cluster_unlocked: leader ? undefined : true,
    };
    if (member.index === this.leaderIndex || this.isSecondLeader(member)) {
      const replication = members
        .filter((other) => isStreaming(other) || this.hasStaleSender(other))
        .map((other) => ({ application_name: getName(other), state: "streaming" }));
      const status = { role: isOld ? "master" : "primary", xlog: { location: this.position }, replication };
      return json({ ...common, ...status, ...this.getOverrides(member) });
    }
    const received = this.position - (isStreaming(member) ? 0 : 100);
    return json({
      ...common,
      role: "replica",
      xlog: { received_location: received, replayed_location: received - this.getLagBytes(member) },
      replication_state: isStreaming(member) && !isOld ? "streaming" : undefined,
      sync_standby: member.index === this.syncStandbyIndex || undefined,
      ...this.getOverrides(member),
    });
  }
}

export class EtcdStub extends ClusterStub {
  voterIndexes: number[];
  /** Answers, but has no connection to its peers. */
  isIsolated: Predicate = () => false;
  /** The fewest voters that ran, at any stop. */
  minRunningVoterCount = Number.POSITIVE_INFINITY;

  constructor(voterCount: number) {
    super();
    this.voterIndexes = Array.from({ length: voterCount }, (_, index) => index);
  }

  protected getPort(): number {
    return 2379;
  }

  protected override recordEvent(event: string): void {
    this.minRunningVoterCount = Math.min(this.minRunningVoterCount, this.countRunningVoters());
    super.recordEvent(event);
  }

  private countRunningVoters(): number {
    return this.listMembers().filter((member) => this.voterIndexes.includes(member.index) && !this.isIsolated(member))
      .length;
  }

  canHaveLeader(): boolean {
    return this.countRunningVoters() * 2 > this.voterIndexes.length;
  }

  protected respond(member: Member, path: string, body: any): GuestResponse {
    // Beyond the precision of a JavaScript number, as real ids are.
    const getId = (index: number) => `1844674407370955100${index}`;
    const isConnected = !this.isIsolated(member) && this.voterIndexes.includes(member.index);
    const leaderIndex = this.isSecondLeader(member) ? member.index : isConnected ? this.leaderIndex : undefined;
    if (path === "/health")
      return leaderIndex === undefined ? json({ health: "false" }, 503) : json({ health: "true" });
    if (path === "/v3/auth/authenticate") return json({ token: `token-of-${body.name}` });
    if (path === "/v3/cluster/member/list")
      return json({ members: this.voterIndexes.map((index) => ({ ID: getId(index) })) });
    if (path === "/v3/maintenance/transfer-leadership")
      return member.index === this.leaderIndex
        ? this.moveLeader(Number(body.targetID.at(-1)))
        : json({ message: "etcdserver: not leader" }, 400);
    const header = { cluster_id: "42", member_id: getId(member.index) };
    return json({ header, leader: leaderIndex === undefined ? undefined : getId(leaderIndex) });
  }
}

/** Overrides for a set of three with this `workload` and no other check. */
export function buildWorkloadArgs(workload: object, overrides: any = {}) {
  const timeouts = { readySeconds: 30, blockedSeconds: 10, switchoverSeconds: 30 };
  return { replicas: 3, nics: [{ name: "data", lan: 2 }], healthCheck: undefined, workload, timeouts, ...overrides };
}
