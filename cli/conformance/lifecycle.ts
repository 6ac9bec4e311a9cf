// A small set's create, update, rollback and destroy, through the real providers.
import { isDeepStrictEqual } from "node:util";
import { getErrorMessage } from "../../provider/errors";
import type { CloudServer } from "../../provider/model/cloud";
import { createProviders } from "../../provider/resources";
import type { GuestCall, Runtime } from "../../provider/runtime";
import type { ReplicaStatus } from "../../spec/reports";
import { type Environment, generatePassword, getBootVolumeSize, SERVER_SIZE } from "./environment";
import { summarizeError, UnexpectedResult } from "./errors";
import { buildUserData, GUEST_PORT, GUEST_RULE } from "./guest";
import { Engine, type State } from "./in-process-engine";
import { NAME_PREFIX, TIMEOUTS } from "./sandbox";

const STEPS = ["create", "update", "rollback", "destroy"] as const;
const REPLICA_COUNT = 2;

export interface StepResult {
  step: (typeof STEPS)[number];
  status: "passed" | "failed" | "notRun";
  seconds?: number;
  reason?: string;
}

export interface LifecycleResult {
  /** If false, no guest could be reached, and a running server counted as ready. */
  probesGuests: boolean;
  steps: StepResult[];
}

function assertResult(isExpected: unknown, problem: string): void {
  if (!isExpected) throw new UnexpectedResult(problem);
}

function listDataVolumeIds(servers: CloudServer[]): string[][] {
  return servers.map(({ volumes, bootVolumeId }) => volumes.flatMap(({ id }) => (id === bootVolumeId ? [] : id)));
}

function listBootVolumeIds(servers: CloudServer[]): (string | undefined)[] {
  return servers.map(({ bootVolumeId }) => bootVolumeId);
}

class Lifecycle {
  private readonly imagePassword = generatePassword();
  private state: State = new Map();
  /** The replicas' servers after the last step. */
  private servers: CloudServer[] = [];

  constructor(
    private readonly environment: Environment,
    private readonly probesGuests: boolean,
  ) {}

  async create(): Promise<void> {
    await this.runUp("first");
    await this.readServers();
  }

  async update(): Promise<void> {
    const previous = this.servers;
    await this.runUp("second");
    await this.readServers();
    const previousIds = listBootVolumeIds(previous);
    const isUpdated = listBootVolumeIds(this.servers).every((id) => !previousIds.includes(id));
    assertResult(isUpdated, "a replica still has its previous boot volume");
    const hasSameData = isDeepStrictEqual(listDataVolumeIds(this.servers), listDataVolumeIds(previous));
    assertResult(hasSameData, "a replica's data volume changed");
  }

  /** The health check is made to fail for every new boot volume, so that no guest has to be broken or reached. */
  async rollback(): Promise<void> {
    const previous = this.servers;
    let hasFailedProbe = false;
    const callGuest = async (call: GuestCall): Promise<string | undefined> => {
      const servers = await this.findServers();
      const server = servers.find((candidate) => candidate?.nics.some(({ ips }) => ips.includes(call.address)));
      if (!server || listBootVolumeIds(previous).includes(server.bootVolumeId)) return this.callGuest(call);
      hasFailedProbe = true;
      return "failed on purpose, to test the rollback";
    };
    const error = await this.runUp("third", callGuest).catch((caught: unknown) => caught);
    if (error && !hasFailedProbe) throw error;
    assertResult(error, "the update succeeded although its health check failed");
    await this.readServers();
    const isRestored = [listBootVolumeIds, listDataVolumeIds].every((listIds) =>
      isDeepStrictEqual(listIds(this.servers), listIds(previous)),
    );
    assertResult(isRestored, "a replica does not have its previous volumes");
    for (const { nics } of this.servers) {
      const call = { address: String(nics[0]?.ips[0]), timeoutSeconds: 1, tcp: { port: GUEST_PORT } };
      await this.environment.client.waitForState("each guest answers", async () => !(await this.callGuest(call)));
    }
  }

