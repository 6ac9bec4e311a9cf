import * as pulumi from "@pulumi/pulumi";

/** A value, or an Output of it, at every depth. */
export type DeepInput<T> = pulumi.Input<
  T extends (infer Item)[] ? DeepInput<Item>[] : T extends object ? Inputs<T> : T
>;

export type Inputs<T> = { [K in keyof T]: DeepInput<T[K]> };

export function isDeferred(value: unknown): boolean {
  return pulumi.Output.isInstance(value) || value instanceof Promise;
}

/** Marks the value at `path` as secret, where `*` is any key. An Output on the way becomes secret as a whole. */
function withSecretAt(value: unknown, path: readonly string[]): unknown {
  const [key, ...rest] = path;
  if (value === undefined || value === null) return value;
  if (key === undefined) return pulumi.secret(value);
  if (isDeferred(value)) return pulumi.output(value).apply((resolved) => withSecretAt(resolved, path));
  if (typeof value !== "object" || Array.isArray(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, child]) => [
      name,
      key === "*" || key === name ? withSecretAt(child, rest) : child,
    ]),
  );
}

/** Providers cannot mark secrets, and users may forget to. */
export function withSecrets<T>(args: T, paths: readonly string[]): T {
  return paths.reduce<unknown>((marked, path) => withSecretAt(marked, path.split(".")), args) as T;
}
