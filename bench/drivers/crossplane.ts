import { type ChildProcess, spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { waitUntil } from "../../provider/wait";
import { type Cluster, startCluster } from "../../tests/support/kubernetes";
import { getKubeApiserver } from "../../tools/programs/packaged";
import type { BenchEnvironment, Driver, Measurement, Workload } from "../job";
import { createWorkload, isInCloud } from "../workload";
import { buildPrerequisiteManifests, buildSetManifest, COMPUTE } from "./crossplane-manifests";

const SET = `/apis/${COMPUTE}/serversets/web`;
/** Only Kubernetes' garbage collector deletes a deleted set's child resources. */
const COLLECTOR_ONLY = ["--controllers=garbagecollector", "--leader-elect=false", "--secure-port=0"];
const TIMEOUT_SECONDS = 3600;
const POLL_INTERVAL_MS = 2000;

interface Managed {
  status?: { conditions?: { type: string; status: string }[] };
}

function isReady({ status }: Managed): boolean {
  return status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

/** Crossplane's provider, on a kube-apiserver of its own. */
export class CrossplaneDriver implements Driver {
  private constructor(
    private readonly environment: BenchEnvironment,
    private readonly cluster: Cluster,
    private readonly controllers: ChildProcess[],
  ) {}

  static async start(environment: BenchEnvironment, program: string, crds: string): Promise<CrossplaneDriver> {
    const cluster = await startCluster();
    for (const file of readdirSync(crds).filter((name) => name.endsWith(".yaml")))
      await cluster.apply(readFileSync(join(crds, file), "utf8"));
    for (const object of buildPrerequisiteManifests(environment)) await cluster.apply(JSON.stringify(object));
    const env = { KUBECONFIG: cluster.kubeconfigFile, IONOS_API_URL: environment.sim.url };
    const manager = join(dirname(await getKubeApiserver()), "kube-controller-manager");
    const driver = new CrossplaneDriver(environment, cluster, [
      spawn(program, [], { env, stdio: "ignore" }),
      spawn(manager, [`--kubeconfig=${cluster.kubeconfigFile}`, ...COLLECTOR_ONLY], { env: {}, stdio: "ignore" }),
    ]);
    process.on("exit", () => driver.close());
    await driver.waitForCondition("its LANs are ready", async () => {
      const { items }: { items: Managed[] } = await cluster.request("GET", `/apis/${COMPUTE}/lans`);
      return items.every(isReady);
    });
    return driver;
  }

  up(workload: Workload): Promise<Measurement> {
    return this.measure(
      () => this.cluster.apply(JSON.stringify(buildSetManifest(workload))),
      async () => isInCloud(this.environment.sim, workload) && isReady(await this.cluster.request("GET", SET)),
    );
  }

  destroy(): Promise<Measurement> {
    return this.measure(
      () => this.cluster.request("DELETE", SET),
      async () => isInCloud(this.environment.sim, createWorkload(0)),
    );
  }

  preview(): Promise<Measurement> {
    return Promise.reject(new Error("Crossplane has no preview."));
  }

  refresh(): Promise<Measurement> {
    return Promise.reject(new Error("Crossplane has no refresh."));
  }

  close(): void {
    for (const controller of this.controllers) controller.kill("SIGKILL");
  }

  /** Ends with the cloud's last request. The set may read Ready a minute later, which is not counted. */
  private async measure(sendRequest: () => Promise<unknown>, isDone: () => Promise<boolean>): Promise<Measurement> {
    const { sim } = this.environment;
    const start = performance.now();
    let measurement: Measurement = { seconds: 0, calls: 0 };
    const stopListening = sim.on("event", ({ type }) => {
      if (type === "requestDone")
        measurement = { seconds: (performance.now() - start) / 1000, calls: sim.calls.length };
    });
    await sendRequest();
    await this.waitForCondition("the cloud is as asked", isDone);
    stopListening();
    return measurement;
  }

  private async waitForCondition(description: string, condition: () => Promise<boolean>): Promise<void> {
    const hasEnded = (): boolean => this.controllers.some(({ exitCode }) => exitCode !== null);
    const isSatisfied = await waitUntil(async () => hasEnded() || condition(), {
      timeoutMs: TIMEOUT_SECONDS * 1000,
      intervalMs: POLL_INTERVAL_MS,
    });
    if (hasEnded() || !isSatisfied)
      throw new Error(`${isSatisfied ? "A controller ended" : "Timed out"} before ${description}.`);
  }
}
