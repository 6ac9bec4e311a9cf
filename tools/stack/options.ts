/** The CLI's flags, in camel case. Each command takes the ones that `pulumi COMMAND --help` lists. */
export interface Flags {
  target?: string[];
  targetDependents?: boolean;
  replace?: string[];
  exclude?: string[];
  excludeDependents?: boolean;
  excludeProtected?: boolean;
  refresh?: boolean;
  runProgram?: boolean;
  continueOnError?: boolean;
  clearPendingCreates?: boolean;
  expectNoChanges?: boolean;
  /** With `up`, `false` previews first in the same command, as the CLI does for a person. Default: `true`. */
  skipPreview?: boolean;
  parallel?: number;
  diff?: boolean;
  json?: boolean;
  showSecrets?: boolean;
  color?: "always" | "never";
}

export interface RunOptions extends Flags {
  /** Gets the command's text as it arrives. */
  onOutput?: (text: string) => void;
}

export function toArguments(flags: Flags): string[] {
  return Object.entries(flags).flatMap(([key, value]): string[] => {
    const flag = key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    return [value ?? []].flat().map((item) => `--${flag}=${item}`);
  });
}
