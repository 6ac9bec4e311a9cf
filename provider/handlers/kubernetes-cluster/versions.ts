// A desired version is a minimum within one minor version: 1.33.4 satisfies both "1.33" and "1.33.2".
import type { KubernetesClusterSpec } from "../../../spec/kubernetes-cluster";
import { errorIf, findDuplicates } from "../../../spec/machine-rules";
import type { ValidationError } from "../../../spec/validate";

export interface VersionChoice {
  version?: string;
  /** Why the desired version is not available. */
  error?: string;
}

function getMinorVersion(version: string): string {
  return version.split(".").slice(0, 2).join(".");
}

export function compareVersions(a: string, b: string): number {
  return a.localeCompare(b, "en", { numeric: true });
}

function satisfiesVersion(version: string, desired: string): boolean {
  return getMinorVersion(version) === getMinorVersion(desired) && compareVersions(version, desired) >= 0;
}

function isLaterMinor(a: string, b: string): boolean {
  return compareVersions(getMinorVersion(a), getMinorVersion(b)) > 0;
}

/** Returns the version to send: `current` if it suffices, else `desired` if offered, else the newest that satisfies it. */
export function chooseVersion(
  desired: string | undefined,
  current: string | undefined,
  offered: readonly string[],
): VersionChoice {
  if (!desired || (current && satisfiesVersion(current, desired))) return { version: current };
  if (current && isLaterMinor(current, desired))
    return {
      version: current,
      error: `IONOS runs ${current}, and cannot downgrade. Set "${getMinorVersion(current)}".`,
    };
  const sorted = offered.toSorted(compareVersions);
  const version = offered.includes(desired) ? desired : sorted.findLast((other) => satisfiesVersion(other, desired));
  if (version) return { version };
  const choices = sorted.join(", ") || "no other version";
  const error = current
    ? `from ${current}, IONOS offers ${choices}. Upgrade one minor version at a time.`
    : `IONOS offers ${choices}. Give one of those.`;
  return { version: current, error };
}

export function validateVersion({ error }: VersionChoice, path: string): ValidationError[] {
  return errorIf(error, path, String(error));
}

export function validateCluster({ nodePools = [], k8sVersion }: Partial<KubernetesClusterSpec>): ValidationError[] {
  return [
    ...findDuplicates(
      nodePools,
      ({ name }) => name,
      (i) => `nodePools[${i}].name`,
    ),
    ...nodePools.flatMap(({ nodeCount, autoScaling: range, k8sVersion: poolVersion }, i) => [
      ...errorIf(
        range && (nodeCount < range.minNodeCount || nodeCount > range.maxNodeCount),
        `nodePools[${i}].nodeCount`,
        "must be within autoScaling's minNodeCount and maxNodeCount.",
      ),
      ...errorIf(
        poolVersion && k8sVersion && isLaterMinor(poolVersion, k8sVersion),
        `nodePools[${i}].k8sVersion`,
        `cannot be later than the cluster's ${k8sVersion}. Lower it, or remove it.`,
      ),
    ]),
  ];
}
