// Reads a stack through the `pulumi` command, which knows the backend and holds the keys. Secrets stay in memory.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { ConfigReader } from "../../provider/clients/ionos/credentials";
import { Failure, getErrorMessage } from "../../provider/errors";
import type { StoredConfig, StoredRollout } from "../../provider/state/pulumi-state";
import { UsageError } from "../errors";
import { CHILD_TYPE, PLAN_TYPE, parseUrn, ROLLOUT_TYPE, SECRET_SIGNATURE } from "../resources";

export interface StoredSet {
  /** Its name in the program. */
  resourceName: string;
  urn: string;
  plan: StoredConfig;
  /** Absent until the first `up` has created it. */
  rollout?: StoredRollout;
}

/** The create of a standalone resource that a kill has interrupted. */
export interface PendingCreate {
  urn: string;
  datacenterId: string;
  tag: string;
}

export interface StoredStack {
  sets: StoredSet[];
  pendingCreates: PendingCreate[];
  /** The image of each BootVolume, with the name of that resource. */
  bootImages: { name: string; image: string }[];
  /** A command is running, or was killed. */
  hasPendingOperations: boolean;
}

interface StackExport {
  deployment: {
    resources?: {
      urn: string;
      type: string;
      parent: string;
      delete?: boolean;
      inputs?: { image?: string };
      outputs: unknown;
    }[];
    pending_operations?: {
      type: string;
      resource: { urn: string; inputs?: { datacenterId?: string; mark?: string } };
    }[];
  };
}

function revealSecret(_key: string, value: Record<string, unknown> | null): unknown {
  const isSecret = value?.[SECRET_SIGNATURE] !== undefined && typeof value.plaintext === "string";
  return isSecret ? JSON.parse(String(value.plaintext), revealSecret) : value;
}

async function runPulumi<T>(command: string[], stack: string | undefined): Promise<T> {
  const args = [...command, "--show-secrets", "--non-interactive", ...(stack ? [`--stack=${stack}`] : [])];
  const { stdout } = await promisify(execFile)("pulumi", args, { maxBuffer: Number.POSITIVE_INFINITY }).catch(
    (error: NodeJS.ErrnoException & { stderr?: string }): never => {
      if (error.code === "ENOENT") throw new Failure("`pulumi` is not on PATH. It is needed to read the stack.");
      const reason = error.stderr?.trim().replace(/^error: /gm, "") || getErrorMessage(error);
      throw new Failure(`\`pulumi ${command.join(" ")}\` failed: ${reason}`);
    },
  );
  try {
    return JSON.parse(stdout, revealSecret);
  } catch {
    // The parser's own message would quote the text, including secrets.
    throw new Failure(`\`pulumi ${command.join(" ")}\` printed something other than JSON.`);
  }
}

/** The provider, too, resolves a relative kubeconfig path from the project's directory. */
export function enterProject(cwd = "."): void {
  try {
    process.chdir(cwd);
  } catch (error) {
    throw new UsageError(`--cwd ${cwd} cannot be entered: ${getErrorMessage(error)}.`);
  }
}

/** Plan is saved first, so its state has a set's desired state even while an `up` is running. */
export async function readStack(stack: string | undefined): Promise<StoredStack> {
  const { deployment } = await runPulumi<StackExport>(["stack", "export"], stack);
  const resources = (deployment.resources ?? []).filter((resource) => !resource.delete);
  const rollouts = new Map(
    resources.flatMap(({ type, parent, outputs }) =>
      type === ROLLOUT_TYPE ? [[parent, outputs as StoredRollout]] : [],
    ),
  );
  const sets = resources
    .filter(({ type }) => type === PLAN_TYPE)
    .map(({ parent, outputs }) => ({
      resourceName: parseUrn(parent).name,
      urn: parent,
      plan: outputs as StoredConfig,
      rollout: rollouts.get(parent),
    }))
    .sort((a, b) => a.urn.localeCompare(b.urn, "en", { numeric: true }));
  const pendingCreates = (deployment.pending_operations ?? []).flatMap(({ type, resource: { urn, inputs } }) =>
    type === "creating" && inputs?.datacenterId && inputs.mark
      ? { urn, datacenterId: inputs.datacenterId, tag: inputs.mark }
      : [],
  );
  return {
    sets,
    // The engine lists a create once for each kill.
    pendingCreates: [...new Map(pendingCreates.map((create) => [create.tag, create])).values()],
    bootImages: resources.flatMap(({ urn, type, inputs }) =>
      type === `${CHILD_TYPE}BootVolume` && inputs?.image ? { name: parseUrn(urn).name, image: inputs.image } : [],
    ),
    hasPendingOperations: Boolean(deployment.pending_operations?.length),
  };
}

export async function readConfig(stack: string | undefined): Promise<ConfigReader> {
  const config = await runPulumi<Record<string, { value?: string }>>(["config", "--json"], stack);
  return (key) => config[key]?.value;
}

export function selectSets({ sets, pendingCreates }: StoredStack, names: readonly string[]): readonly StoredSet[] {
  if (sets.length + pendingCreates.length === 0)
    throw new UsageError("This stack has no ServerSet. Run `pulumi up` first, or name another stack with --stack.");
  const hasName = (set: StoredSet, name: string): boolean => [set.resourceName, set.plan.pins.name].includes(name);
  const missing = names.find((name) => !sets.some((set) => hasName(set, name)));
  if (missing !== undefined) {
    const known = sets.map(({ resourceName }) => resourceName).join(", ");
    throw new UsageError(`This stack has no set "${missing}". It has: ${known}.`);
  }
  return names.length > 0 ? sets.filter((set) => names.some((name) => hasName(set, name))) : sets;
}
