import { errorIf } from "../../../spec/machine-rules";
import type { ValidationError } from "../../../spec/validate";
import type { DatacenterClient } from "../../clients/ionos/datacenter";
import type { CloudServer } from "../../model/cloud";

export function validateDatacenterId(
  id: string,
  location: string | undefined,
  path = "datacenterId",
): ValidationError[] {
  return errorIf(
    !location,
    path,
    `IONOS has no datacenter ${id} for these credentials. Check the id and the contract.`,
  );
}

export function validateServerId(id: string | undefined, server: CloudServer | undefined): ValidationError[] {
  return errorIf(id && !server, "serverId", `the datacenter has no server ${id}. Check both ids.`);
}

/** Returns the public IPv4 addresses that are not reserved, which a stop of these servers releases. */
export async function listReleasedIps(
  datacenter: DatacenterClient,
  servers: readonly CloudServer[],
): Promise<string[]> {
  if (servers.length === 0) return [];
  const [lans, blocks] = await Promise.all([datacenter.listLans(), datacenter.listIpBlocks()]);
  return servers
    .flatMap(({ nics }) => nics)
    .flatMap((nic) => (lans.some((lan) => lan.id === nic.lan && lan.public) ? nic.ips : []))
    .filter((ip) => !blocks.some(({ ips }) => ips.includes(ip)));
}
