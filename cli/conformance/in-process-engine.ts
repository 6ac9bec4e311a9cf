// The steps that Pulumi's engine takes for one set, in process, for `serverset conformance` and for tests.
// tests/integration/engine-facts.test.ts verifies these steps on the real engine.

import { isDeepStrictEqual } from "node:util";
import type { dynamic } from "@pulumi/pulumi";
import { Semaphore } from "async-mutex";
import { awaitAll } from "../../provider/errors";
import type { Identity } from "../../provider/planning/persisted-state";
import type { createProviders } from "../../provider/resources";
import { listIndexes } from "../../spec/indexes";
import type { PlanReport } from "../../spec/reports";
import { UNKNOWN } from "../../spec/unknown";
import { SET_TYPE } from "../resources";

type Properties = Record<string, unknown>;

/** The error of a create or update that has a partial state. */
interface PartialFailure {
  reasons?: string[];
  id: string;
  properties: Properties;
}

/** The arguments of a set. The engine reads only those that determine the children. */
type SetArguments = Partial<Record<"lans" | "dataVolumes" | "nics", { name: string }[]>> & Properties;

interface StoredResource {
  id: string;
  inputs: Properties;
  outputs: Properties;
  /** It was saved from an error, and gets an update whatever its diff says. */
  hasInitErrors?: boolean;
}

/** By key: "plan", "rollout", or a child's `member`. A pending delete has the key `<key>#<n>`. Never mutated. */
export type State = ReadonlyMap<string, StoredResource>;

export interface Flags {
  preview?: boolean;
  replace?: string;
  exclude?: string;
  /** Default: "db". A new name acts as a rename with an alias. */
  setName?: string;
  /** Only Plan is told: this engine does not refuse to delete a protected resource. */
  protect?: boolean;
}

export class CheckFailure extends Error {}

const PARALLELISM = 8;
/** Each depends on those before it. */
const LAYERS = ["plan", "lan", "disk", "nic", "boot", "server", "rollout"];

let pendingDeleteCount = 0;

function buildIdentity(name: string): Identity {
  const urn = `urn:pulumi:in-process::serverset::${SET_TYPE}::${name}`;
  return { organization: "organization", project: "serverset", stack: "in-process", name, urn };
}

function cloneAsJson(value: unknown): Properties {
  return JSON.parse(JSON.stringify(value));
}

function getLayer(key: string): string | undefined {
  return key.match(/[a-z]+/)?.[0];
}

function getChildKeys(prefix: string, entries: { name: string }[] = []): string[] {
  return entries.map(({ name }) => `${prefix}/${name}`);
}

/** One `pulumi` command. It works on its own copy of the state, and passes each checkpoint to `saveCheckpoint`. */
export class Engine {
  report?: PlanReport;
  replicaCount?: number;
  /** The keys of the resources that it created, updated or deleted, or would have in a preview. */
  readonly changedKeys: string[] = [];
  private readonly state: Map<string, StoredResource>;
  private readonly slots = new Semaphore(PARALLELISM);
  private stepError?: unknown;

  constructor(
    private readonly providers: ReturnType<typeof createProviders>,
    state: State,
    private readonly saveCheckpoint: (state: State) => void,
  ) {
    this.state = new Map(state);
  }

  async up(spec: SetArguments, flags: Flags = {}): Promise<void> {
    const register = (key: string, inputs: unknown): Promise<StoredResource> =>
      this.runStep(() => this.registerResource(key, inputs, flags));
    const salt = flags.preview ? "preview" : "";
    const { setName = "db", protect = false } = flags;
    const identity = buildIdentity(setName);
    const plan = (await register("plan", { spec, identity, protect, salt, secretPaths: [] })).outputs;
    const { pins, formatVersion, ownershipId } = plan;
    this.replicaCount = Number(plan.replicas);

    const members: Record<string, string> = {};
    const registerChildren = (keys: string[]): Promise<unknown> =>
      awaitAll(
        keys.map(async (member) => {
          members[member] = (await register(member, { set: ownershipId, member })).id;
        }),
      );
    await registerChildren(getChildKeys("lan", spec.lans));
    await awaitAll(
      listIndexes({ replicas: this.replicaCount, excludedIndexes: plan.excludedIndexes as number[] }).map(
        async (index) => {
          await registerChildren(getChildKeys(`${index}/disk`, spec.dataVolumes));
          await registerChildren(getChildKeys(`${index}/nic`, spec.nics));
          await registerChildren([`${index}/boot`]);
          await registerChildren([`${index}/server`]);
        },
      ),
    );
    await register("rollout", { spec: plan.spec, pins, salt: plan.salt, formatVersion, ownershipId, members });

    // The engine deletes nothing that an excluded resource depends on, and Rollout depends on every child.
    if (flags.preview || flags.exclude === "rollout") return;
    const retainedKeys = ["plan", "rollout", ...Object.keys(members), ...this.getKeyWithDependencies(flags.exclude)];
    await this.deleteResources([...this.state.keys()].filter((key) => !retainedKeys.includes(key)));
  }

