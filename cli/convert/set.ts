// One ServerSet or StatefulServerSet as the arguments of a ServerSet.
import type { SetSpec } from "../../spec/resolved";
import { validateSetRules } from "../../spec/set-rules";
import { formatValidationErrors, type ValidationError, validate } from "../../spec/validate";
import { UsageError } from "../errors";
import type { ConversionContext } from "./context";
import { type Diagnostics, FieldReader, isMapping, type Mapping } from "./fields";
import { convertGuest, formatKubectlCommand } from "./guest";
import { formatManifestTitle } from "./manifests";
import { convertLabels, deduplicateNames } from "./names";
import { convertLans, convertNics, type OwnedLan } from "./network";
import { resolveDatacenterId } from "./references";
import type { Code } from "./source-code";

const MAX_REPLICAS = 1000;
const MANAGEMENT_ACTIONS = ["Observe", "Create", "Update", "Delete", "LateInitialize", "*"];

export interface ConvertedSet {
  args: Mapping & { name?: string; lans?: OwnedLan[] };
  notes: ValidationError[];
}

function omitIfEmpty<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}

function convertReplicaCount(parameters: FieldReader): number {
  const replicas = parameters.getNumber("replicas") ?? 1;
  if (Number.isInteger(replicas) && replicas >= 1 && replicas <= MAX_REPLICAS) return replicas;
  parameters.addError("replicas", `must be a whole number from 1 to ${MAX_REPLICAS}.`);
  return 1;
}

function convertPassword(context: ConversionContext, volume: FieldReader): Code | undefined {
  if (!volume.getString("imagePassword")) return undefined;
  return context.config.require({
    key: "imagePassword",
    owner: context.set.name,
    description: `the imagePassword of ${formatManifestTitle(context.set)}`,
    secret: true,
    source: formatKubectlCommand(context, "imagePassword"),
    placeholder: "placeholder1",
  });
}

function convertBootVolume(context: ConversionContext, template: FieldReader, replicas: number): Mapping {
  const metadata = template.require("spec").getMapping("metadata");
  const volume = template.getMapping("spec").require("image", "size", "type");
  metadata.dropField("name", "Boot volumes are named after their replica.");
  volume.dropField("selector", "Crossplane does not read it.");
  const { userData, substitutions } = convertGuest(context, volume, replicas);
  const strategy = volume
    .getMapping("updateStrategy")
    .getEnum("type", ["createBeforeDestroyBootVolume", "createAllBeforeDestroy"]);
  return {
    bootVolume: {
      image: volume.getString("image"),
      size: volume.getNumber("size"),
      type: volume.getString("type"),
      setHotPlugsFromImage: volume.getBoolean("setHotPlugsFromImage") || undefined,
      sshKeys: omitIfEmpty(volume.getStrings("sshKeys") ?? [])?.map((key) => key.trim()),
      imagePassword: convertPassword(context, volume),
      labels: convertLabels(metadata),
      userData,
    },
    substitutions: omitIfEmpty(substitutions),
    updateStrategy: strategy === "createAllBeforeDestroy" ? strategy : undefined,
  };
}

function convertDataVolume(volume: FieldReader): Mapping & { name: string } {
  const metadata = volume.require("metadata", "spec").getMapping("metadata").require("name");
  const spec = volume.getMapping("spec").require("size", "type");
  spec.dropField("userData", "Data volumes take no user data. Move it to the boot volume's.");
  return {
    name: metadata.getString("name") ?? "",
    size: spec.getNumber("size"),
    type: spec.getString("type"),
    snapshot: spec.getString("image"),
    labels: convertLabels(metadata),
  };
}

function convertStatefulFields(parameters: FieldReader): Mapping & { lans?: OwnedLan[] } {
  const volumes = parameters.getMappings("volumes").map(convertDataVolume);
  if (volumes.length > 0)
    parameters.addNote(
      "volumes",
      "unlike in Crossplane, the data volumes outlive the set. Their deleteRule changes that.",
    );
  if (parameters.getBoolean("removePendingOnReboot"))
    parameters.dropField("removePendingOnReboot", "Every run resumes an interrupted one.");
  return {
    dataVolumes: omitIfEmpty(deduplicateNames(volumes, parameters, "volumes")),
    lans: omitIfEmpty(convertLans(parameters)),
    zones: parameters.getMapping("deploymentStrategy").getEnum("type", ["ZONES"]) && ["ZONE_1", "ZONE_2"],
  };
}

/** A ConfigMap or a Secret. */
function convertObjectReference(parent: FieldReader, key: string): Mapping | undefined {
  const reference = parent.getMapping(key);
  const names = { name: reference.getString("name"), namespace: reference.getString("namespace") };
  return parent.has(key) ? names : undefined;
}

