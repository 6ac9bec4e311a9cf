import * as pulumi from "@pulumi/pulumi";
import type { Roots } from "../spec/roots";
import { DynamicResource, organizationName, typeToken } from "./dynamic-resource";
import { listSecretOutputs } from "./secrets";

interface OutputNames {
  /** The outputs that are not always arguments too. */
  outputs: string[];
  alwaysSecret?: string[];
  /** The outputs that are secret if `secretPaths` is not empty. */
  derived?: string[];
}

/** A resource that is not part of a set. Its provider has the name of its type. */
export class StandaloneResource extends DynamicResource {
  /** The name in IONOS. */
  declare readonly name: pulumi.Output<string>;

  constructor(
    type: Exclude<keyof Roots, "ServerSet">,
    name: string,
    args: pulumi.Inputs,
    secretPaths: Promise<string[][]>,
    { outputs, alwaysSecret = [], derived = [] }: OutputNames,
    opts: pulumi.CustomResourceOptions,
  ) {
    // As an Output, the URN would make the resource depend on all its parent's children.
    const urn = new Promise((resolve) => pulumi.createUrn(name, typeToken(type), opts.parent).apply(resolve));
    const identity = { organization: organizationName(), urn };
    const seeds = Object.fromEntries(["name", ...outputs].map((output) => [output, undefined]));
    const secretOutputs = [...alwaysSecret, ...(opts.additionalSecretOutputs ?? [])];
    const additionalSecretOutputs = listSecretOutputs(secretPaths, secretOutputs, ["managed", ...derived]);
    super(type, type, name, { ...seeds, ...args, identity, secretPaths }, { ...opts, additionalSecretOutputs });
  }
}

/** For a resource whose replacement would take it for the draft of an interrupted create, or conflict with it. */
export function withDeleteBeforeReplace(opts: pulumi.CustomResourceOptions): pulumi.CustomResourceOptions {
  return { ...opts, deleteBeforeReplace: true };
}
