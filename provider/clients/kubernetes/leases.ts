import type { ClusterSource } from "./kubeconfig";
import { type ReadResult, readObject } from "./objects";

/** The fields that a Lease's spec and client-go's JSON record share. */
export interface LeaderRecord {
  holderIdentity?: string;
  renewTime?: string | Date;
  leaseDurationSeconds?: number;
}

export type LeaseResult = ReadResult<{ record: LeaderRecord }>;

export function readLease(source: ClusterSource, namespace: string, name: string): Promise<LeaseResult> {
  return readObject(source, {
    kind: "Lease",
    namespace,
    name,
    async read({ CoordinationV1Api }, config, options) {
      const api = config.makeApiClient(CoordinationV1Api);
      const { kind, spec = {} } = await api.readNamespacedLease({ namespace, name }, options);
      return { kind, record: spec };
    },
  });
}
