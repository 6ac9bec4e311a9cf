import { mkdir, readdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import which from "which";
import { ensureCached, runProgram, runWithLock } from "./cache";
import { buildGoProgram } from "./go";

const ACTIONLINT_COMMAND = "github.com/rhysd/actionlint/cmd/actionlint";

type Installer = (directory: string) => Promise<void>;

export function getEtcd(): Promise<string> {
  return getProgram("etcd", "etcd");
}

export function getKubeApiserver(): Promise<string> {
  return getProgram("kube-apiserver", "kubernetes-server");
}

export function getPrometheus(): Promise<string> {
  return getProgram("prometheus", "prometheus", (directory) => unpackDebianPackage(directory, "prometheus"));
}

export function getActionlint(): Promise<string> {
  return getProgram("actionlint", "actionlint", (directory) =>
    buildGoProgram(directory, { name: "actionlint", path: ACTIONLINT_COMMAND, version: "v1.7.12" }),
  );
}

/** The path of a program: from PATH, else from conda-forge, else from `withoutConda`. */
async function getProgram(name: string, condaPackage: string, withoutConda?: Installer): Promise<string> {
  const onPath = await which(name, { nothrow: true });
  if (onPath) return onPath;
  const directory = await ensureCached({
    key: name,
    advice: `Put ${name} on PATH, or install micromamba, mamba or conda so that it can come from conda-forge.`,
    async install(target: string): Promise<void> {
      const conda = ["micromamba", "mamba", "conda"].find((client) => which.sync(client, { nothrow: true }));
      const args = ["create", "--yes", "--prefix", target, "--override-channels", "-c", "conda-forge", condaPackage];
      if (conda) await runWithLock("conda", () => runProgram(conda, args));
      else if (withoutConda) await withoutConda(target);
      else throw new Error("None of them is on PATH.");
    },
  });
  return join(directory, "bin", name);
}

/** Unpacking needs no root and starts no service, unlike installing. */
async function unpackDebianPackage(directory: string, name: string): Promise<void> {
  await mkdir(directory);
  await runProgram("apt-get", ["download", name], directory);
  await runProgram("dpkg-deb", ["--extract", ...(await readdir(directory)), "."], directory);
  await symlink(join("usr", "bin"), join(directory, "bin"));
}
