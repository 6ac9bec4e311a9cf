import { SecretMasker } from "../../provider/report/secrets";
import { requireConfirmation } from "../confirm";
import { printJson, toSingleLine } from "../format";
import { enterProject } from "../status/stack";
import { formatTable } from "../table";
import type { VolumesOptions } from "./command";
import type { RetainedItem } from "./items";
import { listSetItems, pruneItems, type SetItem, selectItems } from "./prune";
import { openSets } from "./sets";

interface ItemReport extends RetainedItem {
  set: string;
}

const KIND_NAMES = { dataVolume: "data volume", bootVolume: "boot volume", snapshot: "snapshot" } as const;

function buildReport({ set, item }: SetItem, masker: SecretMasker): ItemReport {
  const { kind, id, name, size, inUse } = item;
  const mask = (text: string): string => masker.maskText(text);
  return {
    set: mask(set.config.persisted.name),
    kind,
    id: mask(id),
    name: mask(name),
    size,
    inUse: inUse && mask(inUse),
  };
}

function formatReports(reports: readonly ItemReport[]): string {
  const rows = reports.map(({ kind, name, size, id, inUse = "-" }) =>
    [KIND_NAMES[kind], name, `${size} GB`, id, inUse].map(toSingleLine),
  );
  return formatTable(["KIND", "NAME", "SIZE", "ID", "IN USE"], rows).join("\n");
}

/** Errors name volumes and snapshots too. */
async function runMasked({ cwd }: VolumesOptions, run: (masker: SecretMasker) => Promise<void>): Promise<void> {
  const masker = new SecretMasker();
  enterProject(cwd);
  await run(masker).catch((error: Error): never => {
    throw Object.assign(error, { message: masker.maskText(error.message), stack: masker.maskText(error.stack ?? "") });
  });
}

export function runList(options: VolumesOptions): Promise<void> {
  return runMasked(options, async (masker) => {
    const items = listSetItems(await openSets(options, masker)).map((entry) => buildReport(entry, masker));
    if (options.json) printJson({ items });
    else console.log(items.length > 0 ? formatReports(items) : "No retained volumes and no snapshots.");
  });
}

export function runPrune(references: readonly string[], options: VolumesOptions): Promise<void> {
  return runMasked(options, async (masker) => {
    let selected = selectItems(await openSets(options, masker), references);
    if (!options.yes) {
      console.error(
        `This deletes permanently:\n\n${formatReports(selected.map((entry) => buildReport(entry, masker)))}\n`,
      );
      await requireConfirmation("Nothing was deleted.");
      // The program may have changed while the question was open.
      selected = selectItems(
        await openSets(options, masker),
        selected.map(({ item }) => item.id),
      );
    }
    const deleted: ItemReport[] = [];
    for (const [set, entries] of Map.groupBy(selected, (entry) => entry.set))
      await pruneItems(
        set,
        entries.map(({ item }) => item),
        (item) => {
          const report = buildReport({ set, item }, masker);
          deleted.push(report);
          console.error(toSingleLine(`Deleted the ${KIND_NAMES[report.kind]} ${report.name} (${report.id}).`));
        },
      );
    if (options.json) printJson({ deleted });
  });
}
