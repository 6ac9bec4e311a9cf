import type { ClusterSettings } from "../spec/server-set";
import { runCommand } from "./clients/command";
import { cancelSignal } from "./clients/engine-monitor";
import { callGuest, requestGuest } from "./clients/guest";
import { IonosClient } from "./clients/ionos/client";
import { type ConfigReader, resolveConnection } from "./clients/ionos/credentials";
import { httpTransport } from "./clients/ionos/transport";
import { readConfigMap } from "./clients/kubernetes/config-maps";
import { readLease } from "./clients/kubernetes/leases";
import { readMetrics, readMetricValues } from "./clients/prometheus";
import type { Runtime } from "./runtime";

/** The real IONOS, cluster and guests. `config` reads the stack's config. */
export function createLiveRuntime(config: ConfigReader, log: Runtime["log"]): Runtime {
  // The stack's context belongs to the stack's kubeconfig, not to an explicit one.
  const selectCluster = (cluster: ClusterSettings): ClusterSettings =>
    cluster.kubeconfig
      ? cluster
      : { kubeconfig: config("kubernetes:kubeconfig"), context: cluster.context ?? config("kubernetes:context") };
  return {
    ionos: new IonosClient(() => resolveConnection(config, process.env), httpTransport, log),
    readConfigMap: (cluster, namespace, name) => readConfigMap(selectCluster(cluster), namespace, name),
    readLease: (cluster, namespace, name) => readLease(selectCluster(cluster), namespace, name),
    callGuest,
    requestGuest,
    runCommand,
    readMetrics,
    readMetricValues,
    log,
    signal: cancelSignal,
  };
}
