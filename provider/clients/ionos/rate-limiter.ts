import { Mutex } from "async-mutex";
import { sleep } from "../../wait";
import type { HttpReply } from "./transport";

/** Mirrors one of IONOS's token buckets, from the headers of each reply. */
export class RateLimiter {
  private readonly mutex = new Mutex();
  /** Until the first reply gives the limit, calls are sent one at a time. */
  private tokens = 1;
  private tokensPerMs = 0;
  private burst = 1;
  private refilledAtMs = Date.now();
  private pausedUntilMs = 0;
  private inFlightCount = 0;
  private sentCount = 0;
  private lastRepliedSequence = 0;

  async run(send: () => Promise<HttpReply>): Promise<HttpReply> {
    const sequence = await this.mutex.runExclusive(() => this.acquireToken());
    let reply: HttpReply | undefined;
    try {
      reply = await send();
      return reply;
    } finally {
      this.inFlightCount--;
      if (reply?.status) this.applyHeaders(sequence, reply);
      else this.tokens++;
    }
  }

  pause(ms: number): void {
    this.pausedUntilMs = Math.max(this.pausedUntilMs, Date.now() + ms);
  }

  private async acquireToken(): Promise<number> {
    for (;;) {
      const now = Date.now();
      this.tokens = Math.min(this.burst, this.tokens + (now - this.refilledAtMs) * this.tokensPerMs);
      this.refilledAtMs = now;
      if (this.tokens >= 1 && now >= this.pausedUntilMs) break;
      // A reply in flight may report more tokens.
      const refillMs = this.inFlightCount > 0 || this.tokensPerMs === 0 ? 5 : (1 - this.tokens) / this.tokensPerMs;
      await sleep(Math.ceil(Math.max(refillMs, this.pausedUntilMs - now, 1)));
    }
    this.tokens--;
    this.inFlightCount++;
    return ++this.sentCount;
  }

  private applyHeaders(sequence: number, { headers }: HttpReply): void {
    if (sequence < this.lastRepliedSequence) return;
    this.lastRepliedSequence = sequence;
    const perMinute = Number(headers["x-ratelimit-limit"]);
    const remaining = Number(headers["x-ratelimit-remaining"]);
    if (perMinute > 0 && remaining >= 0) {
      this.tokensPerMs = perMinute / 60_000;
      this.burst = Math.max(Number(headers["x-ratelimit-burst"]) || 1, remaining);
      this.tokens = remaining - this.inFlightCount;
      this.refilledAtMs = Date.now();
    } else if (this.tokensPerMs === 0) {
      this.tokens = this.burst = Number.POSITIVE_INFINITY;
    }
  }
}
