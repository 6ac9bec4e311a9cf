import { once } from "node:events";
import { createServer } from "node:net";
import { type Call, type CloudEvent, Simulator } from "../../simulator";
import { UsageError } from "../errors";
import { toSingleLine } from "../format";
import { applyProfile, readProfile } from "../profile";
import type { SimulatorCommandOptions } from "./command";
import { configureImages } from "./images";
import { SHELLS } from "./shells";

const FIRST_UNPRIVILEGED_PORT = 1024;

function getOpenedPorts({ body }: Call): number[] {
  return [...JSON.stringify(body ?? {}).matchAll(/"portRangeStart":(\d+)/g)].map(([, port]) => Number(port));
}

function warnIfPortIsDenied(port: number): void {
  const server = createServer().listen(port, "127.0.0.1", () => server.close());
  server.on("error", ({ code }: NodeJS.ErrnoException): void => {
    if (code !== "EACCES") return;
    console.error(
      `This user may not listen on port ${port}, so a health check on it fails. Check a port from 1024 up, or allow ` +
        `it with \`sudo sysctl net.ipv4.ip_unprivileged_port_start=${port}\` and start again.`,
    );
  });
}

/** Guests listen on the ports that their firewall opens, so that most health checks pass with no option. */
function serveOpenedPorts(sim: Simulator): void {
  const seen = new Set(sim.guests.ports);
  sim.on("call", (call): void => {
    for (const port of getOpenedPorts(call)) {
      if (seen.has(port)) continue;
      seen.add(port);
      sim.guests.ports = [...sim.guests.ports, port];
      if (port < FIRST_UNPRIVILEGED_PORT) warnIfPortIsDenied(port);
    }
  });
}

function formatEvent(event: CloudEvent): string | undefined {
  switch (event.type) {
    case "serverCreated":
      return `${event.name} is created`;
    case "serverDown":
      return `${event.name} goes down (${event.cause})`;
    case "guestReady":
      return `${event.name} is up`;
    case "guestUnhealthy":
      return `${event.name} has booted, and does not answer`;
    case "serverDeleted":
      return `${event.name} is deleted`;
    case "volumeDeleted":
      return `volume ${event.name} is deleted`;
    case "requestFailed":
      return `${event.method} ${event.path} failed: ${event.message}`;
    default:
      return undefined;
  }
}

export async function runSimulator(options: SimulatorCommandOptions): Promise<void> {
  const { port, timeScale, queue, location, guestPort = [] } = options;
  const profile = options.profile === undefined ? undefined : await readProfile(options.profile);
  const sim = new Simulator(
    applyProfile(profile, { port, timeScale, queue, guests: { ports: [...new Set(guestPort)] } }),
  );
  configureImages(sim, options);
  await sim.start().catch((error: NodeJS.ErrnoException): never => {
    throw error.syscall === "listen" ? new UsageError(`--port ${port} cannot be used: ${error.message}.`) : error;
  });
  const datacenter = sim.createDatacenter({ location });
  serveOpenedPorts(sim);
  // Nothing reads the record here, and it would grow for as long as the simulator runs.
  sim.on("call", (): void => sim.clearRecord());
  sim.on("event", (event): void => {
    const message = formatEvent(event);
    if (message) console.error(`${new Date().toTimeString().slice(0, 8)} ${toSingleLine(message)}`);
  });

  const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
  const variables = { ...sim.env, IONOS_DATACENTER_ID: datacenter.id };
  const exports = Object.entries(variables).map(([name, value]) => SHELLS[options.shell](name, value));
  console.log(options.json ? JSON.stringify(variables) : exports.join("\n"));
  console.error(
    `\nA simulated datacenter in ${location} is running. LAN 1 is public and LAN 2 is private. Ctrl-C discards it.\n` +
      "Use a new stack without `ionoscloud:` config, as that config wins over these variables.\n",
  );
  await stopped;
  await sim.stop();
}
