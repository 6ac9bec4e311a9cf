import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const PACKAGE_DIRECTORY = /^.*[\\/]node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/;
const SEPARATOR = `\n\n${"=".repeat(80)}\n`;

function readMatchingFiles(directory: string, pattern: RegExp): string {
  const files = readdirSync(directory).filter((file) => pattern.test(file));
  return files.map((file) => readFileSync(join(directory, file), "utf8")).join("\n");
}

function formatNotice(directory: string): string {
  const { name, version, license } = JSON.parse(readFileSync(join(directory, "package.json"), "utf8"));
  // Some packages have their license text only at the end of the README.
  const text =
    readMatchingFiles(directory, /^((un)?licen[cs]e|copying|notice)/i) ||
    readMatchingFiles(directory, /^readme/i).match(/^#* *licen[cs]e.*/ims)?.[0];
  if (!text) throw new Error(`${name} cannot be bundled: ${directory} has no license text.`);
  return `${name} ${version} (${license})\n\n${text.trim()}`;
}

/** Returns the version and the license text of each package that one of `modulePaths` belongs to. */
export function formatLicenseNotices(modulePaths: readonly string[]): string {
  const directories = new Set(modulePaths.flatMap((path) => path.match(PACKAGE_DIRECTORY)?.[0] ?? []));
  const notices = new Set([...directories].map(formatNotice).sort());
  return `${["The files in this directory include parts of these libraries.", ...notices].join(SEPARATOR)}\n`;
}
