import type { DatacenterClient } from "../clients/ionos/datacenter";
import { type CloudServer, isCube } from "../model/cloud";
import { waitUntil } from "../wait";

const POWER_STATE_WAIT = { timeoutMs: 10_000, intervalMs: 500 };

/** `vmState` may read NOSTATE for a while after a request, and a running guest must not be taken for a stopped one. */
export function isPowerStatePending(server: CloudServer): boolean {
  // A new Cube would boot as soon as its volume becomes the boot device.
  return server.vmState === "NOSTATE" && (server.bootVolumeId !== undefined || isCube(server)) && !server.busy;
}

/** Reads a server by id, until its power state is known. */
export async function readServer(datacenter: DatacenterClient, id: string): Promise<CloudServer | undefined> {
  let server: CloudServer | undefined;
  await waitUntil(async () => {
    server = await datacenter.getServer(id);
    return !server || !isPowerStatePending(server);
  }, POWER_STATE_WAIT);
  return server;
}
