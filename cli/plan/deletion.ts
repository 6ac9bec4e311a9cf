// The engine calls no `check` for a set that it deletes, so that set's plan is derived here from its state.
import ipaddr from "ipaddr.js";
import type { ReplicaNicSettings } from "../../spec/network";
import type { Loss, NicStatus, PlanReport, PlanStep } from "../../spec/reports";
import { isObject } from "../resources";
import { listObjects, type PreviousState, type StoredDataVolume } from "./previous-state";

const ALIAS_HINT =
  "If the set was only renamed or moved to another parent, give it the `aliases` option with its previous name or " +
  "parent, so that Pulumi keeps it.";

function formatVolume({ name, size, id }: Pick<StoredDataVolume, "name" | "size" | "id">): string {
  const details = [
    ...(typeof size === "number" ? [`${size} GB`] : []),
    ...(typeof id === "string" && id !== "[secret]" ? [id] : []),
  ];
  return details.length > 0 ? `${name} (${details.join(", ")})` : name;
}

function isPublicAddress(address: string): boolean {
  return ipaddr.isValid(address) && ipaddr.parse(address).range() === "unicast";
}

/** The user reserved the addresses in `ips`, so those stay reserved. */
function listReleasedAddresses(nicSettings: readonly ReplicaNicSettings[], nics: readonly NicStatus[]): string[] {
  return nics.flatMap(({ name, ips }) => {
    const settings = nicSettings.find((nic) => nic.name === name);
    if (!settings || settings.ips || !Array.isArray(ips)) return [];
    return ips.filter((address) => settings.reservePublicIp || isPublicAddress(address));
  });
}

function toLosses(kind: Loss["kind"], resources: readonly string[]): Loss[] {
  return resources.map((resource) => ({ kind, resource }));
}

export function buildDeletionReport(state: PreviousState): PlanReport {
  const { name: set, spec } = state;
  const active = state.active ? `${state.active} (as of the last update)` : "not known";
  if (spec.keepOnDelete === true || spec.observeOnly === true) {
    const warnings = ["The set is removed from the stack, and retained in IONOS.", ALIAS_HINT];
    return { set, active, steps: [], kept: [], warnings };
  }

  const nicSettings = listObjects<ReplicaNicSettings>(spec.nics);
  const hasRevisions = isObject(spec.updatePolicy) && Boolean(spec.updatePolicy.revisionHistoryLimit);
  const hasSnapshots = listObjects<{ snapshotPolicy?: unknown }>(spec.dataVolumes).some(
    (volume) => volume.snapshotPolicy,
  );
  const volumesByReplica = Map.groupBy(state.dataVolumes, ({ replicaIndex }) => replicaIndex);
  const kept = state.retainedVolumes.map(formatVolume);
  const steps = state.indexes.map((index): PlanStep => {
    const replica = `${set}-${index}`;
    const { role = "UNKNOWN", nics } = state.replicas.find((status) => status.index === index) ?? {};
    const deletedVolumes: string[] = [];
    // A `deleteRule` that is masked as a secret counts as the one that deletes.
    for (const volume of volumesByReplica.get(index) ?? [])
      (volume.deleteRule === "NEVER" ? kept : deletedVolumes).push(
        formatVolume({ ...volume, name: `${replica}-${volume.name}` }),
      );
    const losses = [
      ...toLosses("bootVolume", [`${replica}-boot`]),
      ...toLosses("deletedDataVolume", deletedVolumes),
      ...toLosses("address", listReleasedAddresses(nicSettings, listObjects(nics))),
    ];
    const changes = [
      "delete the server",
      "delete its boot volume",
      ...(hasRevisions ? ["delete its retained boot volumes"] : []),
    ];
    return { replica, role, action: "DELETE", changes, reboots: 0, losesBootDisk: true, losses };
  });
  const floatingIps = nicSettings.flatMap(({ name, floatingIp, floatingIps: entries }) => {
    if (!Array.isArray(entries)) return (floatingIp === "AUTO" && state.floatingIps[name]) || [];
    const held = listObjects<NicStatus>(state.replicas[0]?.nics).find((nic) => nic.name === name)?.floatingIps;
    return Array.isArray(held) ? held.filter((ip) => !entries.includes(ip)) : [];
  });
  if (floatingIps.length > 0) {
    const losses = toLosses("address", floatingIps);
    const changes = ["release the floating addresses"];
    steps.push({ replica: set, action: "REFRESH", changes, reboots: 0, losesBootDisk: false, losses });
  }
  return { set, active, steps, kept, warnings: [...(hasSnapshots ? ["Its snapshots are retained."] : []), ALIAS_HINT] };
}
