// The configuration file that ionosctl and IONOS's own providers share.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { Failure } from "../../errors";

type Named<T> = ({ name?: string } & T)[];

interface ConfigFile {
  currentProfile?: string;
  profiles?: Named<{ environment?: string; credentials?: Record<string, string> }>;
  environments?: Named<{ products?: Named<{ endpoints?: Named<{ location?: string; skipTlsVerify?: string }> }> }>;
}

function findByName<T>(items: Named<T> | undefined, name: string | undefined): T | undefined {
  return name ? items?.find((item) => item.name?.toLowerCase() === name.toLowerCase()) : undefined;
}

/** The current profile's settings, by their `ionoscloud:` config keys, and the file's `path`. */
export function readProfile(env: NodeJS.ProcessEnv): Record<string, string | undefined> | undefined {
  const home = env.HOME ?? env.USERPROFILE;
  const defaultPaths = home ? ["config.yaml", "config"].map((name) => join(home, ".ionos", name)) : [];
  const path = env.IONOS_CONFIG_FILE || defaultPaths.find((candidate) => existsSync(candidate));
  if (!path) return undefined;
  try {
    const file: ConfigFile = parse(readFileSync(path, "utf8"), { schema: "failsafe", logLevel: "error" }) ?? {};
    const name = env.IONOS_CURRENT_PROFILE || file.currentProfile;
    const profile = findByName(file.profiles, name);
    if (!profile)
      throw new Failure(`${path} has no profile "${name ?? ""}". Set currentProfile or IONOS_CURRENT_PROFILE.`);
    const { products } = findByName(file.environments, profile.environment) ?? {};
    const endpoint = findByName(products, "cloud")?.endpoints?.find(({ location }) => !location);
    return { ...profile.credentials, endpoint: endpoint?.name, insecure: endpoint?.skipTlsVerify, path };
  } catch (error) {
    if (error instanceof Failure) throw error;
    // Only the code: the parser's message quotes the file.
    const { code = "unexpected structure" } = error as NodeJS.ErrnoException;
    throw new Failure(`Cannot read the IONOS configuration file ${path} (${code}). Correct it, or export IONOS_TOKEN.`);
  }
}
