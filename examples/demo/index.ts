// `npm run demo`: the real Pulumi engine creates a set in a simulated IONOS, and rolls it to a new image.
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { type ReplicaStatus, ServerSet } from "pulumi-ionos-serverset";
import { Simulator } from "pulumi-ionos-serverset/simulator";
import { type Program, type RunOptions, type RunResult, Stack } from "../../tools/stack";
import { drawTimeline, findOutages } from "./timeline";

const PORT = 5432;
const SPEED = 30;
const GUEST_BOOT_SECONDS = 20;
const STACK_MESSAGE = /pulumi:pulumi:Stack \S+ (?:running|creating \(\w+\)) (.+)/;

interface Outputs {
  replicas: ReplicaStatus[];
}

function buildProgram(datacenterId: string, image: string): Program {
  // macOS has no loopback addresses but 127.0.0.1, so there the simulated guests cannot be probed.
  const hasGuestAddresses = process.platform !== "darwin";
  return () => {
    const db = new ServerSet("db", {
      datacenterId,
      replicas: 3,
      server: { cores: 2, ram: 4096 },
      bootVolume: { image, size: 20, sshKeys: ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 demo"] },
      nics: [
        {
          name: "data",
          lan: 2,
          firewallRules: [{ name: "pg", protocol: "TCP", portRangeStart: PORT, portRangeEnd: PORT }],
        },
      ],
      ...(hasGuestAddresses
        ? { healthCheck: { tcp: { port: PORT }, intervalSeconds: 2 / SPEED } }
        : { updatePolicy: { minReadySeconds: (2 * GUEST_BOOT_SECONDS) / SPEED } }),
    });
    return { replicas: db.replicas };
  };
}

/** Streams the set's log messages, without the engine's line for every resource. */
async function runStep(title: string, command: (options: RunOptions) => Promise<RunResult<Outputs>>): Promise<Outputs> {
  console.log(`\n=== ${title}\n`);
  const text = new PassThrough();
  createInterface(text).on("line", (line) => {
    const message = line.match(STACK_MESSAGE)?.[1];
    if (message) console.log(message);
  });
  const { ok, output, outputs } = await command({ onOutput: (chunk) => text.write(chunk) });
  if (!ok) throw new Error(output);
  return outputs;
}

function showReplicas({ replicas }: Outputs): void {
  console.log();
  for (const { hostname, role, status, zone, image, nics } of replicas) {
    console.log([hostname, role.padEnd(7), status, zone, image, nics[0]?.ips[0]].join("  "));
  }
}

async function main(): Promise<void> {
  const stack = await Stack.create<Outputs>({ project: "serverset", name: "demo" });
  const guests = { ports: [PORT], bootSeconds: GUEST_BOOT_SECONDS };
  const sim = await new Simulator({ timeScale: 1 / SPEED, guests }).start();
  try {
    stack.env = sim.env;
    const { id } = sim.createDatacenter();
    const [before, after] = [buildProgram(id, "ubuntu:22.04"), buildProgram(id, "ubuntu:24.04")];
    console.log(
      `\nThe Pulumi engine is real. IONOS is simulated on this machine, ${SPEED} times faster than real time.`,
    );

    showReplicas(await runStep("1. pulumi up: create three replicas", (options) => stack.up(before, options)));
    await runStep("2. pulumi preview: what a new image would do", (options) => stack.preview(after, options));
    sim.clearRecord();
    const updated = await runStep("3. pulumi up: roll it out", (options) => stack.up(after, options));
    showReplicas(updated);

    console.log("\n=== 4. Each replica's outages, as the simulated cloud recorded it\n");
    console.log(drawTimeline(updated.replicas, findOutages(sim.events)));
  } finally {
    await sim.stop();
    stack.dispose();
  }
}

main().catch((error: Error): void => {
  console.error(error.message);
  process.exitCode = 1;
});
