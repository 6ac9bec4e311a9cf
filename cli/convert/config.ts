// The stack config that a program needs: its secrets, and values that the manifests lack.
import { allocateName, Code, quoteString, toCamelCase } from "./source-code";

export interface ConfigEntry {
  key: string;
  secret: boolean;
  description: string;
  /** The command that sets it. */
  command: string;
}

export interface ConfigRequest {
  key: string;
  /** The key's prefix in a program with several sets. */
  owner: string;
  /** Requests with the same description share one entry. */
  description: string;
  secret?: boolean;
  /** A command that prints the value. */
  source?: string;
  placeholder: unknown;
}

export class StackConfig {
  private readonly byDescription = new Map<string, ConfigEntry>();
  private readonly keys = new Set<string>();

  constructor(private readonly hasSeveralSets: boolean) {}

  get entries(): ConfigEntry[] {
    return [...this.byDescription.values()];
  }

  require(request: ConfigRequest): Code {
    const { key, secret } = this.byDescription.get(request.description) ?? this.addEntry(request);
    return new Code(`config.${secret ? "requireSecret" : "require"}(${quoteString(key)})`, request.placeholder);
  }

  private addEntry({ key: plainKey, owner, description, secret = false, source }: ConfigRequest): ConfigEntry {
    const key = allocateName(toCamelCase(this.hasSeveralSets ? `${owner} ${plainKey}` : plainKey), this.keys);
    const command = `${source ? `${source} | ` : ""}pulumi config set ${secret ? "--secret " : ""}${key}`;
    const entry = { key, secret, description, command };
    this.byDescription.set(description, entry);
    return entry;
  }
}
