import type { DatacenterClient } from "../../clients/ionos/datacenter";
import { isDraft, searchTagged } from "./ownership";

/** Returns the servers and volumes of a create that was killed, for which Pulumi calls no `delete`. */
export async function listOrphans(datacenter: DatacenterClient, tag: string): Promise<{ id: string; name: string }[]> {
  const named = await Promise.all([datacenter.listServers(tag, 1), datacenter.listVolumes(tag)]);
  const [serverIds, volumeIds] = named.map((resources) => resources.map(({ id }) => id));
  const lists = await Promise.all([
    searchTagged(datacenter, "server", tag, undefined, serverIds),
    searchTagged(datacenter, "volume", tag, undefined, volumeIds),
  ]);
  return lists.flat().flatMap((resource) => (isDraft(resource, tag) ? { id: resource.id, name: resource.name } : []));
}
