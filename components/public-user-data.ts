import * as pulumi from "@pulumi/pulumi";
import { computeUserDataDigest } from "../spec/public-user-data";
import { isDeferred } from "./inputs";
import { SECRET_PATHS } from "./secrets";

function listDigestsAt(value: unknown, path: readonly string[]): pulumi.Output<string[]> {
  if (isDeferred(value)) {
    const output = pulumi.output(value) as pulumi.Output<unknown>;
    return pulumi
      .output(pulumi.isSecret(output))
      .apply((isSecret) => (isSecret ? concatenate([]) : output.apply((resolved) => listDigestsAt(resolved, path))));
  }
  const [key, ...rest] = path;
  if (key === undefined) return pulumi.output(typeof value === "string" ? [computeUserDataDigest(value)] : []);
  const children = Object.entries(value ?? {}).filter(([name]) => key === "*" || key === name);
  return concatenate(children.map(([, child]) => listDigestsAt(child, rest)));
}

function concatenate(lists: pulumi.Output<string[]>[]): pulumi.Output<string[]> {
  return pulumi.all(lists).apply((resolved) => resolved.flat());
}

/** Returns the digests of the user data that `showUserDataDiff` may show. They are secret, as they allow guessing. */
export function listPublicUserData(args: unknown): pulumi.Output<string[]> {
  const paths = SECRET_PATHS.filter((path) => path.endsWith(".userData"));
  return pulumi.secret(concatenate(paths.map((path) => listDigestsAt(args, path.split(".")))));
}
