import type { Server } from "@ionos-cloud/sdk-nodejs";
import type { LabelTarget, LabelWrite, Properties } from "../../model/writes";
import { waitUntil } from "../../wait";
import type { Api, CallOptions } from "./api";
import type { ApiError } from "./errors";
import type { SdkCall } from "./sdk";

type LabelAddress = { on: LabelTarget; id: string; key?: string };

function getResourcePath(datacenterId: string, { on, id }: LabelAddress): string {
  return on === "datacenter" ? `/datacenters/${id}` : `/datacenters/${datacenterId}/${on}s/${id}`;
}

/** Addresses one label if `key` is given, and otherwise the resource's label collection. */
export function buildLabelCall(
  datacenterId: string,
  address: LabelAddress,
  method: string,
  properties?: Properties,
): SdkCall {
  const url = `${getResourcePath(datacenterId, address)}/labels${address.key ? `/${encodeURIComponent(address.key)}` : ""}`;
  const content = properties && {
    headers: { "Content-Type": "application/json" },
    data: JSON.stringify({ properties }),
  };
  return { url, options: { method, ...content } };
}

/** Label writes are synchronous and idempotent here: adding an existing key sets it, and a missing one counts as deleted. */
export async function writeLabel(
  api: Api,
  datacenterId: string,
  write: LabelWrite,
  options: CallOptions & { updateSeconds: number },
): Promise<void> {
  const send = async (
    address: LabelAddress,
    method: string,
    toleratedStatuses: number[],
    properties?: Properties,
  ): Promise<ApiError | undefined> =>
    (await api.send(buildLabelCall(datacenterId, address, method, properties), { ...options, toleratedStatuses }))
      .error;
  const tryWrite = async (): Promise<ApiError | undefined> => {
    if (write.kind === "deleteLabel") {
      const error = await send(write, "DELETE", [404, 409, 422]);
      return error?.status === 404 ? undefined : error;
    }
    const { on, id, key, value } = write;
    if (write.kind === "changeLabel") return send(write, "PUT", [409, 422], { value });
    const error = await send({ on, id }, "POST", [409, 422], { key, value });
    return error && (await send(write, "PUT", [404, 409, 422], { value })) && error;
  };
  const isBusy = async (): Promise<boolean> => {
    const call = { url: getResourcePath(datacenterId, write), options: { method: "GET" } };
    return (await api.find<Server>(call, { ...options, beforeSend: undefined }))?.metadata?.state === "BUSY";
  };

  // IONOS may reject a label write on a BUSY resource, so a rejection is final only if the resource was idle.
  let error = await tryWrite();
  const retryIfIdle = async (): Promise<boolean> => {
    if (await isBusy()) return false;
    error = await tryWrite();
    return !error || !(await isBusy());
  };
  if (error) await waitUntil(retryIfIdle, { timeoutMs: options.updateSeconds * 1000, intervalMs: 2000 });
  if (error) throw error;
}
