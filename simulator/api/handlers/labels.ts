import { indexLabels } from "../../state/label-index";
import type { Resource } from "../../state/model";
import { type ApiResponse, type Context, createOkResponse, getUnknowns, isListed } from "../context";
import { ApiError } from "../errors";
import { applyFilters, createListResponse } from "../lists";
import { type Json, renderReference } from "../properties";
import { renderMetadata } from "../render";
import { assertAbsent, parseProperties } from "../validation";

interface Label {
  owner: Resource;
  key: string;
  value: string;
}

const charsets = { strict: /^[a-z0-9]+$/, loose: /^[\w.-]+$/ };

export function listAllLabels(context: Context): ApiResponse {
  const labels = applyFilters(context, getListedLabels(context), (label) => renderGlobalProperties(context, label));
  return createListResponse(context, labels, (label, depth) => renderGlobalLabel(context, label, depth));
}

export function getLabelByUrn(context: Context): ApiResponse {
  const label = getAllLabels(context).find((candidate) => formatUrn(candidate) === context.params.urn);
  if (!label) throw ApiError.createNotFound();
  return createOkResponse(renderGlobalLabel(context, label, 0));
}

export function listLabels(context: Context, owner: Resource): ApiResponse {
  const labels = applyFilters(context, getOwnLabels(owner), ({ key, value }) => ({ key, value }));
  return createListResponse(context, labels, (label, depth) => renderLabel(context, label, depth));
}

export function getLabel(context: Context, owner: Resource): ApiResponse {
  return createOkResponse(renderLabel(context, getOwnLabel(context, owner), 0));
}

export function createLabel(context: Context, owner: Resource): ApiResponse {
  const { key, value } = parseProperties("label", context.body, ["key", "value"]);
  const { duplicateLabel, labelCountLimit } = getUnknowns(context);
  if (owner.labels.has(key) && duplicateLabel !== "overwritten") {
    const { messages } = ApiError.createInvalidProperty("key", `Label '${key}' already exists on this resource`);
    throw new ApiError(Number(duplicateLabel), messages);
  }
  if (!owner.labels.has(key) && owner.labels.size >= (labelCountLimit ?? Infinity)) {
    throw ApiError.createInvalidProperty("key", `A resource can have at most ${labelCountLimit} labels`);
  }
  return { status: 201, body: storeLabel(context, { owner, key, value }) };
}

export function updateLabel(context: Context, owner: Resource): ApiResponse {
  const label = getOwnLabel(context, owner);
  const input = parseProperties("label", context.body, ["value"]);
  if (getUnknowns(context).labelPutWithKey === "refused") assertAbsent(input, ["key"]);
  const { key = label.key, value } = input;
  if (key !== label.key) throw ApiError.createInvalidProperty("key", "Attribute is immutable");
  return createOkResponse(storeLabel(context, { owner, key, value }));
}

export function deleteLabel(context: Context, owner: Resource): ApiResponse {
  checkNotBusy(context, owner);
  owner.labels.delete(getOwnLabel(context, owner).key);
  indexLabels(context.cloud, owner);
  return createOkResponse(undefined);
}

function checkNotBusy(context: Context, owner: Resource): void {
  const isBusy = owner.requestQueue.length > 0 || owner.state === "BUSY";
  if (!isBusy || getUnknowns(context).labelWhileBusy === "accepted") return;
  throw ApiError.createVdcError(`Labels cannot be changed while ${owner.type} ${owner.id} is BUSY`);
}

function storeLabel(context: Context, label: Label): Json {
  const { labelCharset, labelLengthLimit } = context.cloud.settings.unknowns;
  const charset = charsets[labelCharset];
  checkNotBusy(context, label.owner);
  for (const field of ["key", "value"] as const) {
    if (label[field].length > labelLengthLimit) {
      throw ApiError.createInvalidProperty(field, `Attribute may have at most ${labelLengthLimit} characters`);
    }
    if (!charset.test(label[field]))
      throw ApiError.createInvalidProperty(field, `'${label[field]}' does not match ${charset.source}`);
  }
  label.owner.labels.set(label.key, label.value);
  indexLabels(context.cloud, label.owner);
  return renderLabel(context, label, 0);
}

function getOwnLabel({ params }: Context, owner: Resource): Label {
  const label = getOwnLabels(owner).find(({ key }) => key === params.key);
  if (!label) throw ApiError.createNotFound();
  return label;
}

function getOwnLabels(owner: Resource): Label[] {
  return [...owner.labels].map(([key, value]) => ({ owner, key, value }));
}

function getListedLabels(context: Context): Label[] {
  const { cloud } = context;
  const { labelList } = getUnknowns(context);
  if (labelList === "current") return getAllLabels(context);
  if (labelList === "empty") return [];
  return [...cloud.labelIndex].flatMap(([owner, labels]) => [...labels].map(([key, value]) => ({ owner, key, value })));
}

function getAllLabels(context: Context): Label[] {
  const { cloud } = context;
  const contractWide = [cloud.datacenters, cloud.ipBlocks, cloud.snapshots, cloud.images].flatMap(
    (collection): Resource[] => [...collection.values()],
  );
  return [...contractWide, ...cloud.listServers(), ...cloud.listVolumes()]
    .filter((owner) => isListed(context, owner))
    .flatMap(getOwnLabels);
}

function formatUrn({ owner, key }: Label): string {
  return `urn:label:${owner.type}:${owner.id}:${key}`;
}

function renderLabel({ cloud }: Context, { owner, key, value }: Label, depth: number): Json {
  const reference = renderReference(cloud, { id: key, type: "label", path: `${owner.path}/labels/${key}` });
  return depth < 0 ? reference : { ...reference, metadata: renderMetadata(owner), properties: { key, value } };
}

function renderGlobalLabel(context: Context, label: Label, depth: number): Json {
  const reference = renderReference(context.cloud, {
    id: formatUrn(label),
    type: "label",
    path: `/labels/${formatUrn(label)}`,
  });
  return depth < 0
    ? reference
    : { ...reference, metadata: renderMetadata(label.owner), properties: renderGlobalProperties(context, label) };
}

function renderGlobalProperties({ cloud }: Context, { owner, key, value }: Label): Json {
  return { key, value, resourceId: owner.id, resourceType: owner.type, resourceHref: cloud.url + owner.path };
}
