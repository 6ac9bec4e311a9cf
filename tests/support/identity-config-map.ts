import { startCluster } from "./kubernetes";

/** An identity ConfigMap in a real cluster, with the arguments that point a set at it. */
export async function createIdentityConfigMap(activeReplica: string) {
  const cluster = await startCluster();
  const namespace = await cluster.createNamespace();
  const configMap = {
    cluster,
    namespace,
    activeReplica,
    args: { identityConfigMap: { namespace }, kubernetes: { kubeconfig: cluster.kubeconfig } },
    async setActiveReplica(identity: string) {
      configMap.activeReplica = identity;
      await cluster.setConfigMap(namespace, "config-lease", { identity });
    },
  };
  await configMap.setActiveReplica(activeReplica);
  return configMap;
}
