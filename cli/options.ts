import { InvalidArgumentError } from "commander";

/** Parses an option's value. */
export function createNumberParser(min: number, max: number, { integer = false } = {}): (text: string) => number {
  return (text: string): number => {
    const value = text.trim() === "" ? Number.NaN : Number(text);
    if (value >= min && value <= max && (!integer || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${integer ? "whole " : ""}number from ${min} to ${max}.`);
  };
}

/** Parses an option that may be given several times. */
export function createListParser<T>(parse: (text: string) => T): (text: string, earlier?: T[]) => T[] {
  return (text: string, earlier: T[] = []): T[] => [...earlier, parse(text)];
}
