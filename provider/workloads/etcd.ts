// etcd 3.4 and later, through its JSON gateway. Ids are decimal strings, and fields with a zero value are omitted.
import type { EtcdSpec } from "../../spec/workloads";
import type { ManagedServer } from "../model/replica";
import type { Role, SetSnapshot } from "../model/snapshot";
import type { Runtime } from "../runtime";
import { SWITCHOVER_REQUEST_SECONDS, WorkloadApi } from "./api";
import { findLeader, findMember, type HealthProblem, readMembers, shareWithinTick, type Workload } from "./workload";

interface StatusResponse {
  header: { cluster_id: string; member_id: string };
  leader?: string;
}

interface Status extends StatusResponse {
  token?: string;
  /** Why /health fails. It does a linearizable read, which only a member that has caught up with a quorum completes. */
  healthError?: string;
}

interface MemberList {
  members: { ID: string; isLearner?: boolean }[];
}

interface ClusterView {
  role: Role;
  findProblem(server: ManagedServer): string | undefined;
}

export class Etcd implements Workload {
  private readonly api: WorkloadApi;
  private readonly readSharedView = shareWithinTick((snapshot) => this.readView(snapshot));

  constructor(
    runtime: Runtime,
    private readonly spec: EtcdSpec,
  ) {
    this.api = new WorkloadApi(runtime, spec);
  }

  async getRole(snapshot: SetSnapshot): Promise<Role> {
    return (await this.readSharedView(snapshot)).role;
  }

  async checkReady(snapshot: SetSnapshot, server: ManagedServer): Promise<HealthProblem | undefined> {
    const message = (await this.readSharedView(snapshot)).findProblem(server);
    return message === undefined ? undefined : { message };
  }

  async switchOver(
    snapshot: SetSnapshot,
    active: ManagedServer,
    candidate: ManagedServer,
  ): Promise<string | undefined> {
    const status = await this.readStatus(snapshot, candidate);
    if (typeof status === "string") return status;
    const response = await this.api.send(snapshot, active, {
      path: "/v3/maintenance/transfer-leadership",
      body: { targetID: status.header.member_id },
      authorization: await this.authenticate(snapshot, active),
      timeoutSeconds: SWITCHOVER_REQUEST_SECONDS,
    });
    return typeof response === "string" ? response : undefined;
  }

  /** A new cluster has no authentication yet, so a failure shows only in the request that needs the token. */
  private async authenticate(snapshot: SetSnapshot, server: ManagedServer): Promise<string | undefined> {
    const { username: name, password } = this.spec;
    if (!name) return undefined;
    const request = { path: "/v3/auth/authenticate", body: { name, password } };
    const response = await this.api.read<{ token: string }>(snapshot, server, request, "token");
    return typeof response === "string" ? undefined : response.token;
  }

  private async readStatus(snapshot: SetSnapshot, server: ManagedServer): Promise<Status | string> {
    const token = await this.authenticate(snapshot, server);
    const request = { path: "/v3/maintenance/status", body: {}, authorization: token };
    const [status, health] = await Promise.all([
      this.api.read<StatusResponse>(snapshot, server, request, "header"),
      this.api.send(snapshot, server, { path: "/health" }),
    ]);
    if (typeof status === "string") return status;
    return { ...status, token, healthError: typeof health === "string" ? health : undefined };
  }

  private async readView(snapshot: SetSnapshot): Promise<ClusterView> {
    const members = await readMembers(snapshot, (server) => this.readStatus(snapshot, server));
    const { role, leader } = findLeader(snapshot, "etcd", members, ({ header, leader }) => leader === header.member_id);
    const findProblem = (server: ManagedServer): string | undefined => {
      const { status, error } = findMember(members, server);
      if (!status) return error;
      if (!leader) return role.message;
      const { cluster_id, member_id } = leader.status.header;
      const follows = status.header.cluster_id === cluster_id && status.leader === member_id;
      return follows ? status.healthError : "it does not follow the etcd leader";
    };
    if (!leader) return { role, findProblem };

    const request = { path: "/v3/cluster/member/list", body: {}, authorization: leader.status.token };
    const list = await this.api.read<MemberList>(snapshot, leader.server, request, "members");
    if (typeof list === "string")
      return { role: { source: "unknown", message: `etcd does not list its members: ${list}` }, findProblem };
    const voterIds = list.members.flatMap(({ ID, isLearner }) => (isLearner ? [] : ID));
    const healthyIndexes = voterIds.flatMap(
      (id) =>
        members.find(({ server, status }) => status?.header.member_id === id && !findProblem(server))?.server.index ??
        [],
    );
    return { role: { ...role, quorum: { voterCount: voterIds.length, healthyIndexes } }, findProblem };
  }
}
