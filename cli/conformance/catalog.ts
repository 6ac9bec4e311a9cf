// Checks the options against IONOS, before anything is created.
import type { IonosClient } from "../../provider/clients/ionos/client";
import { DatacenterClient } from "../../provider/clients/ionos/datacenter";
import { sdk } from "../../provider/clients/ionos/sdk";
import { getMetroRegion } from "../../provider/model/cloud";
import type { PinnedImage } from "../../provider/model/config";
import { resolveImage } from "../../provider/planning/images";
import { UsageError } from "../errors";
import type { ConformanceOptions } from "./command";
import { NAME_PREFIX, READ_OPTIONS, type Resource, TIMEOUTS } from "./sandbox";

export interface Catalog {
  image: PinnedImage;
  /** A public image of another location, from which no volume can be created here. */
  remoteImage?: PinnedImage;
  privateImageId?: string;
}

export async function readCatalog(ionos: IonosClient, options: ConformanceOptions): Promise<Catalog> {
  const { location, privateImage } = options;
  const locations = await ionos.api.list<Resource>(sdk.locations.locationsGet(), READ_OPTIONS, { depth: 1 });
  const locationIds = locations.map(({ id }) => id).sort();
  if (!locationIds.includes(location))
    throw new UsageError(`--location must be one of ${locationIds.join(", ")}, not "${location}".`);
  // Images belong to no datacenter.
  const images = await new DatacenterClient(ionos, "", NAME_PREFIX, TIMEOUTS).listImages([privateImage ?? ""]);
  const image = resolveImage(options.image, location, images);
  if (typeof image === "string") throw new UsageError(`--image: ${image}`);
  if (image.kind !== "public" || image.cloudInit === false)
    throw new UsageError(`--image must be a public image with cloud-init, and "${options.image}" is not.`);
  if (privateImage !== undefined && !images.some(({ id, kind }) => id === privateImage && kind === "private"))
    throw new UsageError(`--private-image must be the id of a private disk image, and "${privateImage}" is not.`);
  const metroRegion = getMetroRegion(location);
  const [remoteImage] = images
    .filter((other) => other.kind === "public" && other.cloudInit && getMetroRegion(other.location) !== metroRegion)
    .sort((a, b) => a.size - b.size);
  return { image, remoteImage, privateImageId: privateImage };
}
