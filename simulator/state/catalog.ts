import type { Cloud } from "./cloud";
import { defaultLocation, isAvailableIn } from "./locations";
import {
  type HotPlug,
  hotPlugFlags,
  type Image,
  type ImageProperties,
  type Snapshot,
  type SourceProperties,
} from "./model";

export const kubernetesVersions = ["1.31.2", "1.31.10", "1.32.6", "1.32.7", "1.33.3", "1.33.4"];
export const defaultKubernetesVersion = "1.32.6";

/** The ids of the images in de/fra. The copies in de/txl end in 2xx. */
export const imageIds = {
  ubuntu2204: "00000000-0000-4000-8000-000000000101",
  ubuntu2404: "00000000-0000-4000-8000-000000000102",
  debian12: "00000000-0000-4000-8000-000000000103",
  windows: "00000000-0000-4000-8000-000000000104",
  noCloudInit: "00000000-0000-4000-8000-000000000105",
  noHotPlug: "00000000-0000-4000-8000-000000000106",
  cdrom: "00000000-0000-4000-8000-000000000107",
};

interface SourceOptions {
  id?: string;
  name: string;
  /** Sets all six flags. Default: true. */
  hotPlug?: boolean;
}

export type ImageOptions = SourceOptions & Partial<ImageProperties>;
export type SnapshotOptions = SourceOptions & Partial<Snapshot["properties"]>;

const seeds: (ImageOptions & { id: string })[] = [
  { id: imageIds.ubuntu2204, name: "ubuntu-22.04", imageAliases: ["ubuntu:22.04"] },
  { id: imageIds.ubuntu2404, name: "ubuntu-24.04", imageAliases: ["ubuntu:24.04", "ubuntu:latest"] },
  { id: imageIds.debian12, name: "debian-12", imageAliases: ["debian:12", "debian:latest"] },
  {
    id: imageIds.windows,
    name: "windows-2022",
    imageAliases: ["windows:2022"],
    licenceType: "WINDOWS2022",
    cloudInit: "NONE",
    size: 15,
  },
  { id: imageIds.noCloudInit, name: "no-cloud-init", cloudInit: "NONE" },
  { id: imageIds.noHotPlug, name: "no-hot-plug", hotPlug: false },
  {
    id: imageIds.cdrom,
    name: "ubuntu-24.04.iso",
    imageAliases: ["ubuntu:24.04_iso"],
    imageType: "CDROM",
    cloudInit: "NONE",
  },
];

export function seedImages(cloud: Cloud): void {
  for (const seed of seeds) {
    addImage(cloud, seed);
    addImage(cloud, { ...seed, id: seed.id.replace(/1(\d\d)$/, "2$1"), location: "de/txl" });
  }
}

export function createHotPlugFlags(value: boolean): HotPlug {
  return Object.fromEntries(hotPlugFlags.map((flag) => [flag, value])) as HotPlug;
}

export function addImage(cloud: Cloud, { id, hotPlug = true, imageAliases = [], ...overrides }: ImageOptions): Image {
  const image = cloud.addResource(cloud.images, "/images", {
    type: "image",
    isBootable: true,
    id,
    properties: {
      ...getSourceDefaults(hotPlug),
      imageType: "HDD",
      public: true,
      cloudInit: "V1",
      imageAliases: [],
      ...overrides,
    },
  });
  image.pending = false;
  for (const alias of imageAliases) moveAlias(cloud, alias, image);
  return image;
}

export function addSnapshot(cloud: Cloud, { id, hotPlug = true, ...overrides }: SnapshotOptions): Snapshot {
  const snapshot = cloud.addResource(cloud.snapshots, "/snapshots", {
    type: "snapshot",
    isBootable: true,
    id,
    properties: { ...getSourceDefaults(hotPlug), ...overrides },
  });
  snapshot.pending = false;
  return snapshot;
}

export function moveAlias(cloud: Cloud, alias: string, target: Image): void {
  for (const { properties } of getImagesIn(cloud, target.properties.location)) {
    properties.imageAliases = properties.imageAliases.filter((other) => other !== alias);
  }
  target.properties.imageAliases.push(alias);
}

/** Deletes `image`, as IONOS does when it updates a public image. Returns the replacement, which has its aliases. */
export function replaceImage(cloud: Cloud, image: Image): Image {
  cloud.images.delete(image.id);
  return addImage(cloud, { ...image.properties, name: `${image.properties.name}-${cloud.nextSerial()}` });
}

export function getImagesIn(cloud: Cloud, location: string): Image[] {
  return [...cloud.images.values()].filter((image) => isAvailableIn(location, image.properties.location));
}

function getSourceDefaults(hotPlug: boolean): Omit<SourceProperties, "name"> {
  return { location: defaultLocation, size: 3, licenceType: "LINUX", ...createHotPlugFlags(hotPlug) };
}
