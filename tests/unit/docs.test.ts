import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "chai";
import ts from "typescript";
import { checkout } from "../../tools/link";

const pages = ["README.md", ...readdirSync(join(checkout, "docs")).map((name) => `docs/${name}`)]
  .filter((name) => name.endsWith(".md"))
  .map((name) => ({ name, text: readFileSync(join(checkout, name), "utf8") }));

/** What a block may use without declaring it. Its own declarations shadow these. */
const AMBIENT = `
import * as kubernetesModule from "@pulumi/kubernetes";
import * as pulumiModule from "@pulumi/pulumi";
import * as serverset from "pulumi-ionos-serverset";
declare global {
  export import pulumi = pulumiModule;
  export import k8s = kubernetesModule;
  export import ServerSet = serverset.ServerSet;
  const datacenterId: string;
  const sshKey: string;
  const base: serverset.ServerSetArgs;
}`;

/** Each block as a module of its own, at the lines that it has in its page. */
function extractCodeBlocks(): [path: string, source: string][] {
  return pages.flatMap(({ name, text }) =>
    [...text.matchAll(/^ *```(?:ts|typescript)\n(.*?)^ *```$/gms)].map((block): [string, string] => {
      const line = text.slice(0, block.index).split("\n").length;
      return [join(checkout, `${name}.${line}.ts`), `${"\n".repeat(line)}${block[1]}export {};`];
    }),
  );
}

function listAnchors(text: string): string[] {
  const headings = [...text.replace(/^```.*?^```$/gms, "").matchAll(/^#+ (.*)$/gm)];
  return headings.map(([, title]) =>
    title
      .toLowerCase()
      .replaceAll(" ", "-")
      .replace(/[^\w-]/g, ""),
  );
}

describe("the README and the docs", () => {
  it("hold only TypeScript that compiles", () => {
    const files = new Map([...extractCodeBlocks(), [join(checkout, "docs/ambient.ts"), AMBIENT]]);
    const { config } = ts.readConfigFile(join(checkout, "tsconfig.json"), ts.sys.readFile);
    const { options } = ts.parseJsonConfigFileContent(config, ts.sys, checkout);
    const host = ts.createCompilerHost(options);
    host.readFile = (path) => files.get(path) ?? ts.sys.readFile(path);
    const program = ts.createProgram([...files.keys()], options, host);

    const errors = [...files.keys()]
      .map((path) => program.getSourceFile(path))
      .flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]);
    expect(files.size).to.be.above(3);
    expect(errors.length, ts.formatDiagnostics(errors, host)).to.equal(0);
  });

  it("link only to files and headings that exist", () => {
    const broken = pages.flatMap(({ name, text }) =>
      [...text.matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)/g)].flatMap(([link, path, anchor]) => {
        const file = join(checkout, path ? join(dirname(name), path) : name);
        const exists = existsSync(file) && (!anchor || listAnchors(readFileSync(file, "utf8")).includes(anchor));
        return exists ? [] : [`${name}: ${link.slice(1)}`];
      }),
    );
    expect(broken).to.deep.equal([]);
  });
});
