// Providers receive secrets in clear text, so the components tell them which arguments were secrets.
import { normalizeAddress } from "../../spec/addresses";
import type { PersistedState } from "../model/config";

const MASK = "[secret]";

/** The keys of `labels` are data too. */
function listLeaves(value: unknown, key?: string): string[] {
  if (typeof value === "string" || typeof value === "number") return [String(value)];
  if (typeof value !== "object" || value === null) return [];
  const leaves = Object.entries(value).flatMap(([childKey, child]) => listLeaves(child, childKey));
  return key === "labels" ? [...Object.keys(value), ...leaves] : leaves;
}

/** Masks the values of secret arguments in the logs, errors and plans of one provider process. */
export class SecretMasker {
  private readonly values = new Set<string>();
  private pattern?: RegExp;

  addValues(values: unknown): void {
    for (const value of listLeaves(values).filter(Boolean)) {
      this.values.add(value);
      // IONOS returns an address without its /32, and a MAC address in lower case.
      if (/^[\da-f]*[.:][\da-f.:/]+$/i.test(value)) this.values.add(normalizeAddress(value).toLowerCase());
    }
    this.pattern = undefined;
  }

  addArguments(args: unknown, secretPaths: readonly (readonly string[])[] = []): void {
    const getChild = (parent: unknown, key: string): unknown => (parent as Record<string, unknown> | undefined)?.[key];
    this.addValues(secretPaths.map((path) => ({ [path.at(-1) ?? ""]: path.reduce(getChild, args) })));
  }

  maskText(text: string): string {
    if (this.values.size === 0) return text;
    // A number or an address is masked only as a whole word, as it also occurs inside ids and names.
    const toPattern = (value: string): string =>
      /^[\d.]+$/.test(value) ? `(?<![\\w.-])${RegExp.escape(value)}(?![\\w-]|\\.\\d)` : RegExp.escape(value);
    this.pattern ??= new RegExp(
      [...this.values]
        .sort((a, b) => b.length - a.length)
        .map(toPattern)
        .join("|"),
      "g",
    );
    return text.replace(this.pattern, MASK);
  }
}

/** Adds a set's secret arguments, and the persisted values that derive from them. */
export function addSetSecrets(
  masker: SecretMasker,
  spec: unknown,
  { secretPaths = [], images = {}, managed }: Partial<PersistedState>,
): void {
  masker.addArguments(spec, secretPaths);
  const isSecret = (...keys: string[]): boolean =>
    secretPaths.some((path) => keys.includes(String(path.findLast((key) => !/^\d+$/.test(key)))));
  if (isSecret("image", "bootVolume", "snapshot", "canary", "replicaOverrides"))
    masker.addValues(Object.entries(images).map(([reference, { id, name }]) => [reference, id, name]));
  if (isSecret("ips", "floatingIp", "floatingIps")) masker.addValues([managed?.fixedIps, managed?.floatingIps]);
}
