import { createRequire } from "node:module";
import { dirname, resolve as resolvePath } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import type { ProviderName } from "../spec/children";

export const MODULE = "ionos-serverset";
const PACKAGE = "pulumi-ionos-serverset";

export function typeToken(type: string): string {
  return `pulumi-nodejs:dynamic/${MODULE}:${type}`;
}

/** An explicit provider for this package's resources, for stacks that disable default providers. */
export class DynamicProvider extends pulumi.ProviderResource {
  constructor(name: string, opts?: pulumi.ResourceOptions) {
    super("pulumi-nodejs", name, {}, opts);
  }
}

/** This module's own `require` would always find the package, by self-reference. */
function isResolvableFrom(file: string): boolean {
  try {
    return Boolean(createRequire(resolvePath(file)).resolve(`${PACKAGE}/provider`));
  } catch {
    return false;
  }
}

function assertProviderAvailable(name: string, { provider, parent }: pulumi.CustomResourceOptions = {}): void {
  const disabled = new pulumi.Config("pulumi").getObject<string[]>("disable-default-providers") ?? [];
  if (
    disabled.some((entry) => entry === "*" || entry === "pulumi-nodejs") &&
    !provider &&
    !parent?.getProvider(typeToken("Plan"))
  ) {
    throw new pulumi.RunError(
      `${name}: pulumi:disable-default-providers disables the provider of ${PACKAGE}. Create one with \`new DynamicProvider("ionos")\`, ` +
        "and pass it in the `providers` option of a ServerSet, or the `provider` option of any other resource.",
    );
  }
  // The provider loads it from the project directory, which for an inline program may be that of the entry script.
  const sdkDirectory = dirname(require.resolve("@pulumi/pulumi"));
  const entryScripts = process.argv.slice(1, 2).filter((script) => !script.startsWith(sdkDirectory));
  if (!["package.json", ...entryScripts].some(isResolvableFrom)) {
    throw new pulumi.RunError(
      `${name}: Pulumi loads ${PACKAGE} by name from ${process.cwd()}, and it is not installed there. ` +
        `Add ${PACKAGE} to the dependencies in that project's package.json, even if only a library uses it.`,
    );
  }
}

/** As an Output, the URN would make a resource depend on all children of its parent. */
export function resolveUrn(urn: pulumi.Output<string>): Promise<string> {
  return new Promise((resolve) => urn.apply(resolve));
}

/**
 * A dynamic resource whose stored provider is one fixed line that loads this package by name. No code, path or
 * credential gets into the state, upgrades reach old resources, and the program need not serialize a closure.
 */
export class DynamicResource extends pulumi.CustomResource {
  constructor(
    type: string,
    provider: ProviderName,
    name: string,
    props: pulumi.Inputs,
    opts?: pulumi.CustomResourceOptions,
  ) {
    assertProviderAvailable(name, opts);
    const __provider = `exports.handler=()=>require("pulumi-ionos-serverset/provider").load("${provider}")`;
    // The SDK records the call stack, which the engine prints with a code excerpt below each error of the resource.
    // It would also be a third of every checkpoint.
    const { prepareStackTrace } = Error;
    Error.prepareStackTrace = String;
    try {
      super(typeToken(type), name, { ...props, __provider }, opts);
    } finally {
      Error.prepareStackTrace = prepareStackTrace;
    }
  }
}

/** Under `setMocks` there is usually none, and Pulumi then throws. */
export function organizationName(): string {
  try {
    return pulumi.getOrganization();
  } catch {
    return "";
  }
}
