import { getInputName, readInput } from "../input";
import type { ConvertOptions } from "./context";
import { convertManifests } from "./convert";
import type { Source } from "./manifests";
import { escapeUnprintable } from "./source-code";

const MAX_MEGABYTES = 16;

export interface ConvertCommandOptions extends ConvertOptions {
  json?: boolean;
}

export async function runConvert(files: readonly string[], options: ConvertCommandOptions): Promise<void> {
  const sources: Source[] = [];
  for (const file of new Set(files))
    sources.push({ name: getInputName(file), text: await readInput(file, MAX_MEGABYTES) });
  const conversion = convertManifests(sources, options);
  if (options.json) {
    console.log(JSON.stringify(conversion, undefined, 2));
    return;
  }
  process.stdout.write(conversion.program);
  for (const { object, field, text } of conversion.notes)
    console.error(escapeUnprintable(`note: ${[object, field, text].filter(Boolean).join(": ")}`));
  for (const { command, description } of conversion.config)
    console.error(escapeUnprintable(`config: ${command}  # ${description}`));
}
