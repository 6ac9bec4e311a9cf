// A Cube is a server whose template fixes its cores, its RAM and the size of its one DAS volume.
import type { Cloud } from "../../state/cloud";
import type { Server, Template, Volume } from "../../state/model";
import { ApiError } from "../errors";
import type { Input } from "../schemas";
import { getField, getNestedItems, parseProperties } from "../validation";

/** Returns the template of a request to create a Cube, or undefined for any other server type. */
export function parseCubeTemplate(cloud: Cloud, body: unknown): Template | undefined {
  const input = parseProperties("server", body);
  if (input.type !== "CUBE") {
    if (input.templateUuid) throw ApiError.createInvalidProperty("templateUuid", "Attribute requires type CUBE");
    return undefined;
  }
  const template = cloud.templates.get(input.templateUuid ?? "");
  if (!template) throw ApiError.createInvalidProperty("templateUuid", "Attribute must be the id of a template");
  checkCubeInput(input);
  const volumeTypes = getNestedItems(body, "volumes").map((item) => getField(getField(item, "properties"), "type"));
  if (volumeTypes.filter((type) => type === "DAS").length !== 1) {
    throw ApiError.fromStatus(422, "100", "[(root).entities.volumes] A CUBE server requires exactly one DAS volume");
  }
  return template;
}

export function checkCubeInput(input: Input<"server">): void {
  for (const key of ["cores", "ram", "cpuFamily", "nicMultiQueue"] as const) {
    if (input[key] !== undefined)
      throw ApiError.createInvalidProperty(key, "Attribute must not be set for CUBE servers");
  }
  if ((input.availabilityZone ?? "AUTO") !== "AUTO") {
    throw ApiError.createInvalidProperty("availabilityZone", "Attribute must be AUTO for CUBE servers");
  }
}

export function isCube(server: Server): boolean {
  return server.properties.type === "CUBE";
}

export function isDas(volume: Volume): boolean {
  return volume.properties.type === "DAS";
}

export function assertNotDas(volume: Volume, action: "deleted" | "detached" | "resized"): void {
  if (isDas(volume)) throw ApiError.createVdcError(`DAS volume ${volume.id} is part of a Cube and cannot be ${action}`);
}