function convertIdentityConfigMap(parameters: FieldReader): Mapping | undefined {
  const map = parameters.getMapping("identityConfigMap");
  const identity = {
    name: map.getString("name"),
    namespace: map.getString("namespace"),
    keyName: map.getString("keyName"),
  };
  if (Object.values(identity).every(Boolean)) return identity;
  parameters.dropField(
    "identityConfigMap",
    "Without all of name, namespace and keyName, Crossplane takes replica 0 for ACTIVE.",
  );
  return undefined;
}

function convertManagementPolicies(spec: FieldReader): Mapping {
  const orphans = spec.getEnum("deletionPolicy", ["Delete", "Orphan"]) === "Orphan";
  const policies = spec.getStrings("managementPolicies") ?? ["*"];
  if (policies.some((policy) => !MANAGEMENT_ACTIONS.includes(policy)))
    spec.addError("managementPolicies", `must list some of ${MANAGEMENT_ACTIONS.join(", ")}.`);
  const allows = (action: string): boolean => policies.includes("*") || policies.includes(action);
  const observeOnly = !allows("Create") || !allows("Update");
  if (observeOnly) {
    spec.addNote(
      "managementPolicies",
      "Create or Update is missing, so the set gets observeOnly and writes nothing. Remove that to let it act.",
    );
  }
  spec.dropField(
    "providerConfigRef",
    "Credentials come from ionoscloud:token in the stack's config, or from IONOS_TOKEN.",
  );
  spec.dropField("publishConnectionDetailsTo", "Use connectionSecret, or the set's outputs.");
  const connectionSecret = convertObjectReference(spec, "writeConnectionSecretToRef");
  if (connectionSecret)
    spec.addNote("writeConnectionSecretToRef", "becomes connectionSecret, which needs @pulumi/kubernetes.");
  return {
    connectionSecret,
    keepOnDelete: orphans || !allows("Delete") || undefined,
    observeOnly: observeOnly || undefined,
  };
}

function convertArgs(context: ConversionContext, spec: FieldReader): ConvertedSet["args"] {
  const parameters = spec.require("forProvider").getMapping("forProvider");
  parameters.require("replicas", "datacenterConfig", "template", "bootVolumeTemplate");
  const template = parameters.getMapping("template").require("metadata", "spec");
  const metadata = template.getMapping("metadata").require("name");
  const server = template.getMapping("spec").require("cores", "ram");
  const datacenterId = resolveDatacenterId(context, parameters.getMapping("datacenterConfig"));
  const replicas = convertReplicaCount(parameters);
  const stateful = context.set.kind === "StatefulServerSet" ? convertStatefulFields(parameters) : {};
  const nics = omitIfEmpty(convertNics(context, server, stateful.lans ?? []));
  const stateMap = convertObjectReference(server, "stateMap");
  if (!stateMap && replicas > 1) {
    server.addNote(
      "stateMap",
      "there is none, so readiness cannot be checked. Add a healthCheck or updatePolicy.minReadySeconds before the first change that reboots.",
    );
  }
  return {
    name: metadata.getString("name"),
    datacenterId,
    replicas,
    server: {
      cores: server.getNumber("cores"),
      ram: server.getNumber("ram"),
      cpuFamily: server.getString("cpuFamily"),
      nicMultiQueue: server.getBoolean("nicMultiQueue"),
      labels: convertLabels(metadata),
    },
    ...convertBootVolume(context, parameters.getMapping("bootVolumeTemplate"), replicas),
    nics,
    ...stateful,
    hostnameStyle: "crossplane",
    addEnvironment: true,
    pciSlots: nics && true,
    identityConfigMap: convertIdentityConfigMap(parameters),
    stateMap,
    ...convertManagementPolicies(spec),
    adopt: context.options.adopt || undefined,
  };
}

export function convertSet(context: ConversionContext): ConvertedSet {
  const { set } = context;
  const subject = `${formatManifestTitle(set)} (${set.location})`;
  if (!isMapping(set.body.spec)) throw new UsageError(`${subject} has no spec.`);
  const diagnostics: Diagnostics = { notes: [], errors: [], invalidPaths: new Set() };
  const spec = new FieldReader(set.body.spec, "spec", diagnostics);
  const args = convertArgs(context, spec);
  spec.rejectUnknownFields();
  if (diagnostics.errors.length > 0) throw new UsageError(`${subject}: ${formatValidationErrors(diagnostics.errors)}`);
  const checked = validate<SetSpec>("ServerSet", JSON.parse(JSON.stringify(args)));
  const errors = validateSetRules(checked.value, checked.errors);
  if (errors.length > 0)
    throw new UsageError(
      `${subject} converts to arguments that a ServerSet rejects: ${formatValidationErrors(errors)}`,
    );
  return { args, notes: diagnostics.notes };
}
