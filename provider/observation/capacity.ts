import type { DatacenterClient } from "../clients/ionos/datacenter";
import type { Capacity } from "../planning/preflight/capacity";

export type CapacitySource = Pick<DatacenterClient, "getProperties" | "getContract" | "listTemplates">;

/** It serves only to refuse early, so a read that fails is left out. */
export async function readCapacity(source: CapacitySource, needsTemplates: boolean): Promise<Capacity> {
  const ignoreError = (): undefined => undefined;
  const [datacenter, contract, templates] = await Promise.all([
    source.getProperties().catch(ignoreError),
    source.getContract().catch(ignoreError),
    needsTemplates ? source.listTemplates().catch(ignoreError) : undefined,
  ]);
  return { cpus: datacenter?.cpuArchitecture ?? undefined, limits: contract?.limits, templates };
}
