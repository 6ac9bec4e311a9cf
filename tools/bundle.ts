// Bundles the package with the parts of the libraries that it uses, so that a consumer installs none of them.
import { join, relative, resolve, sep } from "node:path";
import { build, type Plugin } from "rolldown";
import { and, id, importerId, include } from "rolldown/filter";
import { name as packageName, peerDependencies } from "../package.json";
import { formatLicenseNotices } from "./license-notices";
import { checkout } from "./link";

/** Tests preload the engine monitor into the provider process, and need the provider's instance of it. */
const ENTRIES = ["index", "provider/index", "simulator/index", "cli/index", "provider/clients/engine-monitor"];
const EXTERNAL_PACKAGES = [packageName, ...Object.keys(peerDependencies)];

/** Gives each source file that is loaded with `require()` its own chunk, so that it is parsed only on first use. */
const splitAtRequire: Plugin = {
  name: "split-at-require",
  resolveId: {
    filter: [include(and(id(/^\./), importerId(/\.ts$/)))],
    handler(source, importer = "", { kind }) {
      if (kind !== "require-call") return null;
      const chunkName = relative(checkout, resolve(importer, "..", source)).replaceAll(sep, "-");
      this.emitFile({ type: "chunk", id: source, importer, fileName: `lazy/${chunkName}.js` });
      // package.json maps this specifier to the chunk, from any directory.
      return { id: `#lazy/${chunkName}`, external: true };
    },
  },
};

/** Returns the content of each file of dist/, by its path there, without the type declarations. */
export async function bundlePackage(): Promise<Map<string, string>> {
  const { output } = await build({
    cwd: checkout,
    input: Object.fromEntries(ENTRIES.map((entry) => [entry, join(checkout, `${entry}.ts`)])),
    platform: "node",
    external: new RegExp(`^(${EXTERNAL_PACKAGES.join("|")})(/|$)`),
    // The IONOS SDK requires an old axios, and never gets to call it. With this alias the bundle has one, current copy.
    resolve: { alias: { axios: require.resolve("axios") } },
    plugins: [splitAtRequire],
    checks: { ineffectiveDynamicImport: false, pluginTimings: false },
    write: false,
    output: { format: "cjs", strict: true, comments: false, chunkFileNames: "chunks/[name].js" },
  });
  const chunks = output.filter((file) => file.type === "chunk");
  return new Map([
    ...chunks.map(({ fileName, code }) => [fileName, code] as const),
    ["THIRD-PARTY-NOTICES.txt", formatLicenseNotices(chunks.flatMap(({ moduleIds }) => moduleIds))],
  ]);
}
