import type { BootVolumeSpec, ServerSpec, SetSpec } from "./resolved";
import type { Zone } from "./scalars";
import type { TemplateOverrides } from "./server-set";

export interface Template {
  server: ServerSpec;
  bootVolume: BootVolumeSpec;
}

function mergeOverrides<T extends { labels?: object }>(base: T, overrides: (Partial<NoInfer<T>> | undefined)[]): T {
  return Object.assign({}, base, ...overrides, {
    labels: Object.assign({}, base.labels, ...overrides.map((o) => o?.labels)),
  });
}

/** The set's template under overrides, of which the last wins. Labels are merged. */
export function applyOverrides(spec: SetSpec, ...overrides: (TemplateOverrides | undefined)[]): Template {
  return {
    server: mergeOverrides(
      spec.server,
      overrides.map((o) => o?.server),
    ),
    bootVolume: mergeOverrides(
      spec.bootVolume,
      overrides.map((o) => o?.bootVolume),
    ),
  };
}

export function getReplicaTemplate(spec: SetSpec, index: number, canary: readonly number[]): Template {
  return applyOverrides(spec, canary.includes(index) ? spec.canary : undefined, spec.replicaOverrides[index]);
}

/** The path of the argument that gives a replica this field of its server or boot volume. */
export function getTemplatePath(
  spec: SetSpec,
  index: number,
  canary: readonly number[],
  key: keyof Template,
  field: string,
): string {
  const overridesField = (overrides: TemplateOverrides | undefined): boolean => field in (overrides?.[key] ?? {});
  if (overridesField(spec.replicaOverrides[index])) return `replicaOverrides[${index}].${key}.${field}`;
  return `${canary.includes(index) && overridesField(spec.canary) ? "canary." : ""}${key}.${field}`;
}

export function getReplicaZone(spec: SetSpec, template: Template, index: number): Zone {
  const zones: Zone[] = template.server.type === "CUBE" ? [] : (spec.zones ?? ["ZONE_1", "ZONE_2"]);
  return template.server.availabilityZone ?? zones[index % zones.length] ?? "AUTO";
}

/** A count, or a percentage of the set. */
export function resolveCount(amount: number | string, replicas: number, round: (value: number) => number): number {
  return typeof amount === "number" ? amount : round((Number.parseInt(amount, 10) * replicas) / 100);
}

export interface Budget {
  maxUnavailable: number;
  maxSurge: number;
}

export function getBudget({ updatePolicy }: SetSpec, replicas: number): Budget {
  const roundDownToMinOne = (value: number): number => (value > 0 ? Math.max(1, Math.floor(value)) : 0);
  return {
    maxUnavailable: resolveCount(updatePolicy.maxUnavailable, replicas, roundDownToMinOne),
    maxSurge: resolveCount(updatePolicy.maxSurge, replicas, Math.ceil),
  };
}
