import type { Cloud } from "./cloud";

/** The ids of the Cube templates. */
export const templateIds = {
  basicXs: "00000000-0000-4000-8000-000000000301",
  basicS: "00000000-0000-4000-8000-000000000302",
  basicM: "00000000-0000-4000-8000-000000000303",
  memoryS: "00000000-0000-4000-8000-000000000304",
};

const templates = [
  { id: templateIds.basicXs, name: "Basic Cube XS", cores: 1, ram: 2048, storageSize: 60, category: "Basic" },
  { id: templateIds.basicS, name: "Basic Cube S", cores: 2, ram: 4096, storageSize: 120, category: "Basic" },
  { id: templateIds.basicM, name: "Basic Cube M", cores: 4, ram: 8192, storageSize: 240, category: "Basic" },
  { id: templateIds.memoryS, name: "Memory Cube S", cores: 2, ram: 8192, storageSize: 120, category: "Memory" },
];

export function seedTemplates(cloud: Cloud): void {
  for (const { id, ...properties } of templates) {
    cloud.addResource(cloud.templates, "/templates", { type: "template", id, properties }).pending = false;
  }
}
