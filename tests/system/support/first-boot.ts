import { parse } from "yaml";

interface CloudConfig {
  packages: string[];
  write_files: { path: string; content: string; owner?: string; permissions?: string }[];
  runcmd: string[];
}

/**
 * The `packages`, `write_files` and `runcmd` of an example's user data, as a script. The packages must be installed
 * already. What the set adds to mount volumes needs block devices, and is tested in ../vm.
 */
export function buildFirstBootScript(userDataText: string): string {
  const [text = ""] = userDataText.split(/^--.*$/m).filter((part) => /^packages:/m.test(part));
  const config: CloudConfig = parse(text.slice(text.indexOf("#cloud-config")));
  return [
    `dpkg-query --status ${config.packages.join(" ")} >/dev/null`,
    ...config.write_files.flatMap(({ path, content, owner = "root:root", permissions = "0644" }) => [
      `base64 -d <<<${Buffer.from(content).toString("base64")} | install -D -m ${permissions} /dev/stdin ${path}`,
      `chown ${owner} ${path}`,
    ]),
    ...config.runcmd,
  ].join("\n");
}
