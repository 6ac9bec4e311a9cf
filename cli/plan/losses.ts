import { formatCount } from "../../provider/report/format";
import type { Loss } from "../../spec/reports";
import type { ReviewStep } from "./totals";

const LOSS_TERMS: Readonly<Record<Loss["kind"], { noun: string; verb: string }>> = {
  bootVolume: { noun: "boot volume", verb: "deleted" },
  deletedDataVolume: { noun: "data volume", verb: "deleted" },
  detachedDataVolume: { noun: "data volume", verb: "detached" },
  address: { noun: "IP", verb: "released" },
  snapshot: { noun: "snapshot", verb: "deleted" },
};

/** `losesBootDisk` covers the volume that a replica runs from. */
export function listNamedLosses(losses: readonly Loss[]): Loss[] {
  return losses.filter(({ kind, wasRetained }) => kind !== "bootVolume" || wasRetained);
}

export function formatLoss({ kind, resource, wasRetained }: Loss): string {
  const { noun, verb } = LOSS_TERMS[kind];
  return `${wasRetained ? "retained " : ""}${noun} ${resource} ${verb}`;
}

/** As in "2 data volumes deleted". */
export function formatLossCounts(steps: readonly ReviewStep[]): string[] {
  const losses = listNamedLosses(steps.flatMap((step) => step.losses));
  return [...Map.groupBy(losses, ({ kind }) => kind)].map(([kind, { length }]) => {
    const { noun, verb } = LOSS_TERMS[kind];
    return `${formatCount(length, kind === "bootVolume" ? `retained ${noun}` : noun)} ${verb}`;
  });
}
