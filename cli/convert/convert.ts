// Converts manifests to a program, its required config, and notes for the user.
import { UsageError } from "../errors";
import { type ConfigEntry, StackConfig } from "./config";
import type { ConversionContext, ConvertOptions } from "./context";
import { getValueAt } from "./fields";
import { formatManifestTitle, GROUP, type Manifest, readManifests, type Source } from "./manifests";
import { type Declaration, formatProgram, getVariableName } from "./program";
import { getController } from "./references";
import { convertSet } from "./set";
import { allocateName, Code, escapeUnprintable, quoteString, toCamelCase } from "./source-code";

const MAX_NAMES_SHOWN = 5;

export interface Note {
  /** As in "ServerSet/web". */
  object?: string;
  /** Its path in the manifest. */
  field?: string;
  text: string;
}

export interface Conversion {
  program: string;
  config: ConfigEntry[];
  notes: Note[];
}

function formatManifestList(manifests: readonly Manifest[]): string {
  const more = manifests.length - MAX_NAMES_SHOWN;
  return escapeUnprintable(
    manifests.slice(0, MAX_NAMES_SHOWN).map(formatManifestTitle).join(", ") + (more > 0 ? ` and ${more} more` : ""),
  );
}

/** Stateful ones first, as others may use their LANs. The ServerSet inside a stateful one is not converted separately. */
function findSets(objects: readonly Manifest[]): Manifest[] {
  const stateful = objects.filter(({ kind }) => kind === "StatefulServerSet");
  const plain = objects.filter((object) => {
    if (object.kind !== "ServerSet") return false;
    const owner = getController(object);
    if (!owner?.startsWith("StatefulServerSet/")) return true;
    if (stateful.some((set) => formatManifestTitle(set) === owner)) return false;
    throw new UsageError(
      escapeUnprintable(
        `${formatManifestTitle(object)} is a part of ${owner}, which has its data volumes and LANs. Add that to the input.`,
      ),
    );
  });
  return [...stateful, ...plain];
}

function getAnnotationNotes(set: Manifest): Note[] {
  const isPaused = getValueAt(set.body, "metadata", "annotations", "crossplane.io/paused") === "true";
  const text = "not carried over. The converted set acts at every `pulumi up`, unless you add observeOnly.";
  return isPaused
    ? [{ object: formatManifestTitle(set), field: "metadata.annotations.crossplane.io/paused", text }]
    : [];
}

function getSummaryNotes(others: readonly Manifest[], used: ReadonlySet<Manifest>, options: ConvertOptions): Note[] {
  const referred = others.filter((object) => used.has(object));
  const unrelated = others.filter((object) => !used.has(object));
  const texts = [
    referred.length > 0 && `The program uses these and does not create them: ${formatManifestList(referred)}.`,
    unrelated.length > 0 && `Not converted: ${formatManifestList(unrelated)}.`,
    options.adopt
      ? "Make Crossplane release the servers before `pulumi up`: docs/crossplane.md has the steps."
      : "The program creates new servers. To adopt those that Crossplane created, convert with --adopt.",
  ];
  return texts.flatMap((text) => (text ? [{ text }] : []));
}

export function convertManifests(sources: readonly Source[], options: ConvertOptions = {}): Conversion {
  const manifests = readManifests(sources);
  const objects = manifests.filter(({ group }) => group === GROUP);
  const sets = findSets(objects);
  if (sets.length === 0) {
    const found = manifests.length > 0 ? `It has ${formatManifestList(manifests)}.` : "It is empty.";
    throw new UsageError(`The input has no ServerSet or StatefulServerSet of ${GROUP}. ${found}`);
  }
  const config = new StackConfig(sets.length > 1);
  const shared: Omit<ConversionContext, "set"> = { options, objects, config, used: new Set(), earlierLans: new Map() };
  const [names, identifierPrefixes] = [new Set<string>(), new Set<string>()];
  const byServerName = new Map<string | undefined, Manifest>();
  const notes: Note[] = [];
  const declarations = sets.map((set): Declaration => {
    const { args, notes: diagnostics } = convertSet({ ...shared, set });
    const duplicate = byServerName.get(args.name);
    if (duplicate)
      throw new UsageError(
        `${formatManifestList([duplicate, set])} both name their servers ${args.name}. Convert them one at a time.`,
      );
    byServerName.set(args.name, set);
    notes.push(
      ...diagnostics.map(({ path, reason }) => ({ object: formatManifestTitle(set), field: path, text: reason })),
      ...getAnnotationNotes(set),
    );
    const identifierPrefix = allocateName(toCamelCase(set.name), identifierPrefixes);
    // A set puts its ownership tag into the names of its LANs, so other sets need the id.
    for (const { name, ipv6CidrBlock } of args.lans ?? []) {
      const lan = new Code(
        `${getVariableName(identifierPrefix)}.lanIds.apply((ids) => Number(ids[${quoteString(name)}]))`,
        name,
      );
      shared.earlierLans.set(name, { lan, hasIpv6: ipv6CidrBlock !== undefined });
    }
    return { name: allocateName(set.name, names, "-"), identifierPrefix, args };
  });
  const titles = new Set<string | undefined>(sets.map(formatManifestTitle));
  const others = manifests.filter((object) => !sets.includes(object) && !titles.has(getController(object)));
  notes.push(...getSummaryNotes(others, shared.used, options));
  return { program: formatProgram(declarations, config.entries), config: config.entries, notes };
}
