import { createReadStream } from "node:fs";
import { getErrorMessage } from "../provider/errors";
import { UsageError } from "./errors";

export const STANDARD_INPUT = "-";

export function getInputName(file: string): string {
  return file === STANDARD_INPUT ? "standard input" : file;
}

async function readBytes(file: string, maxMegabytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of file === STANDARD_INPUT ? process.stdin : createReadStream(file)) {
    size += chunk.length;
    if (size > maxMegabytes * 1024 * 1024) throw new Error(`it is larger than ${maxMegabytes} MB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The text of a file or of standard input. A byte order mark picks UTF-16, which Windows PowerShell's `>` writes. */
export async function readInput(file: string, maxMegabytes: number): Promise<string> {
  if (file === STANDARD_INPUT && process.stdin.isTTY) throw new UsageError("Name a file, or pipe one in.");
  const { legacyHookDecode } = await import("@exodus/bytes/encoding-lite.js");
  const bytes = await readBytes(file, maxMegabytes).catch((error: unknown): never => {
    throw new UsageError(`Cannot read ${getInputName(file)}: ${getErrorMessage(error)}.`);
  });
  return legacyHookDecode(bytes, "utf-8");
}