  async destroy(): Promise<void> {
    const { datacenter } = this.environment.sandbox;
    await this.createEngine((call) => this.callGuest(call)).destroy();
    const volumes = this.servers.flatMap((server) => server.volumes.map(({ id }) => datacenter.getVolume(id)));
    const remaining = [...(await Promise.all(volumes)), ...(await this.findServers())].filter(Boolean);
    assertResult(remaining.length === 0, "a server or volume of the set still exists");
  }

  private async callGuest(call: GuestCall): Promise<string | undefined> {
    return this.probesGuests ? this.environment.runtime.callGuest(call) : undefined;
  }

  /** Each command has new providers, as each `pulumi` command has a new process. */
  private createEngine(callGuest: Runtime["callGuest"]): Engine {
    const { runtime } = this.environment;
    const log = (text: string): void => runtime.log(text.replace(/^/gm, "  "));
    return new Engine(createProviders({ ...runtime, callGuest, log }), this.state, (state) => {
      this.state = state;
    });
  }

  /** A new `marker` changes the user data, which replaces the boot volumes. */
  private async runUp(marker: string, callGuest: Runtime["callGuest"] = (call) => this.callGuest(call)): Promise<void> {
    const { sandbox, client, catalog } = this.environment;
    const args = {
      datacenterId: sandbox.id,
      replicas: REPLICA_COUNT,
      server: SERVER_SIZE,
      bootVolume: {
        image: catalog.image.id,
        size: getBootVolumeSize(catalog.image),
        type: "HDD",
        imagePassword: this.imagePassword,
        userData: buildUserData(marker),
      },
      dataVolumes: [{ name: "data", size: 1, type: "HDD", deleteRule: "ON_PERMANENT_INSTANCE_DELETION" }],
      nics: [{ name: "public", lan: await this.environment.getLanId("public"), firewallRules: [GUEST_RULE] }],
      healthCheck: { tcp: { port: GUEST_PORT }, intervalSeconds: (4 * client.intervalMs) / 1000 },
      timeouts: { ...TIMEOUTS, readySeconds: (2 * client.effectTimeoutMs) / 1000 },
    };
    await this.createEngine(callGuest).up(args, { setName: NAME_PREFIX });
  }

  private findServers(serverIds = this.servers.map(({ id }) => id)): Promise<(CloudServer | undefined)[]> {
    return Promise.all(serverIds.map((id) => this.environment.sandbox.datacenter.getServer(id)));
  }

  private async readServers(): Promise<void> {
    const replicas = (this.state.get("rollout")?.outputs.replicas ?? []) as ReplicaStatus[];
    const serverIds = replicas.flatMap(({ serverId }) => serverId ?? []);
    this.servers = await this.environment.client.waitForState("each replica runs with its two volumes", async () => {
      const servers = (await this.findServers(serverIds)).filter((server) => server !== undefined);
      const runningCount = servers.filter(({ running, volumes }) => running && volumes.length === 2).length;
      return runningCount === REPLICA_COUNT && servers;
    });
  }
}

export async function runLifecycle(environment: Environment): Promise<LifecycleResult> {
  const { log, signal } = environment.runtime;
  const probesGuests = await environment.getGuest().then(
    (guest) => guest.isReachable(),
    () => false,
  );
  const lifecycle = new Lifecycle(environment, probesGuests);
  const steps: StepResult[] = [];
  for (const step of STEPS) {
    signal.throwIfAborted();
    // A destroy has to work after any failure.
    if (step !== "destroy" && steps.some(({ status }) => status !== "passed")) {
      steps.push({ step, status: "notRun", reason: "an earlier step failed" });
      continue;
    }
    log(`Set of ${REPLICA_COUNT} replicas: ${step}`);
    const startMs = Date.now();
    try {
      await lifecycle[step]();
      steps.push({ step, status: "passed", seconds: Math.round((Date.now() - startMs) / 1000) });
    } catch (error) {
      signal.throwIfAborted();
      log(`error: ${getErrorMessage(error)}`);
      steps.push({ step, status: "failed", reason: summarizeError(error) });
    }
  }
  return { probesGuests, steps };
}
