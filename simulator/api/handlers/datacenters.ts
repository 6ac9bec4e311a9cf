import type { Job } from "../../runtime/job";
import { locations } from "../../state/locations";
import { buildCreateJob, buildDeleteJob, buildUpdateJob, type Context, getDatacenter } from "../context";
import { ApiError } from "../errors";
import { assertUnchanged, parseProperties, parseUpdate } from "../validation";

export function checkLocation(location: string): void {
  if (Object.hasOwn(locations, location)) return;
  const known = Object.keys(locations).join(", ");
  throw ApiError.createInvalidProperty(
    "location",
    `Attribute value '${location}' not allowed. Expected one of [${known}]`,
    "109",
  );
}

export function createDatacenter(context: Context): Job {
  const { cloud } = context;
  const properties = parseProperties("datacenter", context.body, ["location"]);
  checkLocation(properties.location);
  const datacenter = cloud.addResource(cloud.datacenters, "/datacenters", {
    type: "datacenter",
    properties: { secAuthProtection: false, ...properties },
    number: Math.max(0, ...[...cloud.datacenters.values()].map(({ number }) => number)) + 1,
    servers: new Map(),
    volumes: new Map(),
    lans: new Map(),
    securityGroups: new Map(),
    balancers: new Map(),
  });
  return buildCreateJob(context, datacenter, { datacenter });
}

export function updateDatacenter(context: Context): Job {
  const datacenter = getDatacenter(context);
  const { changes } = parseUpdate("datacenter", context);
  assertUnchanged(datacenter.properties, changes, ["location"]);
  return buildUpdateJob(context, datacenter, changes);
}

export function deleteDatacenter(context: Context): Job {
  return buildDeleteJob(context, getDatacenter(context));
}
