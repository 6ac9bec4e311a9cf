// What a preview shows of a set's state before the run. Any value in it may be masked as a secret.
import type { RunRecord } from "../../spec/history";
import { listIndexes } from "../../spec/indexes";
import type { KeptVolume, ReplicaStatus, SetStatus } from "../../spec/reports";
import { CHILD_TYPE, isObject, PLAN_TYPE, parseUrn, ROLLOUT_TYPE } from "../resources";
import type { EngineStep, ResourceState } from "./preview";

const MAX_REPLICAS = 1000;

export interface StoredDataVolume {
  replicaIndex: number;
  /** Its name in `dataVolumes`. */
  name: string;
  id?: unknown;
  size?: unknown;
  deleteRule?: unknown;
}

export interface PreviousState {
  name: string;
  spec: Record<string, unknown>;
  indexes: number[];
  active?: string;
  replicas: ReplicaStatus[];
  floatingIps: SetStatus["floatingIps"];
  dataVolumes: StoredDataVolume[];
  retainedVolumes: KeptVolume[];
  history: RunRecord[];
}

export function listObjects<T>(value: unknown): T[] {
  return Array.isArray(value) ? (value.filter(isObject) as T[]) : [];
}

function listStates(steps: readonly EngineStep[], type: string): ResourceState[] {
  return steps.flatMap(({ urn, oldState }) => (oldState && parseUrn(urn).type === type ? [oldState] : []));
}

/** The set's arguments and outputs take precedence: a child's settings are absent in format 1, and may be secret. */
function listDataVolumes(
  steps: readonly EngineStep[],
  spec: PreviousState["spec"],
  replicas: ReplicaStatus[],
): StoredDataVolume[] {
  const volumes = new Map<string, StoredDataVolume>();
  const settings = listObjects<StoredDataVolume>(spec.dataVolumes);
  const addVolume = ({ replicaIndex, name, id, size, deleteRule }: StoredDataVolume): void => {
    const key = `${replicaIndex}/${name}`;
    const setting = settings.find((candidate) => candidate.name === name);
    const known = volumes.get(key);
    volumes.set(key, {
      replicaIndex,
      name,
      id: id ?? known?.id,
      size: [known?.size, size, setting?.size].find((value) => typeof value === "number"),
      deleteRule: setting ? (setting.deleteRule ?? "NEVER") : deleteRule,
    });
  };
  for (const { index: replicaIndex, dataVolumes } of replicas)
    for (const volume of listObjects<KeptVolume>(dataVolumes)) addVolume({ ...volume, replicaIndex });
  for (const { inputs = {}, outputs = {} } of listStates(steps, `${CHILD_TYPE}DataVolume`)) {
    const [index, , ...nameParts] = String(inputs.member).split("/");
    addVolume({ ...inputs, replicaIndex: Number(index), name: nameParts.join("/"), id: outputs.volumeId });
  }
  return [...volumes.values()];
}

/** `steps` are those of the set's Plan, child resources and Rollout. */
export function getPreviousState(urn: string, steps: readonly EngineStep[]): PreviousState {
  const {
    report,
    spec: storedSpec,
    replicas: replicaCount,
    excludedIndexes,
  } = listStates(steps, PLAN_TYPE)[0]?.inputs ?? {};
  const outputs = listStates(steps, ROLLOUT_TYPE)[0]?.outputs ?? {};
  const spec = isObject(storedSpec) ? storedSpec : {};
  const replicas = listObjects<ReplicaStatus>(outputs.replicas);
  return {
    name: isObject(report) && typeof report.set === "string" ? report.set : parseUrn(urn).name,
    spec,
    indexes: listIndexes({
      replicas: Math.min(Number(replicaCount) || 0, MAX_REPLICAS),
      excludedIndexes: Array.isArray(excludedIndexes) ? excludedIndexes : [],
    }),
    active:
      isObject(outputs.active) && typeof outputs.active.hostname === "string" ? outputs.active.hostname : undefined,
    replicas,
    floatingIps: isObject(outputs.floatingIps) ? (outputs.floatingIps as SetStatus["floatingIps"]) : {},
    dataVolumes: listDataVolumes(steps, spec, replicas),
    retainedVolumes: listObjects(outputs.keptVolumes),
    history: listObjects<RunRecord>(outputs.history).map((run) => ({ ...run, replicas: listObjects(run.replicas) })),
  };
}
