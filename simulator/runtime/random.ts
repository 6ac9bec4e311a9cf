/** A seeded pseudorandom generator, for reproducible runs. */
export class Random {
  private state: number;

  constructor(seed: number) {
    this.state = seed | 0;
  }

  nextInteger(bound: number): number {
    return this.nextUint32() % bound;
  }

  nextHex(length: number): string {
    let text = "";
    while (text.length < length) text += this.nextUint32().toString(16).padStart(8, "0");
    return text.slice(0, length);
  }

  nextUuid(): string {
    return `${this.nextHex(8)}-${this.nextHex(4)}-4${this.nextHex(3)}-8${this.nextHex(3)}-${this.nextHex(12)}`;
  }

  shuffleItems<T>(items: Iterable<T>): T[] {
    const result = [...items];
    for (let index = result.length - 1; index > 0; index--) {
      const other = this.nextInteger(index + 1);
      [result[index], result[other]] = [result[other] as T, result[index] as T];
    }
    return result;
  }

  /** SplitMix32. */
  private nextUint32(): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    let mixed = Math.imul(this.state ^ (this.state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return (mixed ^ (mixed >>> 15)) >>> 0;
  }
}
