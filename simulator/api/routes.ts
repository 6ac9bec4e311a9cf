import createRouter, { type HTTPMethod } from "find-my-way";
import type { Job } from "../runtime/job";
import type { Call } from "../runtime/recorder";
import { defaultKubernetesVersion, kubernetesVersions } from "../state/catalog";
import type { Resource } from "../state/model";
import {
  type ApiResponse,
  type Context,
  createOkResponse,
  getDatacenter,
  getNic,
  getResource,
  getServer,
  getUnknowns,
  getVolume,
  type Handler,
  omitUnlisted,
  type ReadContext,
} from "./context";
import { ApiError } from "./errors";
import * as account from "./handlers/account";
import * as balancers from "./handlers/balancers";
import * as catalog from "./handlers/catalog";
import * as datacenters from "./handlers/datacenters";
import * as ipBlocks from "./handlers/ip-blocks";
import * as kubernetes from "./handlers/kubernetes";
import * as labels from "./handlers/labels";
import * as lans from "./handlers/lans";
import * as nics from "./handlers/nics";
import * as requests from "./handlers/requests";
import * as rules from "./handlers/rules";
import * as groups from "./handlers/security-groups";
import { createServer } from "./handlers/server-creation";
import * as power from "./handlers/server-power";
import * as servers from "./handlers/servers";
import * as snapshots from "./handlers/snapshots";
import { createVolume } from "./handlers/volume-creation";
import * as volumes from "./handlers/volumes";
import { listResources, type Paging, parseIntegerParameter, standardPaging } from "./lists";
import { getChildCollections, renderResource } from "./render";
import { checkNameLengths } from "./validation";

type ResourceGetter = (context: Context) => Resource;
type Methods = Partial<Record<HTTPMethod, Handler>>;

function createChildListHandler(getParent: ResourceGetter, name: string): Handler {
  return (context) => {
    const parent = getParent(context);
    return listResources(
      context,
      omitUnlisted(context, getChildCollections(parent)[name]?.() ?? [], parent),
      standardPaging,
    );
  };
}

function createListHandler(
  collection: "datacenters" | "ipBlocks" | "templates" | "targetGroups" | "clusters",
  paging?: Paging,
): Handler {
  return (context) => listResources(context, omitUnlisted(context, context.cloud[collection].values()), paging);
}

function createResourceMethods(getTarget: ResourceGetter, updateHandler?: Handler, deleteHandler?: Handler): Methods {
  return {
    GET: (context) => createOkResponse(renderResource(context, getTarget(context), context.depth)),
    PATCH: updateHandler,
    PUT: updateHandler,
    DELETE: deleteHandler,
  };
}

function createLabelRoutes(path: string, getOwner: ResourceGetter): Record<string, Methods> {
  const bindOwner =
    (handler: (context: Context, owner: Resource) => ApiResponse): Handler =>
    (context) =>
      handler(context, getOwner(context));
  return {
    [`${path}/labels`]: { GET: bindOwner(labels.listLabels), POST: bindOwner(labels.createLabel) },
    [`${path}/labels/:key`]: {
      GET: bindOwner(labels.getLabel),
      PUT: bindOwner(labels.updateLabel),
      DELETE: bindOwner(labels.deleteLabel),
    },
  };
}

const getImage: ResourceGetter = (context) => getResource(context, context.cloud.images, "image");
const getTemplate: ResourceGetter = (context) => getResource(context, context.cloud.templates, "template");

const datacenter = "/datacenters/:datacenter";
const server = `${datacenter}/servers/:server`;
const nic = `${server}/nics/:nic`;
const volume = `${datacenter}/volumes/:volume`;
const group = `${datacenter}/securitygroups/:group`;
const balancer = `${datacenter}/networkloadbalancers/:balancer`;

