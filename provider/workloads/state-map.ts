// Readiness that the guests report to a ConfigMap.
import type { StateMap } from "../../spec/server-set";
import { getReplicaName, type PersistedState } from "../model/config";
import type { ManagedServer } from "../model/replica";
import { getReplica, type SetSnapshot } from "../model/snapshot";
import type { Runtime } from "../runtime";
import { type HealthProblem, parseReplicaIndex, type Workload } from "./workload";

interface StateReport {
  state: string;
  /** Zero when the guest gave no valid time. */
  atMs: number;
}

/** A string says why there are no reports. */
type Reports = Map<number, StateReport> | string;

/** A guest may have reported under several names. Its newest report counts. */
function parseReports(persisted: PersistedState, data: Record<string, string>): Map<number, StateReport> {
  const reports = new Map<number, StateReport>();
  for (const [key, state] of Object.entries(data)) {
    const name = key.replace(/-state$/, "");
    const index = name === key ? undefined : parseReplicaIndex(persisted, name);
    if (index === undefined) continue;
    const atMs = Math.max(0, Date.parse(data[`${name}-timestamp`]?.trim() ?? "") || 0);
    if (atMs >= (reports.get(index)?.atMs ?? 0)) reports.set(index, { state: state.trim().toUpperCase(), atMs });
  }
  return reports;
}

export class StateMapCheck implements Workload {
  private pendingRead?: Promise<Reports>;

  constructor(
    private readonly runtime: Runtime,
    private readonly stateMap: Required<StateMap>,
  ) {}

  async readLastReportMs(snapshot: SetSnapshot, index: number): Promise<number> {
    const reports = await this.readReports(snapshot);
    return typeof reports === "string" ? 0 : (reports.get(index)?.atMs ?? 0);
  }

  async checkReady(
    snapshot: SetSnapshot,
    { index }: ManagedServer,
    minTimestamp: number,
  ): Promise<HealthProblem | undefined> {
    const subject = `the state map ${this.stateMap.namespace}/${this.stateMap.name}`;
    const reports = await this.readReports(snapshot);
    if (typeof reports === "string") return { message: `${subject} ${reports}` };
    const report = reports.get(index);
    if (!report) return { message: `${subject} has no ${getReplicaName(snapshot.config.persisted, index)}-state` };
    // An error from before an unfinished update or rollback is about the boot that it has ended.
    const updateStart = getReplica(snapshot, index).checkpoint?.minReportTimestamp ?? 0;
    if (report.atMs < Math.round(Math.max(minTimestamp, report.state === "VM-ERROR" ? updateStart : 0) * 1000))
      return { message: `${subject} has no report with a timestamp after its boot` };
    if (report.state === "VM-RUNNING") return undefined;
    return {
      message: `it reports ${report.state.slice(0, 40)} in ${subject}`,
      reportsError: report.state === "VM-ERROR",
    };
  }

  /** Concurrent callers share one read. */
  private readReports({ config: { spec, persisted } }: SetSnapshot): Promise<Reports> {
    const read = async (): Promise<Reports> => {
      const result = await this.runtime.readConfigMap(spec.kubernetes, this.stateMap.namespace, this.stateMap.name);
      if (result.kind === "found") return parseReports(persisted, result.data);
      return result.kind === "absent" ? "does not exist" : `cannot be read: ${result.reason}`;
    };
    this.pendingRead ??= read().finally(() => {
      this.pendingRead = undefined;
    });
    return this.pendingRead;
  }
}
