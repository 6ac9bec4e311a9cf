import { Failure } from "../../errors";
import { readProfile } from "./profile";

export interface Connection {
  baseUrl: string;
  headers: Record<string, string>;
  insecure: boolean;
  /** Appended to the error message for a 401. */
  renewalHint: string;
}

export type ConfigReader = (key: string) => string | undefined;

const API_PATH = "/cloudapi/v6";
const VARIABLES = {
  token: "IONOS_TOKEN",
  username: "IONOS_USERNAME",
  password: "IONOS_PASSWORD",
  contractNumber: "IONOS_CONTRACT_NUMBER",
  endpoint: "IONOS_API_URL",
  insecure: "IONOS_ALLOW_INSECURE",
};

type Setting = keyof typeof VARIABLES;

/** Omits the value, which may be a credential. */
function createSettingError(key: Setting, expected: string): Failure {
  return new Failure(`ionoscloud:${key} (or ${VARIABLES[key]}) must be ${expected}.`);
}

function parseBaseUrl(endpoint: string): string {
  const url = (endpoint.includes("://") ? endpoint : `https://${endpoint}`).replace(/\/+$/, "");
  if (!/^https?:\/\/[^\s@?#]+$/i.test(url) || !URL.canParse(url)) {
    throw createSettingError("endpoint", "a URL such as https://api.ionos.com, without user, password or query");
  }
  return url.endsWith(API_PATH) ? url : url + API_PATH;
}

function buildAuthorization(getSetting: (key: Setting) => string | undefined): string | undefined {
  const [token, username, password] = [
    getSetting("token")?.trim(),
    getSetting("username")?.trim(),
    getSetting("password"),
  ];
  if (token && /[^!-~]|["']/.test(token)) {
    throw createSettingError("token", 'only the token, on one line, without quotes or "Bearer"');
  }
  if (token) return `Bearer ${token}`;
  return username && password ? `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}` : undefined;
}

/** Precedence as in IONOS's own provider: stack config, environment, profile; and a token before a password. */
export function resolveConnection(config: ConfigReader, env: NodeJS.ProcessEnv): Connection {
  const getExplicit = (key: Setting): string | undefined => config(`ionoscloud:${key}`) || env[VARIABLES[key]];
  const explicitAuthorization = buildAuthorization(getExplicit);
  // Other credentials are never sent to the profile's endpoint.
  const profile = explicitAuthorization ? undefined : readProfile(env);
  const Authorization = explicitAuthorization ?? buildAuthorization((key) => profile?.[key]);
  if (!Authorization) {
    throw new Failure(
      "No IONOS credentials. Export IONOS_TOKEN, or run `pulumi config set --secret ionoscloud:token`.",
    );
  }
  const getSetting = (key: Setting): string => (getExplicit(key) || profile?.[key] || "").trim();
  const contract = getSetting("contractNumber");
  if (!/^\d*$/.test(contract)) throw createSettingError("contractNumber", "digits only");
  if (!/^(|[01tf]|true|false)$/i.test(getSetting("insecure"))) throw createSettingError("insecure", "true or false");
  const isFromConfig = config("ionoscloud:token") || (!env.IONOS_TOKEN && config("ionoscloud:password"));
  const renewalHint = isFromConfig
    ? "Renew the `ionoscloud:` credentials in the stack's config. `destroy` and `refresh` use the config of the " +
      "last `up`, so give them `--run-program`, or run `pulumi up` first."
    : "Renew IONOS_TOKEN (or IONOS_USERNAME and IONOS_PASSWORD) and run the command again.";
  return {
    baseUrl: parseBaseUrl(getSetting("endpoint") || "api.ionos.com"),
    headers: { Authorization, ...(contract ? { "X-Contract-Number": contract } : {}) },
    insecure: /^[1t]/i.test(getSetting("insecure")),
    renewalHint: profile ? `Renew the current profile's credentials in ${profile.path}.` : renewalHint,
  };
}
