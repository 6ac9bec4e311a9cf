// How a set's resources appear in Pulumi's output. components/ declares them, but loading it would load Pulumi's SDK.
const MODULE = "ionos-serverset";

export const SET_TYPE: string = `${MODULE}:index:ServerSet`;
export const CHILD_TYPE: string = `pulumi-nodejs:dynamic/${MODULE}:`;
export const PLAN_TYPE: string = `${CHILD_TYPE}Plan`;
export const ROLLOUT_TYPE: string = `${CHILD_TYPE}Rollout`;

/** The key that marks a secret value. */
export const SECRET_SIGNATURE = "4dabf18193072939515e22adb298388d";

export interface UrnParts {
  name: string;
  type: string;
  parentType?: string;
}

export function parseUrn(urn: string): UrnParts {
  const [, , types = "", ...name] = urn.split("::");
  const [type = "", parentType] = types.split("$").reverse();
  return { name: name.join("::"), type, parentType };
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}
