// Converts a boot volume's user data and address substitutions.
import { isDeepStrictEqual } from "node:util";
import ipaddr from "ipaddr.js";
import { parseUserData, UserDataError } from "../../provider/cloud-init";
import { decode } from "../../provider/cloud-init/decode";
import { substitute } from "../../provider/cloud-init/substitute";
import { listSubstitutionAddresses } from "../../spec/addresses";
import type { Substitution } from "../../spec/network";
import type { ConversionContext } from "./context";
import { type FieldReader, getValueAt } from "./fields";
import { formatManifestTitle, GROUP } from "./manifests";
import { Code, quoteString, toTemplateLiteral } from "./source-code";

const CONFIG_MAP_KEY = /^[\w.-]+$/;

export interface Guest {
  userData?: Code;
  substitutions: Substitution[];
}

/** A command that prints a field of the boot volume's template from the cluster. */
export function formatKubectlCommand({ set }: ConversionContext, field: string): string {
  return `kubectl get ${set.kind.toLowerCase()}.${GROUP} ${set.name} -o jsonpath='{.spec.forProvider.bootVolumeTemplate.spec.${field}}'`;
}

/** By replica index. The status is in no order. */
function getReportedAddresses({ set }: ConversionContext, key: string): Map<unknown, string> {
  const field = set.kind === "ServerSet" ? "replicaStatus" : "replicaStatuses";
  const statuses = [getValueAt(set.body, "status", "atProvider", field)].flat();
  return new Map(
    statuses.flatMap((status) => {
      const address = getValueAt(status, "substitutionReplacement", key);
      return typeof address === "string" && address
        ? [[getValueAt(status, "replicaIndex") ?? 0, address] as const]
        : [];
    }),
  );
}

/** Lists the addresses only where Crossplane assigned others than those of `cidr` by index. */
function applyReportedAddresses(
  context: ConversionContext,
  entry: Substitution,
  fields: FieldReader,
  replicas: number,
): Substitution {
  const reported = getReportedAddresses(context, entry.key);
  if (context.options.adopt && reported.size < replicas) {
    // Crossplane keeps the addresses in a ConfigMap, so for other keys the object in the cluster has none either.
    const reason = CONFIG_MAP_KEY.test(entry.key)
      ? "the input has no status with each replica's address. Convert the object from the cluster to get it."
      : `Crossplane records no addresses for the key ${entry.key}.`;
    fields.addNote(
      "",
      `${reason} Replicas are assumed to have them in order: compare with the guests, and list any others in addresses.`,
    );
  }
  const inOrder = listSubstitutionAddresses(entry, replicas);
  const taken = new Set(reported.values());
  const free = inOrder.filter((address) => !taken.has(address));
  const addresses = Array.from({ length: replicas }, (_, index) => reported.get(index) ?? free.shift() ?? []).flat();
  return isDeepStrictEqual(addresses, inOrder) ? entry : { ...entry, addresses };
}

function convertSubstitution(fields: FieldReader): Substitution | undefined {
  const type = fields.require("key", "type", "options", "unique").getEnum("type", ["ipv4Address", "ipv6Address"]);
  const key = fields.getString("key");
  const options = fields.getLabels("options");
  for (const [name] of options.filter(([other]) => other !== "cidr"))
    fields.addNote(`options.${name}`, "not carried over. Crossplane reads only cidr.");
  const { cidr = "" } = Object.fromEntries(options);
  if (!ipaddr.isValidCIDR(cidr)) fields.addError("options.cidr", "must be a CIDR block, such as 10.0.0.0/24.");
  return type && key && ipaddr.isValidCIDR(cidr) ? { key, type, cidr } : undefined;
}

function decodeUserData(volume: FieldReader): string {
  const encoded = volume.getString("userData") ?? "";
  try {
    parseUserData(encoded);
    return decode(encoded).text;
  } catch (error) {
    if (!(error instanceof UserDataError)) throw error;
    volume.addError("userData", error.message);
    return "";
  }
}

/** `constants` are put in here, since a set's substitutions give each replica another address. */
function convertUserData(
  context: ConversionContext,
  volume: FieldReader,
  constants: Record<string, string>,
): Code | undefined {
  const text = decodeUserData(volume);
  if (!text) return undefined;
  if (context.options.inlineUserData) return toTemplateLiteral(substitute(text, constants));
  volume.addNote(
    "userData",
    "becomes secret config, as it may hold passwords. If it holds none, --inline-user-data keeps it in the program.",
  );
  const secret = context.config.require({
    key: "userData",
    owner: context.set.name,
    description: `the userData of ${formatManifestTitle(context.set)}, in base64`,
    secret: true,
    source: formatKubectlCommand(context, "userData"),
    placeholder: text,
  });
  const edits = Object.entries(constants)
    .sort(([a], [b]) => b.length - a.length)
    .map(([key, address]) => `.split(${quoteString(key)}).join(${quoteString(address)})`);
  if (edits.length === 0) return secret;
  return new Code(`${secret.source}.apply((text) => Buffer.from(text, "base64").toString()${edits.join("")})`, text);
}

export function convertGuest(context: ConversionContext, volume: FieldReader, replicas: number): Guest {
  const substitutions: Substitution[] = [];
  const constants: [string, string][] = [];
  for (const fields of volume.getMappings("substitutions")) {
    const entry = convertSubstitution(fields);
    const unique = fields.getBoolean("unique");
    if (entry && unique) substitutions.push(applyReportedAddresses(context, entry, fields, replicas));
    if (!entry || unique) continue;
    const [address] = listSubstitutionAddresses(entry, 1);
    if (address === undefined) fields.addError("options.cidr", "has no address to give. Use a larger block.");
    else constants.push([entry.key, address]);
    fields.addNote("unique", `is false, so every replica gets ${address}. The program puts that into the user data.`);
  }
  return { userData: convertUserData(context, volume, Object.fromEntries(constants)), substitutions };
}
