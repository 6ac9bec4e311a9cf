// dist/ is never wiped, as a running provider may be loading from it.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { checkout } from "./link";

const dist = join(checkout, "dist");

function writeIfChanged(path: string, content: string): void {
  if (existsSync(path) && readFileSync(path, "utf8") === content) return;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.new`, content, { mode: content.startsWith("#!") ? 0o755 : 0o644 });
  renameSync(`${path}.new`, path);
}

function isCompilerOutput(path: string): boolean {
  const source = join(checkout, relative(dist, path).replace(/\.d\.ts$/, ".ts"));
  return path.endsWith(".tsbuildinfo") || (path.endsWith(".d.ts") && existsSync(source));
}

/** Writes `files` by their paths in dist/, and removes the output of earlier builds, which would end up in the tarball. */
export function writeDist(files: ReadonlyMap<string, string>): void {
  const contents = new Map([...files].map(([file, content]) => [join(dist, file), content]));
  for (const [path, content] of contents) writeIfChanged(path, content);
  for (const entry of readdirSync(dist, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    if (entry.isFile() && !contents.has(path) && !isCompilerOutput(path)) rmSync(path);
  }
}
