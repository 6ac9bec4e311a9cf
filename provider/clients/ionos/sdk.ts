// The SDK builds each call's path, query and body. Its transport is not used: it sleeps before every call, retries
// POSTs, and puts credentials into its errors. Its main module would also load about 200 files that hold only types.
import * as ionos from "@ionos-cloud/sdk-nodejs/dist/api";

export interface SdkCall {
  url: string;
  options: { method?: string; headers?: Record<string, string>; data?: string };
}

export const sdk = {
  contracts: ionos.ContractResourcesApiAxiosParamCreator(),
  datacenters: ionos.DataCentersApiAxiosParamCreator(),
  images: ionos.ImagesApiAxiosParamCreator(),
  ipBlocks: ionos.IPBlocksApiAxiosParamCreator(),
  kubernetes: ionos.KubernetesApiAxiosParamCreator(),
  labels: ionos.LabelsApiAxiosParamCreator(),
  lans: ionos.LANsApiAxiosParamCreator(),
  locations: ionos.LocationsApiAxiosParamCreator(),
  networkLoadBalancers: ionos.NetworkLoadBalancersApiAxiosParamCreator(),
  nics: ionos.NetworkInterfacesApiAxiosParamCreator(),
  requests: ionos.RequestsApiAxiosParamCreator(),
  rules: ionos.FirewallRulesApiAxiosParamCreator(),
  securityGroups: ionos.SecurityGroupsApiAxiosParamCreator(),
  servers: ionos.ServersApiAxiosParamCreator(),
  snapshots: ionos.SnapshotsApiAxiosParamCreator(),
  targetGroups: ionos.TargetGroupsApiAxiosParamCreator(),
  templates: ionos.TemplatesApiAxiosParamCreator(),
  volumes: ionos.VolumesApiAxiosParamCreator(),
};

export type Query = Record<string, string | number | undefined>;

/** The SDK takes a query as a dozen positional arguments, and drops filters given in their declared type. */
export function addQuery(call: SdkCall, query: Query): SdkCall {
  const [path, search] = call.url.split("?");
  const params = new URLSearchParams(search);
  for (const [key, value] of Object.entries(query)) if (value !== undefined) params.set(key, String(value));
  return { ...call, url: params.size > 0 ? `${path}?${params}` : String(path) };
}
