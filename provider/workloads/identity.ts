// The role that the guests publish in Kubernetes: in a ConfigMap, or in a Lease.
import { includesIndex, listIndexes } from "../../spec/indexes";
import type { SetSpec } from "../../spec/resolved";
import type { LeaderRecord } from "../clients/kubernetes/leases";
import { getReplica, type Role, type SetSnapshot } from "../model/snapshot";
import type { Runtime } from "../runtime";
import { parseJson } from "./api";
import { parseReplicaIndex, type Workload } from "./workload";

const DEFAULT_NAMESPACE = "default";

function formatSubject(kind: string, namespace: string, name: string, cluster: string | undefined): string {
  return `${kind} ${namespace}/${name}${cluster ? ` in cluster ${cluster}` : ""}`;
}

function buildUnknownRole(subject: string, problem: string): Role {
  return { source: "unknown", message: `${subject} ${problem}` };
}

function resolveHolder(snapshot: SetSnapshot, source: Role["source"], subject: string, record: LeaderRecord): Role {
  const { persisted } = snapshot.config;
  const holder = String(record.holderIdentity ?? "").trim();
  if (!holder) return buildUnknownRole(subject, "has no holder");
  const expiresAt = new Date(new Date(record.renewTime ?? "").getTime() + Number(record.leaseDurationSeconds) * 1000);
  if (expiresAt.getTime() < Date.now()) return buildUnknownRole(subject, `expired at ${expiresAt.toISOString()}`);
  // client-go's electors append `_<uuid>` to the hostname.
  const index = parseReplicaIndex(persisted, holder) ?? parseReplicaIndex(persisted, holder.replace(/_.*/s, ""));
  if (index === undefined || (!includesIndex(persisted, index) && !getReplica(snapshot, index).server))
    return buildUnknownRole(
      subject,
      `names ${JSON.stringify(holder.slice(0, 80))}, which is no replica of ${persisted.name}`,
    );
  return { activeIndex: index, source, message: `by ${subject}` };
}

/** The value is a name, or client-go's JSON record. Patroni keeps its expiry in two further annotations. */
function findRecord(
  keyName: string,
  data: Record<string, string>,
  annotations: Record<string, string> = {},
): LeaderRecord | undefined {
  const fields = [data, annotations].find((entries) => Object.hasOwn(entries, keyName));
  const value = fields?.[keyName]?.trim();
  if (!value) return undefined;
  const expiry = fields === annotations && {
    renewTime: annotations.renewTime,
    leaseDurationSeconds: Number(annotations.ttl),
  };
  return (value.startsWith("{") && parseJson<LeaderRecord>(value)) || { holderIdentity: value, ...expiry };
}

/** Once a set has read an identity ConfigMap, an absent one shows a wrong cluster or name, not that replica 0 is ACTIVE. */
export function createConfigMapRole(
  runtime: Runtime,
  identity: NonNullable<SetSpec["identityConfigMap"]>,
  history: { hasReadIdentity: boolean },
): Workload {
  const { namespace = DEFAULT_NAMESPACE, name, keyName } = identity;
  return {
    async getRole(snapshot) {
      const { kubernetes } = snapshot.config.spec;
      const result = await runtime.readConfigMap(kubernetes, namespace, name);
      const subject = formatSubject("ConfigMap", namespace, name, result.cluster);
      if (result.kind === "unreadable") return buildUnknownRole(subject, `cannot be read: ${result.reason}`);
      if (result.kind === "found") {
        history.hasReadIdentity = true;
        const record = findRecord(keyName, result.data, result.annotations);
        return record
          ? resolveHolder(snapshot, "configMap", subject, record)
          : buildUnknownRole(subject, `has no value for the key "${keyName}"`);
      }
      const { contextNamespace = namespace } = result;
      const mayBeElsewhere = identity.namespace === undefined && contextNamespace !== namespace;
      if (mayBeElsewhere && (await runtime.readConfigMap(kubernetes, contextNamespace, name)).kind === "found")
        return {
          ...buildUnknownRole(subject, `does not exist, but ${contextNamespace}/${name} does`),
          foundInNamespace: contextNamespace,
        };
      return history.hasReadIdentity
        ? buildUnknownRole(subject, "does not exist, although this set has read an identity ConfigMap before")
        : {
            activeIndex: listIndexes(snapshot.config.persisted)[0],
            source: "fallback",
            message: `${subject} does not exist`,
          };
    },
  };
}

export function createLeaseRole(
  runtime: Runtime,
  { namespace = DEFAULT_NAMESPACE, name }: NonNullable<SetSpec["identityLease"]>,
): Workload {
  return {
    async getRole(snapshot) {
      const result = await runtime.readLease(snapshot.config.spec.kubernetes, namespace, name);
      const subject = formatSubject("Lease", namespace, name, result.cluster);
      if (result.kind === "found") return resolveHolder(snapshot, "lease", subject, result.record);
      return buildUnknownRole(
        subject,
        result.kind === "absent" ? "does not exist" : `cannot be read: ${result.reason}`,
      );
    },
  };
}