const routes: Record<string, Methods> = {
  "/": { GET: account.getInfo },
  "/contracts": { GET: account.listContracts },
  "/locations": { GET: account.listLocations },
  "/locations/:region": { GET: account.listLocations },
  "/locations/:region/*": { GET: account.getLocation },
  "/images": { GET: catalog.listImages },
  "/images/:image": createResourceMethods(getImage),
  "/snapshots": { GET: catalog.listSnapshots },
  "/snapshots/:snapshot": createResourceMethods(snapshots.getSnapshot, undefined, snapshots.deleteSnapshot),
  "/templates": { GET: createListHandler("templates") },
  "/templates/:template": createResourceMethods(getTemplate),
  "/requests": { GET: requests.listRequests },
  "/requests/:request": { GET: requests.getRequest },
  "/requests/:request/status": { GET: requests.getRequestStatus },

  "/datacenters": { GET: createListHandler("datacenters", standardPaging), POST: datacenters.createDatacenter },
  [datacenter]: createResourceMethods(getDatacenter, datacenters.updateDatacenter, datacenters.deleteDatacenter),
  [`${datacenter}/servers`]: { GET: createChildListHandler(getDatacenter, "servers"), POST: createServer },
  [server]: createResourceMethods(getServer, servers.updateServer, servers.deleteServer),
  [`${server}/start`]: { POST: power.startServer },
  [`${server}/stop`]: { POST: power.stopServer },
  [`${server}/reboot`]: { POST: power.rebootServer },
  [`${server}/suspend`]: { POST: power.suspendCube },
  [`${server}/resume`]: { POST: power.resumeCube },
  [`${server}/cdroms`]: { GET: createChildListHandler(getServer, "cdroms") },
  [`${server}/volumes`]: { GET: createChildListHandler(getServer, "volumes"), POST: volumes.attachVolume },
  [`${server}/volumes/:volume`]: createResourceMethods(volumes.getAttachedVolume, undefined, volumes.detachVolume),
  [`${datacenter}/volumes`]: { GET: createChildListHandler(getDatacenter, "volumes"), POST: createVolume },
  [volume]: createResourceMethods(getVolume, volumes.updateVolume, volumes.deleteVolume),
  [`${volume}/create-snapshot`]: { POST: snapshots.createSnapshot },

  [`${server}/nics`]: { GET: createChildListHandler(getServer, "nics"), POST: nics.createNic },
  [nic]: createResourceMethods(getNic, nics.updateNic, nics.deleteNic),
  [`${nic}/flowlogs`]: { GET: createChildListHandler(getNic, "flowlogs") },
  [`${nic}/firewallrules`]: { GET: createChildListHandler(getNic, "firewallrules"), POST: rules.createRule },
  [`${nic}/firewallrules/:rule`]: createResourceMethods(rules.getRule, rules.updateRule, rules.deleteRule),
  [`${datacenter}/lans`]: { GET: createChildListHandler(getDatacenter, "lans"), POST: lans.createLan },
  [`${datacenter}/lans/:lan`]: createResourceMethods(lans.getLan, lans.updateLan, lans.deleteLan),
  [`${datacenter}/lans/:lan/nics`]: { GET: createChildListHandler(lans.getLan, "nics") },
  "/ipblocks": {
    GET: createListHandler("ipBlocks", { defaultLimit: 100, maxLimit: 1000 }),
    POST: ipBlocks.createIpBlock,
  },
  "/ipblocks/:block": createResourceMethods(ipBlocks.getIpBlock, ipBlocks.updateIpBlock, ipBlocks.deleteIpBlock),

  [`${datacenter}/securitygroups`]: {
    GET: createChildListHandler(getDatacenter, "securitygroups"),
    POST: groups.createSecurityGroup,
  },
  [group]: createResourceMethods(groups.getSecurityGroup, groups.updateSecurityGroup, groups.deleteSecurityGroup),
  [`${group}/rules`]: { GET: createChildListHandler(groups.getSecurityGroup, "rules"), POST: rules.createRule },
  [`${group}/rules/:rule`]: createResourceMethods(rules.getRule, rules.updateRule, rules.deleteRule),
  [`${server}/securitygroups`]: { PUT: groups.assignSecurityGroups },
  [`${nic}/securitygroups`]: { PUT: groups.assignSecurityGroups },

  [`${datacenter}/networkloadbalancers`]: {
    GET: createChildListHandler(getDatacenter, "networkloadbalancers"),
    POST: balancers.createBalancer,
  },
  [balancer]: createResourceMethods(balancers.getBalancer, balancers.updateBalancer, balancers.deleteBalancer),
  [`${balancer}/flowlogs`]: { GET: createChildListHandler(balancers.getBalancer, "flowlogs") },
  [`${balancer}/forwardingrules`]: {
    GET: createChildListHandler(balancers.getBalancer, "forwardingrules"),
    POST: balancers.createForwardingRule,
  },
  [`${balancer}/forwardingrules/:rule`]: createResourceMethods(
    balancers.getForwardingRule,
    balancers.updateForwardingRule,
    balancers.deleteForwardingRule,
  ),
  "/targetgroups": {
    GET: createListHandler("targetGroups", { defaultLimit: 100, maxLimit: 200 }),
    POST: balancers.createTargetGroup,
  },
  "/targetgroups/:group": createResourceMethods(
    balancers.getTargetGroup,
    balancers.updateTargetGroup,
    balancers.deleteTargetGroup,
  ),

  "/k8s": { GET: createListHandler("clusters"), POST: kubernetes.createCluster },
  "/k8s/versions": { GET: () => createOkResponse(kubernetesVersions) },
  "/k8s/versions/default": { GET: () => createOkResponse(defaultKubernetesVersion) },
  "/k8s/:cluster": {
    ...createResourceMethods(kubernetes.getCluster),
    PUT: kubernetes.updateCluster,
    DELETE: kubernetes.deleteCluster,
  },
  "/k8s/:cluster/kubeconfig": { GET: kubernetes.getKubeconfig },
  "/k8s/:cluster/nodepools": {
    GET: (context) => listResources(context, kubernetes.getCluster(context).nodePools.values()),
    POST: kubernetes.createNodePool,
  },
  "/k8s/:cluster/nodepools/:pool": {
    ...createResourceMethods(kubernetes.getNodePool),
    PUT: kubernetes.updateNodePool,
    DELETE: kubernetes.deleteNodePool,
  },

  "/labels": { GET: labels.listAllLabels },
  "/labels/:urn": { GET: labels.getLabelByUrn },
  ...createLabelRoutes(datacenter, getDatacenter),
  ...createLabelRoutes(server, getServer),
  ...createLabelRoutes(volume, getVolume),
  ...createLabelRoutes("/ipblocks/:block", ipBlocks.getIpBlock),
  ...createLabelRoutes("/snapshots/:snapshot", snapshots.getSnapshot),
  ...createLabelRoutes("/images/:image", getImage),
};

// Each path is registered once, with its methods as the store, to distinguish 405 from 404.
const router = createRouter({ maxParamLength: 1000, ignoreTrailingSlash: true });
for (const [path, methods] of Object.entries(routes)) router.on("GET", path, () => undefined, methods);

export function routeCall(
  readContext: ReadContext,
  { method, path, query, body }: Call,
  headers: Record<string, string>,
): ApiResponse | Job {
  const match = router.find("GET", path);
  if (!match?.store) throw ApiError.createNotFound();
  const handler = (match.store as Methods)[method as HTTPMethod];
  if (!handler) throw ApiError.fromStatus(405, "405", `${method} is not allowed on this resource`);
  const depth = parseIntegerParameter(query, "depth", 0, 0, 10);
  checkNameLengths(body, getUnknowns(readContext).nameLengthLimit ?? Infinity);
  return handler({ ...readContext, method, path, params: match.params, query, headers, body, depth });
}
