// Every use of the Pulumi SDK's private fields.

import type { AsyncLocalStorage } from "node:async_hooks";
import type { Resource } from "@pulumi/pulumi";

/**
 * In an inline program the SDK runs `transforms` outside the program's context. There it takes the engine for one
 * without secrets, and writes every secret of a transformed resource to the state in clear. Every engine that this
 * package runs on has them, and only the SDK's internals can be told so.
 */
export function keepSecretsThroughTransforms(): void {
  const { getStore }: { getStore(): { supportsSecrets: boolean } } = require("@pulumi/pulumi/runtime/state");
  const { asyncLocalStorage } = globalThis as { asyncLocalStorage?: AsyncLocalStorage<unknown> };
  asyncLocalStorage?.exit(() => {
    getStore().supportsSecrets = true;
  });
}

/** The resource options lack a protection that comes from a parent or a transformation. */
export function isProtected(resource: Resource): boolean {
  return (resource as { __protect?: boolean }).__protect ?? false;
}
