// The current status of one set, as `serverset status --json` prints it.
import type { SecretMasker } from "../../provider/report/secrets";
import { inspectServerSet } from "../../provider/resources/inspection";
import type { Runtime } from "../../provider/runtime";
import type { ReplicaStatus, SetStatus } from "../../spec/reports";
import type { StoredSet } from "./stack";

export interface ReplicaReport extends ReplicaStatus {
  /** Why its pending changes are deferred. */
  held?: string;
}

export interface SetReport extends Omit<SetStatus, "replicas" | "active"> {
  set: string;
  urn: string;
  /** The ACTIVE replica, and the source of that role. */
  active: string;
  /** The set is stable and its ACTIVE replica is known. Null if so, but a running replica is not checked. */
  isHealthy: boolean | null;
  replicas: ReplicaReport[];
  notes: string[];
}

/** These derive from no argument's value, although they may equal one. */
const UNMASKED_FIELDS: ReadonlySet<string> = new Set(["urn", "index", "role", "status"]);

export function isRunningUnchecked({ status, isChecked }: ReplicaStatus): boolean {
  return status === "READY" && !isChecked;
}

function maskSecrets(report: SetReport, masker: SecretMasker): SetReport {
  return JSON.parse(JSON.stringify(report), (key, value: unknown) => {
    if (UNMASKED_FIELDS.has(key) || (typeof value !== "string" && typeof value !== "number")) return value;
    const masked = masker.maskText(String(value));
    return masked === String(value) ? value : masked;
  });
}

export async function getSetReport(runtime: Runtime, { urn, plan, rollout }: StoredSet): Promise<SetReport> {
  const inspection = await inspectServerSet(runtime, plan, rollout);
  const { status, deferralReasons } = inspection;
  const report: SetReport = {
    set: inspection.name,
    urn,
    isHealthy: status.isStable && inspection.isRoleKnown && (status.replicas.some(isRunningUnchecked) ? null : true),
    ...status,
    active: inspection.activeDescription,
    replicas: status.replicas.map((replica) => ({
      ...replica,
      held: replica.isUpdated ? undefined : deferralReasons.get(replica.index),
    })),
    notes: inspection.notes,
  };
  return maskSecrets(report, inspection.masker);
}
