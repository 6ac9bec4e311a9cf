import type { ClusterSource } from "./kubeconfig";
import { type ReadResult, readObject } from "./objects";

export type { ClusterSource };

export type ConfigMapResult = ReadResult<{ data: Record<string, string>; annotations?: Record<string, string> }>;

export function readConfigMap(source: ClusterSource, namespace: string, name: string): Promise<ConfigMapResult> {
  return readObject(source, {
    kind: "ConfigMap",
    namespace,
    name,
    async read({ CoreV1Api }, config, options) {
      const api = config.makeApiClient(CoreV1Api);
      const { kind, data = {}, metadata } = await api.readNamespacedConfigMap({ namespace, name }, options);
      return { kind, data, ...(metadata?.annotations && { annotations: metadata.annotations }) };
    },
  });
}
