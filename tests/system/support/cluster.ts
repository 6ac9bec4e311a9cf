// An example's program on the real engine, with real databases as its guests.
import { execFile } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Context } from "mocha";
import { SSH_KEY } from "../../support/args";
import { runUp } from "../../support/commands";
import { loadExample } from "../../support/examples";
import { closeFixtures, type Fixture } from "../../support/fixture";
import type { Program } from "../../support/stack";
import { GuestProcesses, type GuestProcessOptions } from "./guest-processes";
import { Writer } from "./writer";

export const INITIAL_IMAGE = "debian-12";
export const NEW_IMAGE = "debian-12-patched";
/** Its database starts and answers, but cannot replicate. */
export const BROKEN_IMAGE = "debian-12-broken";

export interface ClusterOptions extends Pick<GuestProcessOptions, "mountPaths"> {
  example: string;
  setName: string;
  brokenImageScript: string;
}

const openClusters: Cluster[] = [];

export abstract class Cluster {
  program: Program;
  readonly guests: GuestProcesses;
  readonly addresses: string[];
  /** The servers that lost power while they were the leader. */
  readonly stoppedLeaders: string[] = [];
  readonly cleanup = new DisposableStack();
  /** What a leader logs when it is asked to give up its role. */
  abstract readonly switchoverLogPattern: RegExp;

  constructor(
    readonly fixture: Fixture,
    private readonly options: ClusterOptions,
  ) {
    if (process.getuid?.() !== 0) throw new Error("The system tests need root, to give each guest its namespaces.");
    const { sim, stack, datacenterId } = fixture;
    const subnet = `${sim.addressPrefix}.1`;
    this.addresses = [8, 9, 10].map((host) => `${subnet}.${host}`);
    this.program = loadExample(options.example);
    stack.config = { datacenterId, subnet, sshKey: SSH_KEY, adminCidr: "127.0.0.1/32" };
    for (const name of [NEW_IMAGE, BROKEN_IMAGE]) sim.addImage({ name });

    // Subscribed first, so that it asks the guest before the guest is killed.
    sim.on("event", (event) => {
      if (event.type === "serverDown" && this.isLeader(Number(event.name.split("-")[1])))
        this.stoppedLeaders.push(event.name);
    });
    const imageScripts = { [BROKEN_IMAGE]: options.brokenImageScript };
    this.guests = new GuestProcesses(sim, { mountPaths: options.mountPaths, imageScripts });
    openClusters.push(this);
  }

  /** Asks the database itself, and blocks, so that an event listener can call it. */
  abstract isLeader(replicaIndex: number): boolean;

  abstract readKeys(): Promise<number[]>;

  protected abstract getWriterArgs(): string[];

  async deploy(): Promise<this> {
    await runUp(this.fixture, this.program);
    return this;
  }

  getLeaderIndex(): number {
    return this.addresses.findIndex((_, index) => this.isLeader(index));
  }

  getServerId(replicaIndex: number): string {
    return this.fixture.getServer(replicaIndex, this.options.setName).id;
  }

  async startWriter(): Promise<Writer> {
    const writer = new Writer(this.getWriterArgs(), () => this.readKeys());
    this.cleanup.defer(() => writer.kill());
    await writer.waitForWrite();
    return writer;
  }

  async close(): Promise<void> {
    this.cleanup.dispose();
    await this.guests.close();
  }
}

/** For `afterEach`. After a failed test, it saves the guests' logs. */
export async function closeClusters(this: unknown): Promise<void> {
  const test = (this as Context | undefined)?.currentTest;
  for (const cluster of openClusters.splice(0)) {
    await cluster.close();
    if (test?.state !== "failed") continue;
    const logFile = join(mkdtempSync(join(tmpdir(), "serverset-log-")), "guests.log");
    writeFileSync(logFile, cluster.guests.logLines.join("\n"));
    console.error(`The guests' log of "${test.title}" is in ${logFile}`);
  }
  await closeFixtures();
}

/** Runs a program without this process's proxy settings, and returns its standard output. */
export async function readOutput(program: string, args: string[], cwd?: string): Promise<string> {
  return (await promisify(execFile)(program, args, { cwd, env: { PATH: process.env.PATH } })).stdout;
}
