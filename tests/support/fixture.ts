// A simulated IONOS and a Pulumi stack, for one test.
import { expect } from "chai";
import { ServerSet } from "../../index";
import { type ServerView, Simulator, type SimulatorOptions } from "../../simulator";
import { BAD_IMAGE_NAME, buildSetArgs, PORT } from "./args";
import { installFakeClock, runOnFakeClock, uninstallFakeClock } from "./fake-clock";
import { InProcessStack, type SetProgram } from "./in-process-stack";
import { createStack, type StackOptions, type TestStack } from "./stack";

export type InProcessFixture = Fixture<InProcessStack>;
export type AnyFixture = Fixture | InProcessFixture;

export class Fixture<Stack = TestStack> {
  /** Volumes that a command detached or deleted while a guest ran from them. */
  readonly violations: string[] = [];

  constructor(
    readonly sim: Simulator,
    readonly stack: Stack,
    readonly datacenterId: string,
  ) {
    const isRemovedByCommand = (volumeId: string) =>
      sim.writes.some(({ method, path }) => method === "DELETE" && path.endsWith(volumeId));
    sim.on("event", (event) => {
      if (!("runningFrom" in event) || event.type === "volumeAttached" || !event.runningFrom) return;
      if (isRemovedByCommand(event.volumeId)) this.violations.push(`${event.type}: ${event.name}`);
    });
  }

  /** A program with one ServerSet, whose arguments are `buildSetArgs(datacenterId, overrides)`. */
  buildProgram(overrides: any = {}, options: any = {}, setName = "db"): SetProgram {
    const program = async () => {
      const set = new ServerSet(setName, buildSetArgs(this.datacenterId, overrides), options);
      const { replicas, active, isStable, isUpdated, keptVolumes, lanIds, floatingIps, ownershipId } = set;
      return { replicas, active, isStable, isUpdated, keptVolumes, lanIds, floatingIps, ownershipId };
    };
    const declaration = { setName, args: buildSetArgs(this.datacenterId, overrides), options };
    return Object.assign(program, { declaration });
  }

  getServer(replicaIndex: number, setName = "db"): ServerView {
    const servers = this.sim.servers().filter(({ name }) => name.startsWith(`${setName}-${replicaIndex}-`));
    if (servers.length !== 1)
      throw new Error(`Expected 1 server for ${setName}-${replicaIndex}, got ${servers.length}`);
    return servers[0] as ServerView;
  }

  /** The replicas that went down since the record was last cleared, in order, such as ["db-1", "db-0"]. */
  get downtimeOrder(): string[] {
    return this.sim.downtime.map(({ name }) => name.match(/^.*?-\d+/)?.[0] ?? name);
  }

  /** The image name that each replica is running, by replica index. */
  get runningImages(): (string | undefined)[] {
    const servers = this.sim.servers().toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    return servers.map((server) => server.volumes.find(({ id }) => id === server.runningVolumeId)?.imageName);
  }
}

const openFixtures: Fixture<any>[] = [];
const DEFAULT_GUESTS: SimulatorOptions["guests"] = {
  ports: [PORT],
  healthy: ({ imageName }) => imageName !== BAD_IMAGE_NAME,
};

class FakeClockSimulator extends Simulator {
  override idle(): Promise<void> {
    return runOnFakeClock(super.idle());
  }
}

/** A fixture on the real engine. Each suite that calls this needs `afterEach(closeFixtures)`. */
export async function createFixture(simulator: SimulatorOptions = {}, stack: StackOptions = {}): Promise<Fixture> {
  const sim = await new Simulator({ guests: DEFAULT_GUESTS, ...simulator }).start();
  const { id } = sim.createDatacenter();
  const fixture = new Fixture(sim, await createStack({ ...stack, env: { ...sim.env, ...stack.env } }), id);
  openFixtures.push(fixture);
  return fixture;
}

/** A fixture on the in-process engine. The clock is fake until `closeFixtures`. */
export function createInProcessFixture(simulator: SimulatorOptions = {}): InProcessFixture {
  installFakeClock();
  const sim = new FakeClockSimulator({ guests: DEFAULT_GUESTS, ...simulator });
  const fixture = new Fixture(sim, new InProcessStack(sim), sim.createDatacenter().id);
  openFixtures.push(fixture);
  return fixture;
}

export async function closeFixtures(): Promise<void> {
  const fixtures = openFixtures.splice(0);
  await Promise.all(fixtures.flatMap(({ sim, stack }) => [sim.stop(), stack.dispose()]));
  uninstallFakeClock();
  const violations = fixtures.flatMap((fixture) => fixture.violations);
  expect(violations, "volumes removed from running guests").to.deep.equal([]);
}
