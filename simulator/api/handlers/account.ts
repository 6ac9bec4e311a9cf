import { getImagesIn } from "../../state/catalog";
import { locations } from "../../state/locations";
import { getUsage } from "../../state/quota";
import { type ApiResponse, type Context, createOkResponse, getUnknowns } from "../context";
import { ApiError } from "../errors";
import { applyFilters, applyListAccess, createListResponse } from "../lists";
import { type Json, renderReference } from "../properties";
import { userEmail } from "../render";

export function getInfo({ cloud }: Context): ApiResponse {
  return createOkResponse({ href: cloud.url, name: "CLOUD API", version: "6.0" });
}

export function listContracts(context: Context): ApiResponse {
  const { cloud } = context;
  const usage = getUsage(cloud);
  const resourceLimits = {
    ...cloud.settings.quota,
    coresProvisioned: usage.cores,
    ramProvisioned: usage.ram,
    hddVolumeProvisioned: usage.hdd,
    ssdVolumeProvisioned: usage.ssd,
    dasVolumeProvisioned: usage.das,
    reservedIpsOnContract: usage.ips,
    reservedIpsInUse: [...cloud.addresses.reserved.keys()].filter((ip) => cloud.addresses.getNicsWithIp(ip).length > 0)
      .length,
    k8sClustersProvisioned: cloud.clusters.size,
    nlbProvisioned: [...cloud.datacenters.values()].reduce((sum, { balancers }) => sum + balancers.size, 0),
    natGatewayProvisioned: 0,
  };
  const properties = {
    contractNumber: cloud.contractNumber,
    owner: userEmail,
    status: "BILLABLE",
    regDomain: "ionos.de",
    resourceLimits,
  };
  const contracts = applyListAccess(getUnknowns(context).contractList, [properties]);
  return createListResponse(context, contracts, () => ({ type: "contract", properties }));
}

export function listLocations(context: Context): ApiResponse {
  const { region } = context.params;
  const ids = Object.keys(locations).filter((id) => !region || id.startsWith(`${region}/`));
  if (ids.length === 0) throw ApiError.createNotFound();
  const matching = applyFilters(context, ids, (id) => ({ ...locations[id] }));
  return createListResponse(context, matching, (id, depth) => renderLocation(context, id, depth));
}

export function getLocation(context: Context): ApiResponse {
  const id = `${context.params.region}/${context.params["*"]}`;
  if (!locations[id]) throw ApiError.createNotFound();
  return createOkResponse(renderLocation(context, id, 0));
}

function renderLocation({ cloud }: Context, id: string, depth: number): Json {
  const reference = renderReference(cloud, { id, type: "location", path: `/locations/${id}` });
  if (depth < 0) return reference;
  const localImages = getImagesIn(cloud, id).filter(({ properties }) => properties.location === id);
  const imageAliases = cloud.shuffleIfEnabled(localImages.flatMap(({ properties }) => properties.imageAliases));
  return {
    ...reference,
    properties: { ...locations[id], features: ["SSD", "MULTIPLE_CPU"], imageAliases },
  };
}
