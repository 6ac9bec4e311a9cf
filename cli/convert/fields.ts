// Tracks which fields were read, so that no field of a manifest is silently ignored.
import { findClosestMatch, type ValidationError } from "../../spec/validate";
import { escapeUnprintable } from "./source-code";

const MAX_ENTRIES = 1000;

export type Mapping = Record<string, unknown>;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

export function getValueAt(value: unknown, ...path: string[]): unknown {
  return path.reduce((inner, key) => (isMapping(inner) ? inner[key] : undefined), value);
}

/** Kubernetes drops nulls, and the provider treats an empty string as absent. */
function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || value === "";
}

function isString(value: unknown): value is string {
  return typeof value === "string";
}

export interface Diagnostics {
  notes: ValidationError[];
  errors: ValidationError[];
  invalidPaths: Set<string>;
}

/** One mapping of a manifest. A getter gives undefined for a field that is absent or invalid, and never quotes it. */
export class FieldReader {
  private readonly readKeys = new Set<string>();
  private readonly children: FieldReader[] = [];

  constructor(
    private readonly mapping: Mapping,
    readonly path: string,
    private readonly diagnostics: Diagnostics,
  ) {}

  isGiven(key: string): boolean {
    return !isEmpty(this.mapping[key]);
  }

  /** The cluster fills in empty mappings, which count as absent. */
  has(key: string): boolean {
    const value = this.mapping[key];
    return this.isGiven(key) && !(typeof value === "object" && Object.values(value as object).every(isEmpty));
  }

  require(...keys: string[]): this {
    for (const key of keys) if (!this.isGiven(key)) this.addError(key, "is required.");
    return this;
  }

  getString(key: string): string | undefined {
    return this.getTypedValue(key, isString, "text. Put it in quotes");
  }

  getNumber(key: string): number | undefined {
    return this.getTypedValue(
      key,
      (value): value is number => Number.isFinite(value),
      "a number, without quotes or a unit",
    );
  }

  getBoolean(key: string): boolean | undefined {
    return this.getTypedValue(key, (value) => typeof value === "boolean", "true or false, without quotes");
  }

  getEnum<T extends string>(key: string, choices: readonly T[]): T | undefined {
    return this.getTypedValue(key, (value): value is T => choices.includes(value as T), `one of ${choices.join(", ")}`);
  }

  getStrings(key: string): string[] | undefined {
    return this.getTypedValue(
      key,
      (value): value is string[] => Array.isArray(value) && value.every(isString),
      "a list of strings",
    );
  }

  getLabels(key: string): [string, string][] {
    const isExpectedType = (value: unknown): value is Record<string, string> =>
      isMapping(value) && Object.values(value).every(isString);
    return Object.entries(
      this.getTypedValue(key, isExpectedType, "a mapping of strings. Put the values in quotes") ?? {},
    );
  }

  getMapping(key: string): FieldReader {
    return this.createChild(this.getTypedValue(key, isMapping, "a mapping") ?? {}, this.getPath(key));
  }

  getMappings(key: string): FieldReader[] {
    const isExpectedType = (value: unknown): value is Mapping[] => Array.isArray(value) && value.every(isMapping);
    const items = this.getTypedValue(key, isExpectedType, "a list of mappings") ?? [];
    return items.map((item, i) => this.createChild(item, `${this.getPath(key)}[${i}]`));
  }

  /** Notes that a field and its descendants are not carried over. */
  dropField(key: string, reason: string): void {
    this.readKeys.add(key);
    if (this.has(key)) this.addNote(key, `not carried over. ${reason}`);
  }

  addNote(key: string, reason: string): void {
    this.diagnostics.notes.push({ path: this.getPath(key), reason });
  }

  addError(key: string, reason: string): void {
    // An error on a mapping covers the fields in it.
    if (this.hasError()) return;
    const path = this.getPath(key);
    this.diagnostics.errors.push({ path, reason });
    this.diagnostics.invalidPaths.add(path);
  }

  /** Rejects unread fields, recursively: a misspelt `sourceIpConfig` would open a port to all. */
  rejectUnknownFields(): void {
    for (const key of Object.keys(this.mapping).filter((other) => !this.readKeys.has(other))) {
      const suggestion = findClosestMatch(key, [...this.readKeys]);
      this.addError(key, `is not a field of the CRD. ${suggestion ? `Did you mean "${suggestion}"?` : "Remove it."}`);
    }
    for (const child of this.children) child.rejectUnknownFields();
  }

  /** Whether this mapping or one of its ancestors has an error. */
  private hasError(): boolean {
    const keys = this.path.split(".");
    return keys.some((_, index) => this.diagnostics.invalidPaths.has(keys.slice(0, index + 1).join(".")));
  }

  private getPath(key: string): string {
    return [this.path, escapeUnprintable(key).slice(0, 100)].filter(Boolean).join(".");
  }

  private createChild(mapping: Mapping, path: string): FieldReader {
    const child = new FieldReader(mapping, path, this.diagnostics);
    this.children.push(child);
    return child;
  }

  private getTypedValue<T>(
    key: string,
    isExpectedType: (value: unknown) => value is T,
    expected: string,
  ): T | undefined {
    this.readKeys.add(key);
    const value = this.mapping[key];
    if (isEmpty(value)) return undefined;
    const isTooLong = typeof value === "object" && Object.keys(value as object).length > MAX_ENTRIES;
    if (!isTooLong && isExpectedType(value)) return value;
    this.addError(key, isTooLong ? `must have at most ${MAX_ENTRIES} entries.` : `must be ${expected}.`);
    return undefined;
  }
}