  async refresh(): Promise<void> {
    await awaitAll([...this.state].map(([key, old]) => this.runStep(() => this.refreshResource(key, old))));
  }

  async destroy(): Promise<void> {
    await this.deleteResources([...this.state.keys()]);
  }

  private getProvider(key: string): dynamic.ResourceProvider {
    const layer = getLayer(key);
    return this.providers[layer === "plan" ? "Plan" : layer === "rollout" ? "Rollout" : "Member"];
  }

  private getKeyWithDependencies(key: string | undefined): string[] {
    if (!key || !this.state.has(key)) return [];
    const getDepth = (key: string): number => LAYERS.indexOf(String(getLayer(key)));
    const isRelated = (other: string): boolean =>
      getLayer(other) === "lan" || other.split("/")[0] === key.split("/")[0];
    return [key, ...this.state.keys().filter((other) => isRelated(other) && getDepth(other) < getDepth(key))];
  }

  /** After a step has failed, running steps finish and no other starts. */
  private runStep<T>(step: () => Promise<T>): Promise<T> {
    return this.slots.runExclusive(async () => {
      if (this.stepError) throw this.stepError;
      return step().catch((error) => {
        this.stepError ??= error;
        throw error;
      });
    });
  }

  private async registerResource(key: string, programInputs: unknown, flags: Flags): Promise<StoredResource> {
    const provider = this.getProvider(key);
    const old = this.state.get(key);
    if (old && flags.exclude === key) return old;
    // For a `--replace`, the engine passes no old inputs to `check`, and skips `diff`.
    const updated = flags.replace === key ? undefined : old;
    const checked = await provider.check?.(cloneAsJson(updated?.inputs ?? {}), cloneAsJson(programInputs));
    if (checked?.failures?.length) throw new CheckFailure(checked.failures.map(({ reason }) => reason).join("\n"));
    const inputs = cloneAsJson(checked?.inputs ?? programInputs);
    this.report = (inputs.report as PlanReport | undefined) ?? this.report;
    if (key === "plan") this.replicaCount = Number(inputs.replicas);

    if (updated) {
      const diff = await provider.diff?.(updated.id, cloneAsJson(updated.outputs), cloneAsJson(inputs));
      const hasChanges = diff?.changes ?? !isDeepStrictEqual(updated.inputs, inputs);
      if (!hasChanges && !updated.hasInitErrors)
        return flags.preview ? updated : this.saveResource(key, { ...updated, inputs });
    }
    this.changedKeys.push(key);
    if (flags.preview) return { id: updated?.id ?? UNKNOWN, inputs, outputs: inputs };

    const saveResult = (id: string, outputs: unknown, hasInitErrors: boolean): StoredResource => {
      if (old && !updated) this.state.set(`${key}#${++pendingDeleteCount}`, old);
      return this.saveResource(key, { id, inputs, outputs: cloneAsJson(outputs ?? {}), hasInitErrors });
    };
    try {
      const result: Partial<dynamic.CreateResult> | undefined = await (updated
        ? provider.update?.(updated.id, cloneAsJson(updated.outputs), cloneAsJson(inputs))
        : provider.create(cloneAsJson(inputs)));
      return saveResult(updated?.id ?? String(result?.id), result?.outs, false);
    } catch (error) {
      const { reasons, id, properties } = error as PartialFailure;
      if (reasons) saveResult(id, properties, true);
      throw error;
    }
  }

  private async refreshResource(key: string, old: StoredResource): Promise<void> {
    const provider = this.getProvider(key);
    const result = provider.read
      ? await provider.read(old.id, cloneAsJson(old.outputs))
      : { id: old.id, props: old.outputs };
    if (!result.id) return this.dropResource(key);
    await provider.diff?.(result.id, cloneAsJson(result.props), cloneAsJson(old.inputs));
    this.saveResource(key, { id: result.id, inputs: old.inputs, outputs: cloneAsJson(result.props) });
  }

  private async deleteResources(keys: string[]): Promise<void> {
    const deleteResource = async (key: string): Promise<void> => {
      const { id, outputs } = this.state.get(key) as StoredResource;
      this.changedKeys.push(key);
      await this.getProvider(key).delete?.(id, cloneAsJson(outputs));
      this.dropResource(key);
    };
    for (const layer of LAYERS.toReversed())
      await awaitAll(
        keys.filter((key) => getLayer(key) === layer).map((key) => this.runStep(() => deleteResource(key))),
      );
  }

  private saveResource(key: string, resource: StoredResource): StoredResource {
    this.state.set(key, resource);
    this.saveCheckpoint(new Map(this.state));
    return resource;
  }

  private dropResource(key: string): void {
    this.state.delete(key);
    this.saveCheckpoint(new Map(this.state));
  }
}
