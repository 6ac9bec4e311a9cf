import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";

export const checkout: string = join(__dirname, "..");

/** Makes `name` resolve to `target` for Node processes that run in `project`. */
export function linkPackage(project: string, name: string, target: string): void {
  const link = join(project, "node_modules", name);
  mkdirSync(dirname(link), { recursive: true });
  try {
    symlinkSync(target, link, "dir");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}

/** The provider loads this package by name, also in this checkout. Every `npm install` prunes the link. */
export function linkCheckout(): void {
  linkPackage(checkout, "pulumi-ionos-serverset", "..");
}
