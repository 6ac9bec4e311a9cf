// Random histories: program edits, role changes, out-of-band edits, API faults, kills and concurrent commands.
import * as fc from "fast-check";
import type { Flags } from "../../cli/conformance/in-process-engine";
import { type Fault, unknownValues } from "../../simulator";
import type { Role } from "./environment";
import type { History, Step } from "./history";
import { DISRUPTIVE_EDIT_NAMES, type EditName, METADATA_EDIT_NAMES } from "./out-of-band-edits";
import {
  FAILING_USER_DATA,
  LATE_CRASH_IMAGE,
  PARAMETER_VALUES,
  type ProgramParameters,
  SNAPSHOT_NAMES,
} from "./parameters";
import type { InjectedFault } from "./run";

const pickOne = <const T>(values: readonly T[]) => fc.constantFrom(...values);
const pickWeighted = <T>(...choices: [number, fc.Arbitrary<T>][]) =>
  fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));

/** At most `maxLength` of the table's entries, each with one of its values. Each mention in `boostedNames` adds weight. */
function pickEntries(table: Record<string, readonly unknown[]>, maxLength: number, boostedNames: string[] = []) {
  const names = [...Object.keys(table), ...boostedNames];
  const entry = fc.oneof(...names.map((name) => fc.tuple(fc.constant(name), pickOne(table[name]))));
  return fc.array(entry, { maxLength }).map((entries) => Object.fromEntries(entries));
}

const isTrue = fc.constant(true as const);
const index = pickOne([0, 1, 1, 2]);
const role = pickOne<Role>([0, 1, 1, 2, "empty", "unreadable", "absent"]);
// Most runs make few writes, and a fault after the last one tests nothing.
const atWrite = fc.oneof(fc.integer({ min: 1, max: 10 }), fc.integer({ min: 1, max: 32 }));
const edit = pickWeighted<EditName>([3, pickOne(DISRUPTIVE_EDIT_NAMES)], [2, pickOne(METADATA_EDIT_NAMES)]);
const responseFault = pickOne<Fault>([
  { type: "status", status: 429, retryAfter: 7 },
  { type: "status", status: 500 },
  { type: "status", status: 504, accept: true },
  { type: "status", status: 401 },
  { type: "drop" },
  { type: "drop", accept: true },
  { type: "hang", accept: true },
]);
const requestFault = pickOne<Fault>([
  { type: "fail" },
  { type: "stall", seconds: 60 },
  // Longer than the timeout of an update or a delete.
  { type: "stall", seconds: 800 },
]);
const secondWriter = fc.record({ program: pickOne(["same", "lastGood"]), state: pickOne(["same", "copy"]) });
// A previous boot volume exists only late in a run.
const manualRollback = fc.record({
  atWrite: fc.integer({ min: 10, max: 28 }),
  edit: pickOne(["bootPreviousVolume", "bootPreviousVolumeWithoutDetach"]),
  index,
});
const faults = fc.array(
  pickWeighted<InjectedFault>(
    [4, fc.record({ atWrite, kill: isTrue })],
    [2, fc.record({ atWrite, role })],
    [2, fc.record({ atWrite, fault: requestFault })],
    [2, fc.record({ atWrite, fault: responseFault, onReads: fc.boolean(), times: pickOne([1, 3, 1000]) })],
    [2, fc.record({ atWrite, secondWriter })],
    [2, fc.record({ atWrite, edit, index })],
    [1, fc.record({ atWrite, edit: pickOne(["breakGuest", "stop"]), index })],
    [1, manualRollback],
    [1, fc.record({ atWrite, slowReplyCount: pickOne([3, 10]) })],
    [1, fc.record({ atWrite, cancel: isTrue })],
  ),
  { maxLength: 2 },
);
const resourceKey = pickOne(["0/boot", "1/boot", "0/server", "1/server", "1/nic/data", "plan", "rollout"]);
const flags = pickWeighted<Flags>(
  [12, fc.constant({})],
  [1, fc.record({ replace: resourceKey })],
  [1, fc.record({ exclude: resourceKey })],
  [1, fc.constant({ preview: true })],
);
const disruptive = ["image", "image", "image", "image", "ram", "ram", "userData", "swapZones", "replicas", "extraNic"];
const stateful = [
  ...["dataVolumes", "dataVolumes", "fixedIps", "floatingIp", "loadBalanced", "extraNic"],
  ...["replicas", "replaceServers", "surge", "hotPlug", "snapshotCount", "historyLimit", "autoRollback"],
];
/** Each needs several values at once, which independent choices would rarely give. */
const POLICY_EDITS: Partial<ProgramParameters>[] = [
  ...FAILING_USER_DATA.map((userData) => ({ analysis: true, userData })),
  { analysis: true, userData: "overload", autoRollback: true },
  { autoRollback: true, image: LATE_CRASH_IMAGE },
  { autoRollback: true, image: "ubuntu:24.04", ram: 2048 },
  { timing: "closedWindow", image: "ubuntu:24.04" },
  { historyLimit: 1, image: "ubuntu:24.04" },
  { dataVolumes: 1, snapshotCount: 1, image: "ubuntu:24.04" },
  ...SNAPSHOT_NAMES.map((restoreFrom) => ({ dataVolumes: 1, restoreFrom }) as const),
];

const step = pickWeighted<Step>(
  [10, fc.record({ up: pickEntries(PARAMETER_VALUES, 4, [...disruptive, ...disruptive]), faults, flags })],
  [3, fc.record({ revert: isTrue, faults })],
  [2, fc.record({ undo: isTrue, faults })],
  [2, fc.record({ up: pickOne(POLICY_EDITS), faults })],
  [4, fc.record({ edit, index })],
  [2, fc.record({ role })],
  [1, fc.record({ destroy: isTrue, faults })],
  [1, fc.constant({ refresh: true })],
  [1, fc.record({ wait: pickOne([20, 600]) })],
);

const nonDefaultUnknowns = Object.fromEntries(
  Object.entries(unknownValues).map(([name, values]) => [name, values.slice(1)]),
);

const history = fc.record({
  conditions: fc.record({
    readiness: pickOne(["healthCheck", "healthCheck", "stateMap", "timer"]),
    queue: pickOne(["parallel", "serial", "batched"]),
    unknowns: pickEntries(nonDefaultUnknowns, 6),
    hasShortRequests: pickOne([true, true, true, true, false]),
    hasWorkload: pickOne([false, false, false, true]),
    failsOver: fc.boolean(),
    heartbeats: fc.boolean(),
    seed: fc.integer({ min: 1, max: 5 }),
  }),
  start: pickEntries(PARAMETER_VALUES, 6, [...stateful, ...stateful]),
  steps: fc.array(step, { minLength: 1, maxLength: 6 }),
});

// With bias, the first history of each seed would take mostly extreme values.
export const histories: fc.Arbitrary<History> = fc.noBias(history);
