import { symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import which from "which";
import { ensureCached, runProgram } from "./cache";
import { buildGoProgram, downloadOrBuild } from "./go";

const PULUMI_VERSION = "v3.281.0";
const PULUMI_COMMAND = "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi";
const PLUGIN_VERSION = "4.25.0";
const PLUGIN_PACKAGE = "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider";
const PLUGIN_REVISION = "v4.0.0-20260115033456-f47bc2d6f199";
const PLUGIN_NAME = "pulumi-resource-kubernetes";

// Pulumi's releases have a launcher of this kind beside the CLI; a build from the Go module has none.
const DYNAMIC_PROVIDER_LAUNCHER = `#!/usr/bin/env node
require(require.resolve("@pulumi/pulumi/cmd/dynamic-provider", { paths: [process.cwd()] }));
`;

// The plugin's own command embeds generated schemas, which the Go module lacks and resources do not need.
const PLUGIN_MAIN = `package main

import "${PLUGIN_PACKAGE}"

func main() { provider.Serve("kubernetes", "${PLUGIN_VERSION}", []byte("{}"), []byte("{}")) }
`;

/** The path of the Pulumi CLI: from PATH, else downloaded or built with Go. */
export async function getPulumi(): Promise<string> {
  const onPath = await which("pulumi", { nothrow: true });
  if (onPath) return onPath;
  const directory = await ensureCached({
    key: `pulumi-${PULUMI_VERSION}`,
    advice: "Install the Pulumi CLI and put it on PATH.",
    install: (target) => downloadOrBuild(target, installPulumi, buildPulumi),
  });
  return join(directory, "bin", "pulumi");
}

/** The path of the Kubernetes resource plugin: from PATH, else downloaded or built with Go. */
export async function getKubernetesPlugin(): Promise<string> {
  const onPath = await which(PLUGIN_NAME, { nothrow: true });
  if (onPath) return onPath;
  const directory = await ensureCached({
    key: `pulumi-kubernetes-v${PLUGIN_VERSION}`,
    advice: `Install Go, or put ${PLUGIN_NAME} on PATH.`,
    install: (target) => downloadOrBuild(target, installPlugin, buildPlugin),
  });
  return join(directory, "bin", PLUGIN_NAME);
}

async function buildPulumi(directory: string): Promise<void> {
  console.error("Building the Pulumi CLI with Go takes a few minutes. A pulumi on PATH is used instead, if present.");
  await buildGoProgram(directory, {
    name: "pulumi",
    path: PULUMI_COMMAND,
    version: PULUMI_VERSION,
    flags: [
      "-gcflags=all=-dwarf=false",
      `-ldflags=-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=${PULUMI_VERSION}`,
    ],
  });
  await writeFile(join(directory, "bin", "pulumi-resource-pulumi-nodejs"), DYNAMIC_PROVIDER_LAUNCHER, { mode: 0o755 });
}

async function installPulumi(directory: string): Promise<void> {
  const { PulumiCommand } = await import("@pulumi/pulumi/automation/index.js");
  await PulumiCommand.install({ root: directory });
}

async function buildPlugin(directory: string): Promise<void> {
  await buildGoProgram(directory, {
    name: PLUGIN_NAME,
    path: PLUGIN_PACKAGE,
    version: PLUGIN_REVISION,
    main: PLUGIN_MAIN,
    // Tests ask little of the plugin, and optimizing it would take much of the build time.
    flags: ["-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w"],
  });
}

async function installPlugin(directory: string): Promise<void> {
  const args = ["plugin", "install", "resource", "kubernetes", PLUGIN_VERSION];
  await runProgram(await getPulumi(), args, undefined, { PULUMI_HOME: directory });
  await symlink(join("plugins", `resource-kubernetes-v${PLUGIN_VERSION}`), join(directory, "bin"));
}
