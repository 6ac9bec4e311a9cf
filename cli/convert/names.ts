// Names and labels, whose rules are stricter here than in Crossplane.
import { validate } from "../../spec/validate";
import type { FieldReader } from "./fields";
import { allocateName } from "./source-code";

/** Crossplane identifies entries by index. The last duplicate keeps its name, as its PCI slot is the one that guests saw. */
export function deduplicateNames<T extends { name: string }>(
  entries: readonly T[],
  parent: FieldReader,
  key: string,
): T[] {
  const taken = new Set(entries.map(({ name }) => name));
  const last = new Map(entries.map((entry) => [entry.name, entry]));
  return entries.map((entry) => {
    if (last.get(entry.name) === entry) return entry;
    const name = allocateName(entry.name, taken, "_");
    parent.addNote(key, `"${entry.name}" is used more than once, so one is now called "${name}".`);
    return { ...entry, name };
  });
}

function isIonosLabel([key, value]: [string, string]): boolean {
  const { errors } = validate("ServerSet", { server: { labels: { [key]: value } } });
  return !errors.some(({ path }) => path.startsWith("server.labels"));
}

/** Those of a template's labels that IONOS accepts. */
export function convertLabels(metadata: FieldReader): Record<string, string> | undefined {
  const labels = metadata.getLabels("labels");
  const validLabels = labels.filter(isIonosLabel);
  for (const [key] of labels.filter((label) => !validLabels.includes(label)))
    metadata.addNote(`labels.${key}`, "not carried over. An IONOS label has only lower-case letters and digits.");
  return validLabels.length > 0 ? Object.fromEntries(validLabels) : undefined;
}
