import type { RateLimit } from "../options";

/** One token bucket for reads and one for writes. */
export class RateLimiter {
  private readonly consumed = { read: { tokens: 0, at: 0 }, write: { tokens: 0, at: 0 } };

  constructor(private readonly limits: RateLimit) {}

  /** Returns the response headers, which include `retry-after` if the call is rate limited. */
  takeToken(method: string): Record<string, string> {
    const kind = method === "GET" ? "read" : "write";
    const { perMinute, burst } = this.limits[kind];
    const consumed = this.consumed[kind];
    const headers: Record<string, string> = { "x-ratelimit-limit": `${perMinute}`, "x-ratelimit-burst": `${burst}` };
    const now = Date.now();
    consumed.tokens = Math.max(0, consumed.tokens - ((now - consumed.at) * perMinute) / 60_000);
    consumed.at = now;
    if (this.limits.enforce) {
      const tokenDeficit = consumed.tokens + 1 - burst;
      if (tokenDeficit > 1e-9) headers["retry-after"] = `${Math.ceil((tokenDeficit * 60) / perMinute)}`;
      else consumed.tokens++;
    }
    headers["x-ratelimit-remaining"] = `${Math.max(0, Math.floor(burst - consumed.tokens))}`;
    return headers;
  }
}
