// npx tsx tests/property/search.ts FROM COUNT   runs one history per seed, and lists the seeds that fail.
// npx tsx tests/property/search.ts --seed SEED  shrinks that seed's history, and prints it for regressions.test.ts.
import { inspect, parseArgs } from "node:util";
import * as fc from "fast-check";
import { histories } from "./histories";
import { type History, runHistory } from "./history";

/** The properties that a history needs in order to be well-formed. Shrinking tries to remove all others. */
const REQUIRED_KEYS = new Set([
  ...["conditions", "start", "steps", "up", "revert", "undo", "destroy", "refresh", "role", "wait", "edit", "index"],
  ...["atWrite", "kill", "cancel", "fault", "secondWriter", "slowReplyCount", "program", "state"],
]);

async function generateHistory(seed: number): Promise<History> {
  return (await fc.sample(histories, { seed, numRuns: 1 }))[0];
}

async function findViolation(history: History): Promise<string | undefined> {
  return runHistory(history).then(
    () => undefined,
    (error) => error.message,
  );
}

/** The start of a violation without its ids, indexes and times. */
function getCategory(violation: string): string {
  return violation
    .split("\n")[0]
    .replace(/[\w/-]*\d[\w/-]*/g, "#")
    .slice(0, 60);
}

/** Yields `value` with one array element or one optional property removed, at any depth. */
function* generateSmallerValues(value: any): Generator<any> {
  if (Array.isArray(value)) {
    for (const index of value.keys()) yield value.toSpliced(index, 1);
    for (const index of value.keys())
      for (const element of generateSmallerValues(value[index])) yield value.with(index, element);
  } else if (value && typeof value === "object") {
    for (const key of Object.keys(value)) {
      const { [key]: child, ...rest } = value;
      if (!REQUIRED_KEYS.has(key)) yield rest;
      if (key !== "fault" && key !== "ssdZones")
        for (const smaller of generateSmallerValues(child)) yield { ...value, [key]: smaller };
    }
  }
}

/** Unlike fast-check's shrinker, it keeps the category, so that it never drifts to a different defect. */
async function shrinkHistory(history: History, category: string): Promise<History> {
  for (const candidate of generateSmallerValues(history))
    if (getCategory((await findViolation(candidate)) ?? "") === category) return shrinkHistory(candidate, category);
  return history;
}

async function printShrunkHistory(seed: number): Promise<void> {
  const history = await generateHistory(seed);
  const violation = await findViolation(history);
  if (violation === undefined) return console.log(`Seed ${seed} passes.`);
  const shrunk = await shrinkHistory(history, getCategory(violation));
  const entry = inspect(shrunk, { depth: null, breakLength: 116, compact: 9 }).replaceAll("'", '"');
  console.log(
    `${await findViolation(shrunk)}\n\n"seed ${seed}": ${entry.replaceAll("[Object: null prototype] ", "")},`,
  );
  process.exitCode = 1;
}

async function searchSeeds(firstSeed: number, seedCount: number): Promise<void> {
  const failures: { seed: number; category: string }[] = [];
  for (let seed = firstSeed; seed < firstSeed + seedCount; seed++) {
    const violation = await findViolation(await generateHistory(seed));
    if (violation === undefined) continue;
    console.log(`${seed} ${violation.split("\n")[0].slice(0, 200)}`);
    failures.push({ seed, category: getCategory(violation) });
    process.exitCode = 1;
  }
  console.log(`\n${failures.length} of ${seedCount} histories failed.`);
  const groups = [...Map.groupBy(failures, ({ category }) => category).values()].sort((a, b) => b.length - a.length);
  for (const group of groups) console.log(`${group.length} × ${group[0].category} (first: ${group[0].seed})`);
}

const { values, positionals } = parseArgs({ options: { seed: { type: "string" } }, allowPositionals: true });
const numbers = (values.seed ? [values.seed] : positionals).map(Number);
if (numbers.length !== (values.seed ? 1 : 2) || !numbers.every(Number.isInteger)) {
  console.error("Usage: search.ts FROM COUNT, or search.ts --seed SEED. All are integers.");
  process.exit(2);
}
void (values.seed ? printShrunkHistory(numbers[0]) : searchSeeds(numbers[0], numbers[1]));
