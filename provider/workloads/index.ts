// All of a set's sources as one workload: one gives the role, every check must pass, and one switches over.
import { listIndexes } from "../../spec/indexes";
import type { SetSpec } from "../../spec/resolved";
import type { ManagedServer } from "../model/replica";
import type { Role, SetSnapshot } from "../model/snapshot";
import type { Runtime } from "../runtime";
import { createHealthCheck, createSwitchoverHook } from "./endpoints";
import { Etcd } from "./etcd";
import { createExecWorkload } from "./exec";
import { createConfigMapRole, createLeaseRole } from "./identity";
import { Patroni } from "./patroni";
import { StateMapCheck } from "./state-map";
import type { HealthProblem, Workload } from "./workload";

export class SetWorkload implements Workload {
  readonly stateMap?: StateMapCheck;
  private readonly sources: Workload[];

  constructor(runtime: Runtime, spec: SetSpec, history: { hasReadIdentity: boolean }) {
    const { patroni, etcd, exec } = spec.workload ?? {};
    this.stateMap = spec.stateMap && new StateMapCheck(runtime, spec.stateMap);
    // A hook or a command precedes the software's own switchover, and a reported error precedes any other problem.
    this.sources = [
      spec.switchover.hook && createSwitchoverHook(runtime, spec.switchover.hook),
      this.stateMap,
      exec && createExecWorkload(runtime, exec, (snapshot) => this.getRole(snapshot)),
      patroni && new Patroni(runtime, patroni),
      etcd && new Etcd(runtime, etcd),
      spec.healthCheck && createHealthCheck(runtime, spec.healthCheck),
      spec.identityConfigMap && createConfigMapRole(runtime, spec.identityConfigMap, history),
      spec.identityLease && createLeaseRole(runtime, spec.identityLease),
    ].filter((source) => source !== undefined);
  }

  async getRole(snapshot: SetSnapshot): Promise<Role> {
    const { activeReplica, workload } = snapshot.config.spec;
    const source = this.sources.find(({ getRole }) => getRole);
    if (activeReplica === undefined) {
      const [activeIndex] = listIndexes(snapshot.config.persisted);
      return source?.getRole?.(snapshot) ?? { activeIndex, source: "default", message: "no identityConfigMap is set" };
    }
    const quorum = workload?.etcd && (await source?.getRole?.(snapshot))?.quorum;
    return { activeIndex: activeReplica, source: "argument", message: "set by activeReplica", quorum };
  }

  async checkReady(
    snapshot: SetSnapshot,
    server: ManagedServer,
    minReportTimestamp: number,
  ): Promise<HealthProblem | undefined> {
    const checks = this.sources.map((source) => source.checkReady?.(snapshot, server, minReportTimestamp));
    return (await Promise.all(checks)).find((problem) => problem !== undefined);
  }

  async sortCandidates(snapshot: SetSnapshot, candidates: readonly ManagedServer[]): Promise<ManagedServer[]> {
    const source = this.sources.find(({ sortCandidates }) => sortCandidates);
    return source?.sortCandidates?.(snapshot, candidates) ?? [...candidates];
  }

  async switchOver(
    snapshot: SetSnapshot,
    active: ManagedServer,
    candidate: ManagedServer,
  ): Promise<string | undefined> {
    return this.sources.find(({ switchOver }) => switchOver)?.switchOver?.(snapshot, active, candidate);
  }
}
