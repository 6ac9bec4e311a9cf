import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { stringify } from "yaml";
import { getPrometheus } from "../../tools/programs/packaged";
import { startDaemon } from "./daemon";
import { waitUntil } from "./wait";

const GENERATION = "exporter_generation";

export interface Prometheus {
  url: string;
  /** Replaces all series, such as `{ 'cpu{instance="db-0"}': 0.5 }`, and resolves once queries show the new ones. */
  setSeries(series: Record<string, number>): Promise<void>;
  /** The values of an instant query. */
  query(expression: string): Promise<number[]>;
  stop(): void;
}

/** Starts a real Prometheus that scrapes an exporter in this process. The first scrape takes about five seconds. */
export async function startPrometheus(): Promise<Prometheus> {
  let generation = 0;
  // A test can block its own thread for longer than the scrape timeout, and a failed scrape makes every series stale.
  const exporter = new Worker(require.resolve("./exporter.cjs"));
  const [exporterPort] = await once(exporter, "message");
  exporter.unref();
  const targets = [`127.0.0.1:${exporterPort}`];

  const daemon = await startDaemon({
    program: await getPrometheus(),
    getArgs({ directory, port }) {
      const job = { job_name: "test", scrape_interval: "250ms", honor_labels: true, static_configs: [{ targets }] };
      writeFileSync(join(directory, "prometheus.yml"), stringify({ scrape_configs: [job] }));
      return ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=127.0.0.1:${port}`];
    },
    isReady: async ({ port }) => (await fetch(`http://127.0.0.1:${port}/-/ready`)).ok,
  });
  const url = `http://127.0.0.1:${daemon.port}`;

  async function query(expression: string): Promise<number[]> {
    const reply: any = await (await fetch(`${url}/api/v1/query?${new URLSearchParams({ query: expression })}`)).json();
    if (reply.status !== "success") throw new Error(reply.error);
    return reply.data.result.map((sample: any) => Number(sample.value[1]));
  }

  return {
    url,
    query,
    async setSeries(series) {
      const expectedGeneration = ++generation;
      // A scrape is stored atomically, so the generation shows that the other series are stored too.
      const lines = Object.entries({ ...series, [GENERATION]: expectedGeneration }).map(
        ([name, value]) => `${name} ${value}\n`,
      );
      exporter.postMessage(lines.join(""));
      await waitUntil(
        "Prometheus to scrape",
        async () => (await query(`${GENERATION} >= ${expectedGeneration}`)).length > 0,
      );
    },
    stop() {
      daemon.stop();
      void exporter.terminate();
    },
  };
}
