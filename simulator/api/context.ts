import type { Job } from "../runtime/job";
import type { Cloud } from "../state/cloud";
import { deleteResource } from "../state/deletion";
import type { Datacenter, Nic, Resource, Server, Volume } from "../state/model";
import { defaultUnknowns, type Unknowns } from "../unknowns";
import { ApiError } from "./errors";

export interface ReadContext {
  cloud: Cloud;
  /** True for `byHand`, which bypasses simulated lag and pending-resource visibility. */
  isOutOfBand: boolean;
}

export interface Context extends ReadContext {
  method: string;
  path: string;
  params: Record<string, string | undefined>;
  query: Record<string, string>;
  headers: Record<string, string>;
  body: unknown;
  depth: number;
}

export interface ApiResponse {
  status: number;
  headers?: Record<string, string>;
  body?: unknown;
}

export type Handler = (context: Context) => ApiResponse | Job;

export function createOkResponse(body: unknown): ApiResponse {
  return { status: 200, body };
}

/** The unknowns that restrict a client. Out-of-band calls get the defaults, so that test setup works with any values. */
export function getUnknowns({ cloud, isOutOfBand }: ReadContext): Unknowns {
  return isOutOfBand ? defaultUnknowns : cloud.settings.unknowns;
}

export function isListed({ cloud, isOutOfBand }: ReadContext, resource: Resource): boolean {
  return (
    isOutOfBand || (!resource.isHidden && (!isProvisional(resource) || cloud.settings.unknowns.listedWhilePending))
  );
}

export function hasListLag(cloud: Cloud, { type }: Resource): boolean {
  return cloud.settings.unknowns.listLagSeconds > 0 && ["server", "volume", "lan", "ipblock"].includes(type);
}

/** Omits the resources that `listLagSeconds` hides. A server's attached volumes are part of it, and never lag. */
export function omitUnlisted(
  { cloud, isOutOfBand }: ReadContext,
  resources: Iterable<Resource>,
  parent?: Resource,
): Resource[] {
  if (isOutOfBand || parent?.type === "server") return [...resources];
  return [...resources].filter(
    (resource) => !resource.isUnlisted && !(resource.pending && hasListLag(cloud, resource)),
  );
}

/** Looks up the id in path parameter `param`. Queued writes find a pending resource even if reads return 404. */
export function getResource<R extends Resource>(context: Context, collection: Map<string, R>, param: string): R {
  const resource = collection.get(context.params[param] ?? "");
  if (!resource) throw ApiError.createNotFound();
  const isSynchronous = context.method === "GET" || context.path.includes("/labels");
  const isHidden =
    resource.isHidden || (isProvisional(resource) && context.cloud.settings.unknowns.getWhilePending === "404");
  if (isHidden && isSynchronous && !context.isOutOfBand) throw ApiError.createNotFound();
  return resource;
}

export function getDatacenter(context: Context): Datacenter {
  return getResource(context, context.cloud.datacenters, "datacenter");
}

export function getServer(context: Context): Server {
  return getResource(context, getDatacenter(context).servers, "server");
}

export function getVolume(context: Context): Volume {
  return getResource(context, getDatacenter(context).volumes, "volume");
}

export function getNic(context: Context): Nic {
  return getResource(context, getServer(context).nics, "nic");
}

export function buildCreateJob(context: Context, target: Resource, job: Partial<Job> = {}): Job {
  return { ...buildBaseJob(context, target), creates: [target], ...job };
}

export function buildUpdateJob(context: Context, target: Resource, changes: object, job: Partial<Job> = {}): Job {
  return { ...buildBaseJob(context, target), apply: () => Object.assign(target.properties, changes), ...job };
}

export function buildDeleteJob(context: Context, target: Resource, job: Partial<Job> = {}): Job {
  const { cloud } = context;
  const seconds = cloud.settings.durations.delete;
  return {
    ...buildBaseJob(context, target),
    seconds,
    response: { status: 202 },
    apply: () => deleteResource(cloud, target),
    ...job,
  };
}

function buildBaseJob({ cloud, params }: Context, target: Resource): Job {
  return {
    target,
    datacenter: cloud.datacenters.get(params.datacenter ?? ""),
    seconds: cloud.settings.durations.other,
  };
}

function isProvisional(resource: Resource): boolean {
  return resource.pending && resource.state === undefined;
}
