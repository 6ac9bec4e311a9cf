import { computeDigest } from "./tags";

/** Identifies the one command that may write. */
export interface WriterToken {
  /** The same for every command of one Plan, and different for a Plan that adopts the set. */
  ownerId: string;
  commandId: string;
  acquiredAtMs: number;
  isReleased: boolean;
}

/** Each new Plan draws a new salt, and every copy of its state has that salt. */
export function getOwnerId(salt: string): string {
  return computeDigest(8, "owner", salt);
}

export function formatWriterToken({ ownerId, commandId, acquiredAtMs, isReleased }: WriterToken): string {
  return `${ownerId}${commandId}${isReleased ? "r" : "w"}${Math.floor(acquiredAtMs / 1000)}`;
}

export function parseWriterToken(text: string | undefined): WriterToken | undefined {
  const [, ownerId, commandId = "", state, seconds] = text?.match(/^(\w{8})(\w{8})([rw])(\d+)$/) ?? [];
  if (!ownerId) return undefined;
  return { ownerId, commandId, acquiredAtMs: Number(seconds) * 1000, isReleased: state === "r" };
}
