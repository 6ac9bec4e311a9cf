import type { Resource } from "../state/model";
import { getDatacenterNics, getLanNics } from "../state/network";
import { isListed, omitUnlisted, type ReadContext } from "./context";
import { type Json, renderProperties, renderReference } from "./properties";

export const userEmail = "user@example.com";
const userId = "00000000-0000-4000-8000-000000000000";

export function formatTimestamp(milliseconds: number): string {
  return `${new Date(milliseconds).toISOString().slice(0, 19)}Z`;
}

export function renderMetadata(resource: Resource): Json {
  return {
    etag: resource.revision.toString(16).padStart(32, "0"),
    createdDate: formatTimestamp(resource.createdAt),
    createdBy: userEmail,
    createdByUserId: userId,
    lastModifiedDate: formatTimestamp(resource.modifiedAt),
    lastModifiedBy: userEmail,
    lastModifiedByUserId: userId,
  };
}

/** A resource and a collection each consume one level of `depth`. Below zero, only the reference is rendered. */
export function renderResource(context: ReadContext, resource: Resource, depth: number): Json {
  const json = renderReference(context.cloud, resource);
  if (depth < 0) return json;
  const metadata = renderMetadata(resource);
  metadata.state = resource.state ?? (resource.requestQueue.length > 0 ? "BUSY" : "AVAILABLE");
  json.metadata = metadata;
  json.properties = renderProperties(context.cloud, resource);
  const children = Object.entries(getChildCollections(resource));
  if (children.length === 0) return json;
  json.entities = Object.fromEntries(
    children.map(([name, listChildren]) => {
      const collection = renderReference(context.cloud, {
        id: `${resource.id}/${name}`,
        type: "collection",
        path: `${resource.path}/${name}`,
      });
      if (depth > 0) {
        const listed = context.cloud
          .shuffleIfEnabled(omitUnlisted(context, listChildren(), resource))
          .filter((child) => isListed(context, child));
        // A security group and its members reference each other, so the recursion ends at the members.
        const maxDepth = resource.type === "security-group" ? 0 : Infinity;
        collection.items = listed.map((child) => renderResource(context, child, Math.min(depth - 2, maxDepth)));
      }
      return [name, collection];
    }),
  );
  return json;
}

export function getChildCollections(resource: Resource): Record<string, () => Iterable<Resource>> {
  const listNone = (): Resource[] => [];
  switch (resource.type) {
    case "datacenter":
      return {
        servers: () => resource.servers.values(),
        volumes: () => resource.volumes.values(),
        lans: () => resource.lans.values(),
        networkloadbalancers: () => resource.balancers.values(),
        securitygroups: () => resource.securityGroups.values(),
      };
    case "server":
      return {
        cdroms: listNone,
        volumes: () => resource.volumes,
        nics: () => resource.nics.values(),
        securitygroups: () => resource.securityGroups,
      };
    case "nic":
      return {
        flowlogs: listNone,
        firewallrules: () => resource.rules.values(),
        securitygroups: () => resource.securityGroups,
      };
    case "lan":
      return { nics: () => getLanNics(resource) };
    case "security-group":
      return {
        rules: () => resource.rules.values(),
        servers: () =>
          [...resource.datacenter.servers.values()].filter((server) => server.securityGroups.includes(resource)),
        nics: () => getDatacenterNics(resource.datacenter).filter((nic) => nic.securityGroups.includes(resource)),
      };
    case "networkloadbalancer":
      return { flowlogs: listNone, forwardingrules: () => resource.rules.values() };
    case "k8s":
      return { nodepools: () => resource.nodePools.values() };
    default:
      return {};
  }
}
