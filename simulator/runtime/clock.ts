interface Timer {
  dueSeconds: number;
  callback: () => void;
}

const maxTimeoutMs = 2 ** 31 - 1;
const roundingSeconds = 1e-6;

/** Simulated time in seconds. Timers run in order, and `now` is their exact due time even if the event loop is late. */
export class Clock {
  private readonly timers: Timer[] = [];
  private anchor = { simulated: 0, real: Date.now() };
  private timeout?: ReturnType<typeof setTimeout>;
  private firingAt?: number;
  private scale = 0;

  get timeScale(): number {
    return this.scale;
  }

  set timeScale(scale: number) {
    if (!Number.isFinite(scale) || scale < 0) throw new Error(`timeScale must be 0 or more, not ${scale}.`);
    this.anchor = { simulated: this.now, real: Date.now() };
    this.scale = scale;
    this.scheduleTimeout();
  }

  get now(): number {
    return this.firingAt ?? Math.min(this.getElapsedSeconds(), this.timers[0]?.dueSeconds ?? Infinity);
  }

  runAfter(seconds: number, callback: () => void): void {
    const dueSeconds = this.now + seconds;
    const index = this.timers.findLastIndex((timer) => timer.dueSeconds <= dueSeconds) + 1;
    this.timers.splice(index, 0, { dueSeconds, callback });
    if (index === 0 || this.timeout === undefined) this.scheduleTimeout();
  }

  /** Like `runAfter`, but synchronous if `seconds` is 0. */
  runNowOrAfter(seconds: number, callback: () => void): void {
    if (seconds === 0) callback();
    else this.runAfter(seconds, callback);
  }

  /** Runs before each call, so that the call never reads stale state. */
  runOverdueTimers(): void {
    if (this.scale > 0 && this.firingAt === undefined && this.isDue(this.timers[0])) this.runDueTimers();
  }

  /** Clears the real timeout so that the process can exit. The next `runAfter` resumes all timers. */
  pauseTimers(): void {
    clearTimeout(this.timeout);
    this.timeout = undefined;
  }

  private getElapsedSeconds(): number {
    return this.anchor.simulated + (this.scale === 0 ? 0 : (Date.now() - this.anchor.real) / 1000 / this.scale);
  }

  private isDue(timer: Timer | undefined): boolean {
    return timer !== undefined && (this.scale === 0 || timer.dueSeconds <= this.getElapsedSeconds() + roundingSeconds);
  }

  private scheduleTimeout(): void {
    if (this.firingAt !== undefined) return;
    this.pauseTimers();
    const next = this.timers[0];
    if (!next) return;
    const delayMs = Math.ceil((next.dueSeconds - this.getElapsedSeconds() - roundingSeconds / 2) * this.scale * 1000);
    this.timeout = setTimeout(() => this.runDueTimers(), Math.min(Math.max(delayMs, 0), maxTimeoutMs));
  }

  private runDueTimers(): void {
    try {
      while (this.isDue(this.timers[0])) {
        const timer = this.timers.shift() as Timer;
        this.firingAt = timer.dueSeconds;
        if (this.scale === 0) this.anchor.simulated = timer.dueSeconds;
        timer.callback();
      }
    } finally {
      this.firingAt = undefined;
      this.scheduleTimeout();
    }
  }
}
