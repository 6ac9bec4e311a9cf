// What Pulumi's dynamic provider host loads, through the stub that each resource keeps in the state.
import "../spec/node-version";
import type { dynamic } from "@pulumi/pulumi";
import type { ProviderName } from "../spec/children";
import { watchEngine } from "./clients/engine-monitor";
import type { ConfigReader } from "./clients/ionos/credentials";
import { createLiveRuntime } from "./live-runtime";
import { SecretMasker } from "./report/secrets";
import { createProviders } from "./resources";

let config: ConfigReader = () => undefined;

const masker = new SecretMasker();
const runtime = createLiveRuntime(
  (key) => config(key),
  (line) => console.log(masker.maskText(line)),
);
const providers = createProviders(runtime, masker);

export function load(name: ProviderName): dynamic.ResourceProvider {
  watchEngine();
  // Not async in effect: the host lets other calls overtake a `configure` that waits.
  const configure = async (request: dynamic.ConfigureRequest): Promise<void> => {
    config = (key) => request.config.get(key);
  };
  return Object.assign(providers[name], { configure });
}
