import { type ApiResponse, type Context, getUnknowns } from "../context";
import { applyListAccess, listResources } from "../lists";

export function listImages(context: Context): ApiResponse {
  const includesPrivate = getUnknowns(context).imageList === "current";
  const images = context.cloud.images.values().filter(({ properties }) => properties.public || includesPrivate);
  return listResources(context, images);
}

export function listSnapshots(context: Context): ApiResponse {
  return listResources(context, applyListAccess(getUnknowns(context).snapshotList, context.cloud.snapshots.values()));
}
