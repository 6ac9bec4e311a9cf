// IONOS reads back neither user data nor logins, so the details of a change to them come from the previous arguments.
import { structuredPatch } from "diff";
import { listIndexes } from "../../spec/indexes";
import { computeUserDataDigest } from "../../spec/public-user-data";
import type { PlanReport } from "../../spec/reports";
import type { BootVolumeSpec, SetSpec } from "../../spec/resolved";
import { getReplicaTemplate } from "../../spec/templates";
import { validate } from "../../spec/validate";
import { parseUserData } from "../cloud-init";
import { computeLoginDigest } from "../handlers/boot-volume";
import { getReplicaName, type PersistedState } from "../model/config";
import { getCurrentBootVolume } from "../model/replica";
import { getReplica, type SetSnapshot } from "../model/snapshot";
import { formatList } from "./format";
import { formatReason } from "./reasons";

/** The inputs of Plan that this module reads. */
interface Inputs {
  spec?: unknown;
  pins?: PersistedState;
  /** The digests of the user data that the program did not give as a secret. */
  publicUserData?: unknown;
}

interface Transition {
  index: number;
  name: string;
  from: BootVolumeSpec;
  to: BootVolumeSpec;
}

const MAX_DIFFS = 5;
const MAX_LINES = 200;
const LOGIN_FIELDS = [
  ["sshKeys", "SSH keys"],
  ["imagePassword", "password"],
  ["backupunitId", "backup unit"],
] as const;

function listTransitions({ config: { spec, persisted } }: SetSnapshot, { spec: given, pins }: Inputs): Transition[] {
  if (!pins) return [];
  const previousSpec = validate<SetSpec>("ServerSet", given).value;
  const indexes = new Set(listIndexes(persisted)).intersection(new Set(listIndexes(pins)));
  return [...indexes].map((index) => ({
    index,
    name: getReplicaName(persisted, index),
    from: getReplicaTemplate(previousSpec, index, pins.canary).bootVolume,
    to: getReplicaTemplate(spec, index, persisted.canary).bootVolume,
  }));
}

/** Returns "" if the replica does not run the previous arguments, as after a failed or deferred update. */
function describeLoginChange(snapshot: SetSnapshot, { index, from, to }: Transition): string {
  const current = getCurrentBootVolume(getReplica(snapshot, index))?.revision.login;
  const isCurrent = (volume: BootVolumeSpec): boolean => computeLoginDigest(snapshot.config.salt, volume) === current;
  if (!isCurrent(from)) return "";
  return LOGIN_FIELDS.flatMap(([field, text]) => (isCurrent({ ...from, [field]: to[field] }) ? [] : text)).join(", ");
}

/** The text of a deferred step must stay the same in later runs, so its details go into a note. */
function addLoginChanges(report: PlanReport, snapshot: SetSnapshot, transitions: readonly Transition[]): PlanReport {
  const details = new Map(transitions.map((each) => [each.name, describeLoginChange(snapshot, each)]));
  const generic = formatReason({ kind: "login" });
  const deferred = report.steps.flatMap(({ replica, held }) => (held && details.get(replica) ? replica : []));
  return {
    ...report,
    steps: report.steps.map((step) => {
      const detail = !step.held && details.get(step.replica);
      return detail ? { ...step, changes: step.changes.map((text) => text.replace(generic, detail)) } : step;
    }),
    warnings: [
      ...report.warnings,
      ...[...Map.groupBy(new Set(deferred), (name) => details.get(name))].map(
        ([detail, names]) => `The deferred update of ${formatList(names)} changes the ${detail}.`,
      ),
    ],
  };
}

function isPublic(userData: string | undefined, { publicUserData }: Inputs): boolean {
  return !userData || (Array.isArray(publicUserData) && publicUserData.includes(computeUserDataDigest(userData)));
}

function diffLines(from: string | undefined, to: string | undefined): string[] {
  const decode = (userData: string | undefined): string => (userData ? `${parseUserData(userData).canonical}\n` : "");
  const options = { context: 2, maxEditLength: 5 * MAX_LINES };
  const patch = structuredPatch("", "", decode(from), decode(to), undefined, undefined, options);
  if (!patch) return [`@@ more than ${options.maxEditLength} lines differ @@`];
  const lines = patch.hunks.flatMap((hunk) => [`@@ line ${hunk.newStart} @@`, ...hunk.lines]);
  return [
    ...lines.slice(0, MAX_LINES).map((line) => line.replace(/(?!\t)[\p{Cc}\p{Bidi_Control}]/gu, "\uFFFD")),
    ...(lines.length > MAX_LINES ? [`@@ ${lines.length - MAX_LINES} more lines @@`] : []),
  ];
}

function addDiffs(report: PlanReport, transitions: readonly Transition[], olds: Inputs, news: Inputs): PlanReport {
  const changed = transitions.filter(({ from, to }) => from.userData !== to.userData);
  const { shown = [], secret = [] } = Object.groupBy(changed, ({ from, to }) =>
    isPublic(from.userData, olds) && isPublic(to.userData, news) ? "shown" : "secret",
  );
  const formatNames = (group: readonly Transition[]): string => formatList(group.map(({ name }) => name));
  const groups = [...Map.groupBy(shown, ({ from, to }) => JSON.stringify([from.userData, to.userData])).values()];
  const omitted = groups.slice(MAX_DIFFS).flat();
  const userDataDiffs = groups
    .slice(0, MAX_DIFFS)
    .map((group) => ({
      replicas: formatNames(group),
      lines: diffLines(group[0]?.from.userData, group[0]?.to.userData),
    }))
    .filter(({ lines }) => lines.length > 0);
  const notes = [
    secret.length > 0 &&
      `The user data of ${formatNames(secret)} is not shown, as its old or new version is or may be a secret.`,
    omitted.length > 0 &&
      `The user data of ${formatNames(omitted)} is not shown, as a plan has at most ${MAX_DIFFS} diffs.`,
  ].filter((note) => typeof note === "string");
  return { ...report, userDataDiffs, warnings: [...report.warnings, ...notes] };
}

export function addUserDataChanges(report: PlanReport, snapshot: SetSnapshot, olds: Inputs, news: Inputs): PlanReport {
  if (report.steps.length === 0) return report;
  const transitions = listTransitions(snapshot, olds);
  const detailed = addLoginChanges(report, snapshot, transitions);
  return snapshot.config.spec.showUserDataDiff ? addDiffs(detailed, transitions, olds, news) : detailed;
}
