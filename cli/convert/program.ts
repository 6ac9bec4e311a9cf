// The text of the whole program.
import type { ConfigEntry } from "./config";
import type { Mapping } from "./fields";
import { escapeUnprintable, quoteString, toSourceCode } from "./source-code";

export interface Declaration {
  /** The set's name in Pulumi. */
  name: string;
  /** The prefix of its variable's and its exports' names. */
  identifierPrefix: string;
  args: Mapping;
}

export function getVariableName(identifierPrefix: string): string {
  return `${identifierPrefix}Set`;
}

function formatExports({ identifierPrefix }: Declaration, isOnlySet: boolean): string[] {
  const [active, replicas] = isOnlySet
    ? ["active", "replicas"]
    : [`${identifierPrefix}Active`, `${identifierPrefix}Replicas`];
  return [
    `export const ${active} = ${getVariableName(identifierPrefix)}.active;`,
    `export const ${replicas} = ${getVariableName(identifierPrefix)}.replicas;`,
  ];
}

export function formatProgram(sets: readonly Declaration[], config: readonly ConfigEntry[]): string {
  const includeIfConfigured = (lines: string[]): string[] => (config.length > 0 ? lines : []);
  const paragraphs = [
    [
      ...includeIfConfigured(['import * as pulumi from "@pulumi/pulumi";']),
      'import { ServerSet } from "pulumi-ionos-serverset";',
    ],
    includeIfConfigured([
      ...config.map(({ key, secret, description }) =>
        escapeUnprintable(`// ${key}${secret ? " (secret)" : ""}: ${description}`),
      ),
      "const config = new pulumi.Config();",
    ]),
    ...sets.map(({ name, identifierPrefix, args }) => [
      `const ${getVariableName(identifierPrefix)} = new ServerSet(${quoteString(name)}, ${toSourceCode(args)});`,
    ]),
    sets.flatMap((set) => formatExports(set, sets.length === 1)),
  ];
  return `${paragraphs
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n")}\n`;
}
