import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { waitUntil } from "../../support/wait";

interface Write {
  key: number;
  /** When the write ended, on a monotonic clock. */
  seconds: number;
  error: string | null;
}

export interface WriteReport {
  acknowledgedCount: number;
  /** The error of each failed write. */
  errors: string[];
  /** Acknowledged, and not in the database afterwards. */
  lostKeys: number[];
  /** The longest time between two acknowledged writes. */
  longestPauseSeconds: number;
}

/** A client that writes every 20 ms. It has its own process, so that the test's work does not count as a pause. */
export class Writer {
  private readonly writes: Write[] = [];
  private readonly child;

  constructor(
    args: string[],
    private readonly readKeys: () => Promise<number[]>,
  ) {
    // Debian's Python, which has psycopg2.
    this.child = spawn("/usr/bin/python3", [join(__dirname, "writer.py"), ...args], {
      env: {},
      stdio: ["pipe", "pipe", "inherit"],
    });
    createInterface({ input: this.child.stdout }).on("line", (line) => this.writes.push(JSON.parse(line)));
  }

  async waitForWrite(): Promise<void> {
    const startIndex = this.writes.length;
    await waitUntil("an acknowledged write", () => this.writes.slice(startIndex).some(({ error }) => !error));
  }

  /** Waits for one more acknowledged write, and compares all of them with the database. */
  async finish(): Promise<WriteReport> {
    await this.waitForWrite();
    this.child.stdin.end();
    await once(this.child, "close");
    const storedKeys = new Set(await this.readKeys());
    const acknowledged = this.writes.filter(({ error }) => !error);
    const pauses = acknowledged.map(({ seconds }, index) => seconds - (acknowledged[index - 1]?.seconds ?? seconds));
    return {
      acknowledgedCount: acknowledged.length,
      errors: this.writes.flatMap(({ error }) => error ?? []),
      lostKeys: acknowledged.map(({ key }) => key).filter((key) => !storedKeys.has(key)),
      longestPauseSeconds: Math.max(...pauses),
    };
  }

  kill(): void {
    this.child.kill("SIGKILL");
  }
}
