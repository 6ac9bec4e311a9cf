// Whether the location and the contract can provide a server. What the credentials may not read is not checked.
import type { CpuArchitectureProperties, ResourceLimits, Template } from "@ionos-cloud/sdk-nodejs";
import type { ServerSettings } from "../../../spec/machine";
import { errorIf } from "../../../spec/machine-rules";
import { getTemplatePath } from "../../../spec/templates";
import type { ValidationError } from "../../../spec/validate";
import { listWrites } from "../../model/change";
import type { SetConfig } from "../../model/config";
import type { ReplicaDiff } from "../replica-diff";

export interface Capacity {
  cpus?: CpuArchitectureProperties[];
  limits?: ResourceLimits;
  templates?: Template[];
}

export function validateGroupCount(count: number, { limits }: Capacity, path: string): ValidationError[] {
  const max = limits?.securityGroupsPerResource || Infinity;
  return errorIf(
    count > max,
    path,
    `the contract allows ${max} security groups on a server or NIC, and this would be ${count}. Merge some, or ask IONOS for more.`,
  );
}

/** Checks only what `server` does not have already. The paths are those of the settings. */
export function validateServerCapacity(
  desired: Partial<ServerSettings>,
  server: Pick<ServerSettings, "cores" | "ram" | "cpuFamily"> | undefined,
  { cpus = [], limits, templates = [] }: Capacity,
): ValidationError[] {
  const { cpuFamily = server?.cpuFamily, type, templateUuid } = desired;
  const describeTemplate = ({ id, properties }: Template): string => `${id} (${properties.name})`;
  const changesFamily = cpuFamily !== server?.cpuFamily;
  const candidates = cpus.filter((cpu) => type !== "VCPU" && (cpuFamily ?? cpu.cpuFamily) === cpu.cpuFamily);
  const families = cpus.map((cpu) => cpu.cpuFamily).sort();
  const validateSize = (field: "cores" | "ram", cpuLimit: "maxCores" | "maxRam"): ValidationError[] => {
    const value = desired[field] ?? 0;
    const grows = value > (server?.[field] ?? 0);
    const contractMax = limits?.[`${field}PerServer`] || Infinity;
    const cpuMax = Math.max(0, ...candidates.map((cpu) => cpu[cpuLimit] || Infinity)) || Infinity;
    const reason =
      contractMax < cpuMax
        ? `the contract allows at most ${contractMax} for one server. Lower it, or ask IONOS for more.`
        : `${cpuFamily ?? "each CPU family"} allows at most ${cpuMax} in this location. Lower it.`;
    return errorIf((grows && value > contractMax) || ((grows || changesFamily) && value > cpuMax), field, reason);
  };
  return [
    ...errorIf(
      templateUuid && !server && templates.length > 0 && !templates.some(({ id }) => id === templateUuid),
      "templateUuid",
      `IONOS has no such template. Use one of ${templates.map(describeTemplate).sort().join(", ")}.`,
    ),
    ...errorIf(
      changesFamily && cpus.length > 0 && !families.includes(cpuFamily),
      "cpuFamily",
      `the datacenter's location has no ${cpuFamily}. Use one of ${families.join(", ")}.`,
    ),
    ...validateSize("cores", "maxCores"),
    ...validateSize("ram", "maxRam"),
  ];
}

export function needsCapacity({ targetServer, changes }: ReplicaDiff): boolean {
  const isLimited = ({ resource, reason: { kind } }: ReplicaDiff["changes"][number]): boolean =>
    kind === "securityGroups" || kind === "addNic" || (kind === "property" && resource === "server");
  return !targetServer || changes.some(isLimited);
}

export function validateReplicaCapacity(
  { spec, persisted }: SetConfig,
  { desired, targetServer, changes }: ReplicaDiff,
  capacity: Capacity,
): ValidationError[] {
  const getPath = (field: string): string => getTemplatePath(spec, desired.index, persisted.canary, "server", field);
  // A write includes the unmanaged groups.
  const countGroups = (resource: string, ids: readonly string[] = []): number =>
    listWrites(changes.filter((change) => change.resource === resource)).find(
      (write) => write.kind === "setSecurityGroups",
    )?.ids.length ?? new Set(ids).size;
  return [
    ...validateServerCapacity(desired.server, targetServer, capacity).map((error) => ({
      ...error,
      path: getPath(error.path),
    })),
    ...validateGroupCount(
      countGroups("server", desired.server.securityGroupIds),
      capacity,
      getPath("securityGroupIds"),
    ),
    ...desired.nics.flatMap(({ name, securityGroupIds }, i) =>
      validateGroupCount(countGroups(`nic/${name}`, securityGroupIds), capacity, `nics[${i}].securityGroupIds`),
    ),
  ];
}
