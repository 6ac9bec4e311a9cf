import { checkSize } from "./decode";

export type Substitutions = Readonly<Record<string, string>>;

/** Replaces in one pass, so that a value is never searched for keys. Where keys overlap, the longest wins. */
export function substitute(text: string, substitutions: Substitutions): string {
  const keys = Object.keys(substitutions)
    .filter((key) => key !== "")
    .sort((a, b) => b.length - a.length);
  if (keys.length === 0) return text;
  const pattern = new RegExp(keys.map(RegExp.escape).join("|"), "g");
  let inserted = 0;
  return text.replace(pattern, (key) => {
    const value = substitutions[key] ?? key;
    inserted += value.length;
    checkSize(inserted);
    return value;
  });
}
