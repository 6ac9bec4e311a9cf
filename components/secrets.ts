// Providers receive secrets in clear text and cannot mark their own outputs, so the components do both for them.
import * as pulumi from "@pulumi/pulumi";
import { isDeferred } from "./inputs";

/** No message or output derives from these arguments, so a secret among them needs no further care. */
const WRITE_ONLY_ARGUMENTS = [
  "userData",
  "imagePassword",
  "sshKeys",
  "headers",
  "url",
  "kubeconfig",
  "connectionSecret",
  "guestProxy",
  "clientKey",
  "password",
  "env",
];

/** Returns the paths of the arguments that were given as secrets. */
export async function findSecretPaths(value: unknown, path: string[] = []): Promise<string[][]> {
  // The keys of `labels` are the user's, and may equal an argument's name.
  const isWriteOnly = WRITE_ONLY_ARGUMENTS.includes(path.at(-1) ?? "") && path.at(-2) !== "labels";
  if (typeof value !== "object" || value === null || isWriteOnly) return [];
  if (isDeferred(value)) return (await pulumi.isSecret(pulumi.output(value))) ? [path] : [];
  if (pulumi.Resource.isInstance(value)) return [];
  return (
    await Promise.all(Object.entries(value).map(([key, child]) => findSecretPaths(child, [...path, key])))
  ).flat();
}

/**
 * Returns a list for `additionalSecretOutputs`, which loses `derived` once no secret argument is found. The SDK reads it
 * after the resource's inputs have resolved, so `secretPaths` has to be among them, directly or through another resource.
 * A transformation that copies the list before then keeps all of it, which leaks nothing.
 */
export function listSecretOutputs(secretPaths: Promise<string[][]>, always: string[], derived: string[]): string[] {
  const names = [...always, ...derived];
  void secretPaths.then((paths) => paths.length === 0 && names.splice(always.length));
  return names;
}

/** The arguments that are always stored as secrets. */
export const SECRET_PATHS = [
  ...["", "canary.", "replicaOverrides.*."].flatMap((at) => [
    `${at}bootVolume.userData`,
    `${at}bootVolume.imagePassword`,
  ]),
  ...[
    "healthCheck.http",
    "beforeStop",
    "switchover.hook",
    "autoscaling.prometheus",
    "updatePolicy.analysis.prometheus",
  ].map((at) => `${at}.headers`),
  "autoscaling.prometheus.url",
  "updatePolicy.analysis.prometheus.url",
  ...["patroni", "etcd"].flatMap((kind) =>
    ["headers", "clientKey", "password"].map((key) => `workload.${kind}.${key}`),
  ),
  "workload.exec.env",
  "guestProxy",
  "kubernetes.kubeconfig",
];
