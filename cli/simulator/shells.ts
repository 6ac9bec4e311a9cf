export type Shell = "sh" | "fish" | "powershell";

/** How each shell sets a variable. The values are the simulator's own, and hold no quote. */
export const SHELLS: Record<Shell, (name: string, value: string) => string> = {
  sh: (name, value) => `export ${name}='${value}'`,
  fish: (name, value) => `set -gx ${name} '${value}'`,
  powershell: (name, value) => `$env:${name} = '${value}'`,
};
