import type { dynamic } from "@pulumi/pulumi";
import type { ProviderName } from "../../spec/children";
import { SecretMasker } from "../report/secrets";
import type { Runtime } from "../runtime";
import { ChildProvider } from "./child";
import { PlanProvider } from "./plan";
import { RolloutProvider } from "./rollout";
import { Sessions } from "./sessions";
import { createStandaloneProviders } from "./standalone";

const METHODS = ["check", "diff", "create", "read", "update", "delete"] as const;

/** Masks secret arguments in whatever a provider's methods throw or refuse. */
function maskErrors(provider: dynamic.ResourceProvider, masker: SecretMasker): dynamic.ResourceProvider {
  const mask = (text: string): string => masker.maskText(text);
  const wrap =
    (method: (...args: never[]) => Promise<unknown>) =>
    async (...args: never[]): Promise<unknown> => {
      try {
        const result = (await method.apply(provider, args)) as dynamic.CheckResult | undefined;
        return result?.failures
          ? { failures: result.failures.map(({ property, reason }) => ({ property, reason: mask(reason) })) }
          : result;
      } catch (caught) {
        const error = caught as Error & { reasons?: string[] };
        throw Object.assign(
          error,
          { message: mask(error.message), stack: mask(error.stack ?? "") },
          error.reasons && { reasons: error.reasons.map(mask) },
        );
      }
    };
  return Object.fromEntries(
    METHODS.flatMap((name) => (provider[name] ? [[name, wrap(provider[name])]] : [])),
  ) as unknown as dynamic.ResourceProvider;
}

export function createProviders(
  given: Runtime,
  masker = new SecretMasker(),
): Record<ProviderName, dynamic.ResourceProvider> {
  const runtime = { ...given, log: (line: string): void => given.log(masker.maskText(line)) };
  const sessions = new Sessions();
  const providers = {
    Plan: new PlanProvider(runtime, sessions, masker),
    Member: new ChildProvider(runtime, sessions, masker),
    Rollout: new RolloutProvider(runtime, sessions, masker),
    ...createStandaloneProviders(runtime, masker),
  };
  return Object.fromEntries(
    Object.entries(providers).map(([name, provider]) => [name, maskErrors(provider, masker)]),
  ) as ReturnType<typeof createProviders>;
}
