// Rolls a new image through real databases under a writing client. It needs what the system tests need.
import { loadavg } from "node:os";
import * as pulumi from "@pulumi/pulumi";
import { Argument, Command } from "commander";
import { runUp } from "../../tests/support/commands";
import { type Cluster, closeClusters, NEW_IMAGE } from "../../tests/system/support/cluster";
import { deployEtcd } from "../../tests/system/support/etcd";
import { deployPatroni, type PatroniCluster } from "../../tests/system/support/patroni";
import { startPooler } from "../../tests/system/support/pooler";

/** Only matters where a leader is stopped: as after a real reboot, it is not back within Patroni's `ttl`. */
const BOOT_SECONDS = 25;

const setups: Record<string, () => Promise<Cluster>> = {
  "patroni-no-workload": () => deployPatroni().then(removeWorkload),
  patroni: deployPatroni,
  "patroni-async": () => deployPatroni("async"),
  "patroni-sync": () => deployPatroni("sync"),
  "patroni-pgbouncer": () => deployPatroni().then(startPooler),
  etcd: deployEtcd,
};

/** Leaves the set with a health check alone, so that it reboots the leader. */
function removeWorkload(cluster: PatroniCluster): PatroniCluster {
  const { program } = cluster;
  cluster.guests.bootSeconds = BOOT_SECONDS;
  const healthCheck = { http: { port: 8008, path: "/readiness" } };
  cluster.program = (): unknown => {
    pulumi.runtime.registerStackTransformation(({ type, props, opts }) => {
      if (!type.endsWith("ionos-serverset:Plan")) return undefined;
      const spec = pulumi.output(props.spec).apply((spec) => ({ ...spec, workload: undefined, healthCheck }));
      return { props: { ...props, spec }, opts };
    });
    return program();
  };
  return cluster;
}

async function measureRollout(cluster: Cluster): Promise<object> {
  const writer = await cluster.startWriter();
  cluster.fixture.stack.config.image = NEW_IMAGE;
  await runUp(cluster.fixture, cluster.program);
  const { acknowledgedCount, errors, lostKeys, longestPauseSeconds } = await writer.finish();
  return {
    acknowledgedWrites: acknowledgedCount,
    failedWrites: errors.length,
    lostWrites: lostKeys.length,
    longestPauseSeconds: Number(longestPauseSeconds.toFixed(2)),
    loadAverage: loadavg()[0],
  };
}

void new Command("npm run bench:database --")
  .description("Rolls a new image through real databases. Prints one JSON result a line.")
  .addArgument(new Argument("[setups...]", "default: all").choices(Object.keys(setups)))
  .action(async (names: string[]): Promise<void> => {
    for (const [setup, deploy] of Object.entries(setups)) {
      if (names.length > 0 && !names.includes(setup)) continue;
      const result = await deploy().then(measureRollout).finally(closeClusters);
      console.log(JSON.stringify({ setup, ...result }));
    }
  })
  .parseAsync();
