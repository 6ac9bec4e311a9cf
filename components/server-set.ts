import * as pulumi from "@pulumi/pulumi";
import { CHILD_SETTINGS, type ChildType, PREVIEW_SALT } from "../spec/children";
import { listIndexes } from "../spec/indexes";
import { escapeForUrn } from "../spec/names";
import type { KeptVolume, ReplicaStatus, SetStatus } from "../spec/reports";
import { childAliases } from "./child-aliases";
import { DynamicResource, MODULE, organizationName, resolveUrn, typeToken } from "./dynamic-resource";
import { isDeferred, withSecrets } from "./inputs";
import { createConnectionSecret, withPlainKubernetes } from "./kubernetes";
import { listPublicUserData } from "./public-user-data";
import { isProtected, keepSecretsThroughTransforms } from "./pulumi-internals";
import { findSecretPaths, listSecretOutputs, SECRET_PATHS } from "./secrets";
import type { ServerSetArgs } from "./server-set-args";

const TYPE = `${MODULE}:index:ServerSet`;
const MAX_REPLICAS = 1000;

type OutputsOf<T> = { [K in keyof T]: pulumi.Output<T[K]> };
type Plan = DynamicResource &
  OutputsOf<{
    spec: unknown;
    pins: unknown;
    salt: string;
    formatVersion: number;
    ownershipId: string;
    replicas: number;
    excludedIndexes?: number[];
  }>;
type Rollout = DynamicResource & OutputsOf<SetStatus>;

type ChildFactory = (
  type: string,
  provider: "Plan" | "Member" | "Rollout",
  suffix: string,
  props: pulumi.Inputs,
  options: pulumi.CustomResourceOptions,
) => DynamicResource;

/** The outputs that can contain the value of an argument. */
const STATUS_OUTPUTS = ["replicas", "active", "keptVolumes", "lanIds", "floatingIps"];

/** The log has this run's plan, and its diff to the previous run's means nothing. The others are internal. */
const HIDDEN_DIFFS = ["report", "pins", "publicUserData", "history"];

function declareOutputs(names: string[]): pulumi.Inputs {
  return Object.fromEntries(names.map((name) => [name, undefined]));
}

/** Preview can list the set's resources only if what decides them is plain. Plan reports every other error. */
function checkPlain(name: string, args: ServerSetArgs): void {
  const lists = (["nics", "dataVolumes", "lans"] as const).flatMap((key) => {
    const list = args[key];
    const entries = Array.isArray(list)
      ? list.map((entry, i) => [`${key}[${i}].name`, isDeferred(entry) ? entry : entry?.name])
      : [];
    return [[key, list], ...entries];
  });
  const deferred = [
    ["replicas", args.replicas],
    ...[args.excludedIndexes].flat().map((index) => ["excludedIndexes", index]),
    ...lists,
  ]
    .filter(([, value]) => isDeferred(value))
    .map(([path]) => path);
  if (deferred.length > 0) {
    throw new pulumi.RunError(
      `ServerSet "${name}": ${deferred.join(", ")} must be plain, not an Output or a promise, as it decides which resources exist. Values inside an entry may be Outputs.`,
    );
  }
}

function listNames(list: readonly { name: string }[] | undefined): string[] {
  return Array.isArray(list) ? [...new Set(list.map((entry) => String(entry?.name)))] : [];
}

/** Returns the children's ids by key. The dependencies make the engine delete a server before all that it uses. */
function createChildren(
  createChild: ChildFactory,
  args: ServerSetArgs,
  set: pulumi.Output<string>,
  indexes: readonly number[],
  hasSecrets: boolean,
): Record<string, pulumi.Output<string>> {
  const ids: Record<string, pulumi.Output<string>> = {};
  const additionalSecretOutputs = hasSecrets ? ["context", "observed"] : ["context"];
  const addLayer = (
    type: ChildType,
    keys: [member: string, suffix: string][],
    dependsOn: pulumi.Resource[],
  ): pulumi.Resource[] => {
    const secretSettings = hasSecrets
      ? Object.fromEntries(CHILD_SETTINGS[type].map((key) => [key, pulumi.secret("")]))
      : {};
    // Protection guards the replicas. Their other resources are settings, which a protected set may change.
    const protect = type === "Server" ? undefined : false;
    const layer = keys.map(([member, suffix]) => {
      const child = createChild(
        type,
        "Member",
        escapeForUrn(suffix),
        { set, member, ...secretSettings },
        { protect, dependsOn, additionalSecretOutputs },
      );
      ids[member] = child.id;
      return child;
    });
    return layer.length > 0 ? layer : dependsOn;
  };
  const lans = addLayer(
    "Lan",
    listNames(args.lans).map((name) => [`lan/${name}`, `lan-${name}`]),
    [],
  );
  for (const i of indexes) {
    const volumes = addLayer(
      "DataVolume",
      listNames(args.dataVolumes).map((name) => [`${i}/disk/${name}`, `${i}-${name}`]),
      lans,
    );
    const nics = addLayer(
      "Nic",
      listNames(args.nics).map((name) => [`${i}/nic/${name}`, `${i}-${name}`]),
      volumes,
    );
    const bootVolumes = addLayer("BootVolume", [[`${i}/boot`, `${i}-boot`]], nics);
    // A refresh that drops a NIC or a boot volume also drops the dependencies that lead through it.
    addLayer("Server", [[`${i}/server`, `${i}`]], [...lans, ...volumes, ...nics, ...bootVolumes]);
  }
  return ids;
}

