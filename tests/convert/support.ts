import { join } from "node:path";
import ts from "typescript";
import { stringify } from "yaml";
import type { ConvertOptions } from "../../cli/convert/context";
import { type Conversion, convertManifests } from "../../cli/convert/convert";
import { imageIds } from "../../simulator";
import { checkout } from "../../tools/link";
import type { Program } from "../support/stack";

export const DATACENTER_ID = "11111111-1111-4111-8111-111111111111";
export const PASSWORD = "hunter2hunter2";
export const BOOT = "spec.forProvider.bootVolumeTemplate.spec";
export const SERVER = "spec.forProvider.template.spec";
export const NIC = `${SERVER}.nics[0]`;

export function toBase64(text: string): string {
  return Buffer.from(text).toString("base64");
}

/** A copy with the values at these paths, such as "spec.nics[0].name". Undefined removes one. */
export function applyEdits(original: any, edits: Record<string, unknown>): any {
  const copy = structuredClone(original);
  for (const [path, value] of Object.entries(edits)) {
    const keys = path.match(/[^.[\]]+/g);
    const last = keys.pop();
    const parent = keys.reduce((inner, key, i) => {
      inner[key] ??= /^\d+$/.test(keys[i + 1] ?? last) ? [] : {};
      return inner[key];
    }, copy);
    if (value === undefined) delete parent[last];
    else parent[last] = structuredClone(value);
  }
  return copy;
}

export function buildObject(kind: string, name: string, edits: Record<string, unknown> = {}): any {
  return applyEdits({ apiVersion: "compute.ionoscloud.crossplane.io/v1alpha1", kind, metadata: { name } }, edits);
}

/** The minimal manifest that Crossplane accepts for a pair with one NIC. */
export function buildSetManifest(edits: Record<string, unknown> = {}, kind = "ServerSet"): any {
  return buildObject(kind, "pair", {
    "spec.forProvider.replicas": 2,
    "spec.forProvider.datacenterConfig.datacenterId": DATACENTER_ID,
    "spec.forProvider.template.metadata.name": "db",
    [SERVER]: { cores: 2, ram: 4096, nics: [{ name: "data", lanReference: "back", dhcp: true }] },
    [BOOT]: { image: imageIds.ubuntu2204, size: 20, type: "HDD", imagePassword: PASSWORD },
    ...edits,
  });
}

export const BACK_LAN = buildObject("Lan", "back", { "spec.forProvider": { name: "private", public: false } });

export function convertInput(input: string | any[], options: ConvertOptions = {}): Conversion {
  const text =
    typeof input === "string" ? input : input.map((item) => stringify(item, { version: "1.1" })).join("---\n");
  return convertManifests([{ name: "sets.yaml", text }], options);
}

function loadModule(source: string, requireModule: (name: string) => unknown): any {
  const { outputText } = ts.transpileModule(source, { compilerOptions: { module: ts.ModuleKind.CommonJS } });
  const exports = {};
  new Function("require", "exports", outputText)(requireModule, exports);
  return exports;
}

/** A printed program, for the engine. */
export function loadProgram(source: string): Program {
  return () => loadModule(source, require);
}

/** The arguments of each set in a printed program. Config reads as `<key>`, unless `values` has it. */
export function extractSetArgs(source: string, values: Record<string, string> = {}): any[] {
  const sets: any[] = [];
  const output = (value: unknown) => ({ value, apply: (map: any) => output(map(value)) });
  class Config {
    require = (key: string) => values[key] ?? `<${key}>`;
    requireSecret = (key: string) => output(this.require(key));
  }
  class ServerSet {
    lanIds: unknown;
    constructor(_name: string, args: any) {
      sets.push(args);
      this.lanIds = output(Object.fromEntries((args.lans ?? []).map(({ name }, i) => [name, i + 1])));
    }
  }
  loadModule(source, () => ({ Config, ServerSet }));
  return sets;
}

/** The compiler's diagnostics for these programs, under the package's own strict options. */
export function getTypeErrors(sources: Iterable<string>): string {
  const files = new Map([...new Set(sources)].map((source, i) => [join(checkout, `converted-${i}.ts`), source]));
  const { config } = ts.readConfigFile(join(checkout, "tsconfig.json"), ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, checkout);
  const host = { ...ts.createCompilerHost(options) };
  const { getSourceFile } = host;
  host.getSourceFile = (path, version) =>
    files.has(path) ? ts.createSourceFile(path, files.get(path), version) : getSourceFile(path, version);
  const program = ts.createProgram([...files.keys()], { ...options, noUnusedLocals: true }, host);
  const getDiagnostics = (file: ts.SourceFile) => [
    ...program.getSyntacticDiagnostics(file),
    ...program.getSemanticDiagnostics(file),
  ];
  const errors = [...files.keys()].flatMap((path) => getDiagnostics(program.getSourceFile(path)));
  return ts.formatDiagnostics(errors, host);
}
