// A fencing token in a label. A lock that expires would let a killed command block the next one. Here the later command
// takes over, and the earlier one stops before its next write.
import { randomBytes } from "node:crypto";
import { Mutex } from "async-mutex";
import type { DatacenterClient } from "../clients/ionos/datacenter";
import { Failure } from "../errors";
import type { LabelTarget } from "../model/writes";
import { formatWriterToken, parseWriterToken, type WriterToken } from "../state/writer-token";
import { sleep } from "../wait";

export class Superseded extends Failure {}

export interface TokenLabel {
  on: LabelTarget;
  id: string;
  key: string;
}

/** How long one check of the token covers further writes. */
const VALIDITY_MS = 500;
/** How long a command that takes over waits for the last write of the other to reach IONOS. */
const TAKEOVER_DELAY_MS = 2000;
/** A limit, so that a connection that is always slow can still write. */
const MAX_CHECK_ATTEMPTS = 3;

export class WriterLock {
  private readonly mutex = new Mutex();
  private token?: WriterToken;
  private holderCount = 0;
  private verifiedAtMs = Number.NEGATIVE_INFINITY;

  /** `acceptedOwnerId` is another owner whose token this command may take over. `subject` starts each message. */
  constructor(
    private readonly datacenter: DatacenterClient,
    private readonly label: TokenLabel,
    private readonly subject: string,
    private readonly ownerId: string,
    private readonly acceptedOwnerId?: string,
  ) {}

  /** Makes this command the writer, and returns the token that it has replaced, if any. */
  acquire(): Promise<WriterToken | undefined> {
    return this.mutex.runExclusive(async () => {
      if (this.token) {
        if (this.token.isReleased) await this.setReleased(this.token, false);
        return undefined;
      }
      const startedAtMs = Date.now();
      const previous = await this.readToken();
      if (previous && previous.ownerId !== this.ownerId && previous.ownerId !== this.acceptedOwnerId)
        throw this.createError();
      const commandId = randomBytes(4).toString("hex");
      const token = { ownerId: this.ownerId, commandId, acquiredAtMs: startedAtMs, isReleased: false };
      await this.writeToken(previous ? "changeLabel" : "addLabel", token);
      // A command that read the label at the same time needs about as long as this one to overwrite it.
      const collisionDelayMs = Math.min(Date.now() - startedAtMs, TAKEOVER_DELAY_MS);
      await sleep(previous?.isReleased === false ? TAKEOVER_DELAY_MS : collisionDelayMs);
      return previous;
    });
  }

  /** Runs before every write. Throws Superseded if another command has taken over. */
  async verify(): Promise<void> {
    if (!this.token || this.token.isReleased || this.mutex.isLocked()) await this.acquire();
    await this.checkToken();
  }

  /** Lets the next command start without a delay. */
  release(): Promise<void> {
    return this.mutex.runExclusive(async () => {
      if (this.token?.isReleased === false) await this.setReleased(this.token, true);
    });
  }

  /** Releases the token when the last of any concurrent calls has succeeded. */
  async runAndRelease(work: () => Promise<void>): Promise<void> {
    this.holderCount++;
    await work();
    if (--this.holderCount === 0) await this.release();
  }

  async deleteToken(): Promise<void> {
    if (!this.token && (await this.readToken())?.ownerId !== this.ownerId) return;
    await this.datacenter.perform(
      { kind: "deleteLabel", ...this.label },
      `${this.subject}: delete the writer token`,
      () => this.verify(),
    );
  }

  private async setReleased(token: WriterToken, isReleased: boolean): Promise<void> {
    this.verifiedAtMs = Number.NEGATIVE_INFINITY;
    await this.checkToken();
    await this.writeToken("changeLabel", { ...token, isReleased });
  }

  private async checkToken(attempt = 1): Promise<void> {
    const nowMs = Date.now();
    if (nowMs - this.verifiedAtMs < VALIDITY_MS) return;
    if ((await this.readToken())?.commandId !== this.token?.commandId) throw this.createError();
    // Another command may have taken over, and begun to write, while the reply was on its way.
    const isStale = Date.now() - nowMs > TAKEOVER_DELAY_MS - VALIDITY_MS;
    if (isStale && attempt < MAX_CHECK_ATTEMPTS) return this.checkToken(attempt + 1);
    this.verifiedAtMs = nowMs;
  }

  private async readToken(): Promise<WriterToken | undefined> {
    const { on, id, key } = this.label;
    return parseWriterToken(await this.datacenter.getLabel(on, id, key));
  }

  private async writeToken(kind: "addLabel" | "changeLabel", token: WriterToken): Promise<void> {
    await this.datacenter.perform(
      { kind, ...this.label, value: formatWriterToken(token) },
      `${this.subject}: write the writer token`,
    );
    this.token = token;
  }

  private createError(): Superseded {
    return new Superseded(
      `${this.subject}: another command has started to write to it (label ${this.label.key}), so this one has stopped. ` +
        "Let the other finish, and then run this one again. If two stacks or sets manage it, remove it from one.",
    );
  }
}