/** Replicas on IONOS Cloud that take changes one at a time, PASSIVE first and ACTIVE last. */
export class ServerSet extends pulumi.ComponentResource {
  /** Each replica's role, status, ids, zone and addresses, in the order of their indexes. */
  readonly replicas: pulumi.Output<ReplicaStatus[]>;
  /** The ACTIVE replica as of the last `up` or `refresh`, or undefined if that was not known. */
  readonly active: pulumi.Output<ReplicaStatus | undefined>;
  /** Every replica is ready, or stopped on purpose. */
  readonly isStable: pulumi.Output<boolean>;
  /** Every replica is as the program says: no change is deferred or has failed. */
  readonly isUpdated: pulumi.Output<boolean>;
  /** Data volumes that belong to no present replica, and that the set retains. */
  readonly keptVolumes: pulumi.Output<KeptVolume[]>;
  /** The ids of the LANs in `lans`, by name. */
  readonly lanIds: pulumi.Output<Record<string, number>>;
  /** The floating addresses, by NIC name. */
  readonly floatingIps: pulumi.Output<Record<string, string>>;
  /** The ownership tag on the set's resources in IONOS. */
  readonly ownershipId: pulumi.Output<string>;

  constructor(name: string, args: ServerSetArgs, opts: pulumi.ComponentResourceOptions = {}) {
    super(TYPE, name, {}, opts);
    checkPlain(name, args);
    keepSecretsThroughTransforms();
    const aliasesOf = childAliases(this, TYPE, name, opts);
    const createChild: ChildFactory = (type, provider, suffix, props, childOptions) =>
      new DynamicResource(type, provider, `${name}-${suffix}`, props, {
        parent: this,
        aliases: aliasesOf(typeToken(type), suffix),
        retainOnDelete: opts.retainOnDelete,
        ...childOptions,
      });

    const plainArgs = withPlainKubernetes(args, this);
    const secretPaths = findSecretPaths(plainArgs);
    const keepOnDelete = args.keepOnDelete ?? (opts.retainOnDelete || undefined);
    const planInputs = {
      spec: withSecrets({ ...plainArgs, keepOnDelete }, SECRET_PATHS),
      identity: {
        organization: organizationName(),
        project: pulumi.getProject(),
        stack: pulumi.getStack(),
        name,
        urn: resolveUrn(this.urn),
      },
      protect: isProtected(this),
      secretPaths,
      publicUserData: listPublicUserData(plainArgs),
      // `check` replaces these values, and the engine keeps them secret.
      salt: pulumi.secret(pulumi.runtime.isDryRun() ? PREVIEW_SALT : ""),
      pins: pulumi.secret(""),
      ownershipId: args.ownershipId,
      // `check` replaces it with the value in `spec`, which transforms may have changed.
      excludedIndexes: args.excludedIndexes,
      ...declareOutputs(["formatVersion", "replicas"]),
    };
    const ignoreChanges = opts.ignoreChanges?.map((path) => `spec.${path}`);
    const plan = createChild("Plan", "Plan", "plan", planInputs, {
      ignoreChanges,
      dependsOn: opts.dependsOn,
      hideDiffs: HIDDEN_DIFFS,
    }) as Plan;

    // Autoscaling, `ignoreChanges` and transforms all decide the count in Plan, whose `check` gives it in preview too.
    const members = pulumi
      .all([plan.replicas, plan.excludedIndexes])
      .apply(async ([count = args.replicas ?? 0, excludedIndexes]) => {
        // A count that Plan will refuse must not cost the registration of that many resources first.
        const replicaCount = typeof count === "number" && count <= MAX_REPLICAS ? count : 0;
        const indexes = listIndexes({ replicas: replicaCount, excludedIndexes });
        return createChildren(createChild, args, plan.ownershipId, indexes, (await secretPaths).length > 0);
      });
    const { pins, salt, formatVersion, ownershipId } = plan;
    const rollout = createChild(
      "Rollout",
      "Rollout",
      "rollout",
      {
        spec: pulumi.secret(plan.spec),
        pins,
        salt,
        formatVersion,
        ownershipId,
        members,
        ...declareOutputs([...STATUS_OUTPUTS, "isStable", "isUpdated"]),
      },
      {
        additionalSecretOutputs: listSecretOutputs(secretPaths, ["observed"], [...STATUS_OUTPUTS, "strays"]),
        hideDiffs: HIDDEN_DIFFS,
      },
    ) as Rollout;

    this.replicas = rollout.replicas;
    this.active = rollout.active.apply((active) => active ?? undefined);
    this.isStable = rollout.isStable;
    this.isUpdated = rollout.isUpdated;
    this.keptVolumes = rollout.keptVolumes;
    this.lanIds = rollout.lanIds;
    this.floatingIps = rollout.floatingIps;
    this.ownershipId = ownershipId;
    if (args.connectionSecret) createConnectionSecret(name, args, this, aliasesOf);
    this.registerOutputs({ isStable: this.isStable, isUpdated: this.isUpdated });
  }
}
