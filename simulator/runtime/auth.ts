import { ApiError } from "../api/errors";

export interface AuthOptions {
  /** Default: `simulator-token`. */
  token?: string;
  /** With `password`, allows basic authentication. */
  username?: string;
  password?: string;
  /** If set, every call must send it as `X-Contract-Number`. */
  contractNumber?: number;
}

export class Auth {
  /** The value of `env.IONOS_TOKEN`. */
  token: string;
  readonly tokens = new Set<string>();
  /** Passwords by user name. */
  readonly users = new Map<string, string>();
  readonly contractNumber?: number;
  private rotationCount = 0;

  constructor(options: AuthOptions) {
    this.token = options.token ?? "simulator-token";
    this.tokens.add(this.token);
    this.contractNumber = options.contractNumber;
    if (options.username !== undefined) this.users.set(options.username, options.password ?? "");
  }

  /** Invalidates every token and password. */
  expire(): void {
    this.tokens.clear();
    this.users.clear();
  }

  /** Replaces the current token and returns the new one. */
  rotate(token: string = `simulator-token-${++this.rotationCount}`): string {
    this.tokens.delete(this.token);
    this.tokens.add(token);
    this.token = token;
    return token;
  }

  checkHeaders(headers: Record<string, string>): void {
    if (!this.acceptsAuthorization(headers.authorization ?? "")) throw ApiError.fromStatus(401, "315", "Unauthorized");
    const contract = headers["x-contract-number"];
    if (contract !== undefined && !/^\d+$/.test(contract)) {
      throw ApiError.fromStatus(400, "100", "X-Contract-Number must be an integer");
    }
    if (this.contractNumber !== undefined && Number(contract) !== this.contractNumber) {
      throw ApiError.fromStatus(403, "316", "X-Contract-Number must name one of the user's contracts");
    }
  }

  /** @internal */
  acceptsAuthorization(authorization: string): boolean {
    const [scheme, credential = ""] = authorization.split(" ");
    if (scheme === "Bearer") return this.tokens.has(credential);
    const pair = Buffer.from(credential, "base64").toString();
    return scheme === "Basic" && [...this.users].some(([user, password]) => pair === `${user}:${password}`);
  }
}
