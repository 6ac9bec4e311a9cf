// Serializes values as TypeScript. All text from a manifest passes through here, and stays text.
const WIDTH = 120;
const INDENT = "  ";
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** An expression, which is printed as it is. */
export class Code {
  /** `placeholder` is a sample of its value, for validating the arguments. */
  constructor(
    readonly source: string,
    private readonly placeholder: unknown,
  ) {}

  toJSON(): unknown {
    return this.placeholder;
  }
}

function escapeCharacter(character: string): string {
  return character === "\t" ? "\\t" : `\\u{${character.codePointAt(0)?.toString(16)}}`;
}

/** Safe in a comment and on a terminal. */
export function escapeUnprintable(text: string): string {
  return text.replace(UNPRINTABLE, escapeCharacter);
}

export function quoteString(text: string): string {
  return escapeUnprintable(JSON.stringify(text));
}

/** Indented, which is no change to user data. */
export function toTemplateLiteral(text: string): Code {
  const lines = text.replace(/\n$/, "").split("\n");
  const body = lines.map((line) => line && INDENT + escapeUnprintable(line.replace(/\\|`|\$(?=\{)/g, "\\$&")));
  return new Code(["`", ...body, "`"].join("\n"), text);
}

/** `fallback` goes in front where the words would start with a digit. */
export function toCamelCase(words: string, fallback = "the"): string {
  const parts = words.match(/[a-zA-Z0-9]+/g) ?? [];
  const [first = fallback, ...rest] = /^\d/.test(parts[0] ?? "") ? [fallback, ...parts] : parts;
  return first + rest.map((part) => part.charAt(0).toUpperCase() + part.slice(1)).join("");
}

/** The name, or the name with the first number that makes it new. It is added to `taken`. */
export function allocateName(name: string, taken: Set<string>, separator = ""): string {
  let candidate = name;
  for (let n = 2; taken.has(candidate); n++) candidate = `${name}${separator}${n}`;
  taken.add(candidate);
  return candidate;
}

function indentText(text: string): string {
  return text.replace(/^(?=.)/gm, INDENT);
}

/** `column` is where the value starts. Fields that are undefined are left out. */
export function toSourceCode(value: unknown, column = 0, depth = 0): string {
  if (value instanceof Code) return value.source;
  if (typeof value === "string") return quoteString(value);
  if (typeof value !== "object" || value === null) return String(value);
  const isList = Array.isArray(value);
  const items = Object.entries(value)
    .filter(([, item]) => item !== undefined)
    .map(([key, item]) => {
      const head = isList ? "" : `${/^[a-z]\w*$/i.test(key) ? key : quoteString(key)}: `;
      return head + toSourceCode(item, (depth + 1) * INDENT.length + head.length, depth + 1);
    });
  const flat = isList ? `[${items.join(", ")}]` : `{ ${items.join(", ")} }`;
  const isTable = isList && items.length > 1 && items.every((item) => item.startsWith("{"));
  if (depth > 0 && column + flat.length < WIDTH && !flat.includes("\n") && !isTable) return flat;
  return [isList ? "[" : "{", ...items.map((item) => `${indentText(item)},`), isList ? "]" : "}"].join("\n");
}
