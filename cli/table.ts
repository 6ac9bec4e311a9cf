import Table from "cli-table3";

const BORDERS: readonly string[] =
  "top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid middle".split(
    " ",
  );

/** Returns the lines of a table without borders. A cell may have several lines. */
export function formatTable(header: string[], rows: readonly string[][]): string[] {
  const table = new Table({
    head: header,
    chars: Object.fromEntries(BORDERS.map((border) => [border, ""])),
    style: { head: [], border: [], "padding-left": 0, "padding-right": 2 },
  });
  table.push(...rows);
  return table
    .toString()
    .split("\n")
    .map((line) => line.trimEnd());
}
