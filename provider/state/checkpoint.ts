// The rollback checkpoint in a server's labels: JSON in base 36, split over as many labels as it needs.
import type { LabelMap } from "../model/cloud";
import type { Checkpoint } from "../model/replica";
import { computeDigest, joinLabels, LABEL_LENGTH, LABELS, splitIntoLabels } from "./tags";

const CHECKSUM_LENGTH = 4;
const FIRST_KEY = `${LABELS.checkpoint}0`;

/**
 * The keys after the first contain the checksum of the content. An amended checkpoint is thus written beside the old
 * one, and the single write to the first label switches to it.
 */
export function serializeCheckpoint(checkpoint: Checkpoint): LabelMap {
  const {
    minReportTimestamp,
    bootVolumeShortId = "",
    cores,
    ram,
    cpuFamily,
    nicMultiQueue,
    nics,
    volumeFlags,
  } = checkpoint;
  const { addresses: ips, dataVolumeShortIds: disks, pendingAction: owes, needsReboot: needsBoot } = checkpoint;
  const optional = JSON.stringify({ cpuFamily, nicMultiQueue, owes, needsBoot, nics, disks, ips, volumeFlags });
  const json = JSON.stringify([minReportTimestamp, bootVolumeShortId, cores, ram]) + optional.replace(/^\{\}$/, "");
  const digits = BigInt(`0x${Buffer.from(json).toString("hex")}`).toString(36);
  return {
    [FIRST_KEY]: digits.slice(0, LABEL_LENGTH),
    ...splitIntoLabels(LABELS.checkpoint + computeDigest(CHECKSUM_LENGTH, digits), digits.slice(LABEL_LENGTH)),
  };
}

function joinDigits(labels: LabelMap, first: string): string {
  for (const key of Object.keys(labels).filter((key) => key.startsWith(LABELS.checkpoint))) {
    const prefix = key.slice(0, LABELS.checkpoint.length + CHECKSUM_LENGTH);
    const digits = first + joinLabels(prefix, labels);
    if (prefix === LABELS.checkpoint + computeDigest(CHECKSUM_LENGTH, digits)) return digits;
  }
  return first;
}

export function parseCheckpoint(labels: LabelMap): Checkpoint | undefined {
  const first = labels[FIRST_KEY];
  if (!first) return undefined;
  try {
    const digits = [...joinDigits(labels, first)];
    const number = digits.reduce((sum, digit) => sum * 36n + BigInt(Number.parseInt(digit, 36)), 0n);
    const json = Buffer.from(number.toString(16), "hex").toString();
    const end = json.indexOf("]") + 1;
    const [minReportTimestamp, bootVolume, cores, ram] = JSON.parse(json.slice(0, end));
    const { owes, needsBoot, disks, ips, ...sameNames } = JSON.parse(json.slice(end) || "{}");
    const renamed = { pendingAction: owes, needsReboot: needsBoot, dataVolumeShortIds: disks, addresses: ips };
    return { minReportTimestamp, bootVolumeShortId: bootVolume || undefined, cores, ram, ...sameNames, ...renamed };
  } catch {
    // The labels were edited out of band. They are deleted with the next tagging.
    return undefined;
  }
}
