import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { expect } from "chai";
import { imageIds } from "../../simulator";
import { checkout, linkPackage } from "../../tools/link";
import { getPulumi } from "../../tools/programs/pulumi";
import { buildSetArgs } from "../support/args";
import { closeFixtures, createFixture, type Fixture } from "../support/fixture";

const NAME = "pulumi-ionos-serverset";
const NOTICES = "dist/THIRD-PARTY-NOTICES.txt";
const execFileAsync = promisify(execFile);

describe("the packed tarball, outside the checkout", () => {
  let fixture: Fixture;
  let projectDirectory: string;
  let files: string[];
  const getStorePath = (version: string) => join(projectDirectory, "node_modules/.store", `${NAME}@${version}`);
  const getInstalledPath = (file: string) => join(projectDirectory, "node_modules", NAME, file);

  function linkVersion(version: string) {
    rmSync(join(projectDirectory, "node_modules", NAME), { force: true });
    linkPackage(projectDirectory, NAME, join(getStorePath(version), "node_modules", NAME));
  }

  /** Uses pnpm's layout: a versioned path that resolves only the peer dependency. Needs no registry. */
  async function installTarball(tarball: string) {
    const packageDirectory = join(getStorePath("1"), "node_modules", NAME);
    mkdirSync(packageDirectory, { recursive: true });
    await execFileAsync("tar", ["-xzf", tarball, "--strip-components=1", "-C", packageDirectory]);
    linkPackage(projectDirectory, "@pulumi/pulumi", join(checkout, "node_modules/@pulumi/pulumi"));
    linkVersion("1");
  }

  async function runConsumer(command: string, image: string) {
    const env = {
      ...fixture.sim.env,
      PATH: [dirname(process.execPath), dirname(await getPulumi()), process.env.PATH].join(delimiter),
      HOME: projectDirectory,
      TMPDIR: projectDirectory,
      PULUMI_BACKEND_URL: pathToFileURL(projectDirectory).href,
      PULUMI_CONFIG_PASSPHRASE: "throwaway",
      PULUMI_SKIP_UPDATE_CHECK: "true",
    };
    const args = JSON.stringify(buildSetArgs(fixture.datacenterId, { bootVolume: { image } }));
    fixture.sim.clearRecord();
    return JSON.parse(
      (await execFileAsync(process.execPath, ["consumer.mjs", command, args], { cwd: projectDirectory, env })).stdout,
    );
  }

  before(async () => {
    fixture = await createFixture();
    projectDirectory = mkdtempSync(join(tmpdir(), "serverset-consumer-"));
    const packArguments = ["pack", "--json", "--ignore-scripts", `--pack-destination=${projectDirectory}`];
    const [packed] = JSON.parse((await execFileAsync("npm", packArguments, { cwd: checkout })).stdout);
    files = packed.files.map(({ path }) => path);
    await installTarball(join(projectDirectory, packed.filename));
    cpSync(join(__dirname, "../support/consumer.mjs"), join(projectDirectory, "consumer.mjs"));
  });
  after(async () => {
    await closeFixtures();
    rmSync(projectDirectory, { recursive: true, force: true });
  });

  it("contains only the built package with its types, docs and examples", () => {
    expect(files).to.include.members(["dist/index.d.ts", NOTICES, "docs/reference.md", "LICENSE"]);
    const allowedPaths = /^(dist\/.*\.(js|txt|d\.ts)|(docs|examples)\/.*|README.md|CHANGELOG.md|LICENSE|package.json)$/;
    expect(files.filter((path) => !allowedPaths.test(path))).to.deep.equal([]);
  });

  it("installs no library, and has the license of each bundled one, with only the current axios", () => {
    const manifest = JSON.parse(readFileSync(getInstalledPath("package.json"), "utf8"));
    expect(manifest).not.to.have.property("dependencies");
    const notices = readFileSync(getInstalledPath(NOTICES), "utf8");
    expect(notices).to.match(/^@kubernetes\/client-node \S+ \(Apache-2\.0\)\s+Apache License/m);
    expect(notices.match(/(?<=^axios )\d+/gm)).to.deep.equal(["1"]);
  });

  it("runs a command whose code is loaded on first use", async () => {
    const command = execFileAsync(process.execPath, [getInstalledPath("dist/cli/index.js"), "plan", "missing.json"]);
    expect((await command.catch((error) => error)).stderr).to.include("Cannot read missing.json");
  });

  it("has type declarations that need no bundled library", async () => {
    linkPackage(projectDirectory, "@types", join(checkout, "node_modules/@types"));
    writeFileSync(join(projectDirectory, "types.ts"), `export * from "${NAME}"; export * from "${NAME}/simulator";`);
    const compiler = join(checkout, "node_modules/@typescript/native/bin/tsc");
    const args = [compiler, "--noEmit", "--module", "nodenext", "--types", "node", "types.ts"];
    const { stdout } = await execFileAsync(process.execPath, args, { cwd: projectDirectory }).catch((error) => error);
    // A program that does not install the optional peer dependency needs skipLibCheck, as Pulumi's templates have it.
    expect(stdout.split("\n").filter((line) => line && !line.includes("@pulumi/kubernetes"))).to.deep.equal([]);
  });

  it("creates and updates a set without @pulumi/kubernetes, and destroys it after an upgrade changes its path", async () => {
    const created = await runConsumer("up", "ubuntu:22.04");
    expect(created.outputs.active.value).to.include({ serverId: fixture.getServer(0).id, status: "READY" });
    expect(created.outputs.image.value).to.equal(imageIds.debian12);
    await runConsumer("up", "ubuntu:24.04");
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expect(fixture.runningImages).to.deep.equal(["ubuntu-24.04", "ubuntu-24.04"]);

    renameSync(getStorePath("1"), getStorePath("2"));
    linkVersion("2");
    await runConsumer("destroy", "ubuntu:24.04");
    expect([fixture.sim.servers(), fixture.sim.volumes()]).to.deep.equal([[], []]);
  });
});
