import type { Api, CallOptions } from "../../provider/clients/ionos/api";
import type { Connection } from "../../provider/clients/ionos/credentials";
import { ApiError } from "../../provider/clients/ionos/errors";
import { sdk } from "../../provider/clients/ionos/sdk";
import { Failure } from "../../provider/errors";
import { createFinding, createOkFinding, type Finding } from "./finding";

/** The payload of an IONOS token, which `ionosctl token parse` also reads. */
export interface TokenClaims {
  exp?: number;
  identity?: { role?: string; privileges?: string[] };
}

export const READ_OPTIONS: CallOptions = { step: "doctor", apiSeconds: 15, maxRetries: 2 };

const EXPIRY_WARNING_DAYS = 7;

/** Empty for a password, and for a token that is not a JWT. */
export function readTokenClaims({ headers }: Connection): TokenClaims {
  try {
    return JSON.parse(Buffer.from(headers.Authorization?.split(".")[1] ?? "", "base64url").toString()) ?? {};
  } catch {
    return {};
  }
}

function getExpiry(connection: Connection): Date | undefined {
  const expiry = new Date(Number(readTokenClaims(connection).exp) * 1000);
  return Number.isNaN(expiry.getTime()) ? undefined : expiry;
}

function checkExpiry(connection: Connection, nowMs: number): Finding[] {
  if (!connection.headers.Authorization?.startsWith("Bearer")) return [];
  const expiry = getExpiry(connection);
  if (!expiry) {
    const fix = "Look it up in the Data Center Designer's Token Manager.";
    return [createFinding("credentials", "unverified", "The token does not state its expiry.", fix)];
  }
  const message = `The token expires at ${expiry.toISOString()}.`;
  return expiry.getTime() - nowMs < EXPIRY_WARNING_DAYS * 86_400_000
    ? [createFinding("credentials", "warning", `${message} A run fails at that time.`, connection.renewalHint)]
    : [createOkFinding("credentials", message)];
}

function explainRejection(error: ApiError, connection: Connection, nowMs: number): Finding {
  const { baseUrl, renewalHint } = connection;
  if (error.status === 401) {
    const expiry = getExpiry(connection);
    const cause = expiry && expiry.getTime() <= nowMs ? `: the token expired at ${expiry.toISOString()}` : "";
    return createFinding("credentials", "error", `${baseUrl} rejects the credentials${cause}.`, renewalHint);
  }
  const fix =
    error.status === 403
      ? "If the user has several contracts, set ionoscloud:contractNumber (or IONOS_CONTRACT_NUMBER) to the stack's."
      : "Check ionoscloud:endpoint (or IONOS_API_URL), HTTPS_PROXY and the network, and then IONOS's status page.";
  return createFinding("credentials", "error", error.message.replace(`${READ_OPTIONS.step}: `, ""), fix);
}

export async function checkCredentials(api: Api): Promise<Finding[]> {
  try {
    await api.get(sdk.datacenters.datacentersGet(), READ_OPTIONS, { limit: 1 });
  } catch (error) {
    if (error instanceof ApiError) return [explainRejection(error, api.getConnection(), api.getTimeMs())];
    if (!(error instanceof Failure)) throw error;
    const fix = "Correct that in the stack's config, the environment or the IONOS profile file.";
    return [createFinding("credentials", "error", error.message, fix)];
  }
  const connection = api.getConnection();
  const insecureFix = "Unset ionoscloud:insecure and IONOS_ALLOW_INSECURE.";
  return [
    createOkFinding("credentials", `${connection.baseUrl} accepts the credentials.`),
    ...checkExpiry(connection, api.getTimeMs()),
    ...(connection.insecure
      ? [createFinding("credentials", "warning", "IONOS's TLS certificate is not verified.", insecureFix)]
      : []),
  ];
}
