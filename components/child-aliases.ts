import * as pulumi from "@pulumi/pulumi";

/** Gives the aliases of the child with this type token and this end to its name. */
export type AliasesOf = (type: string, suffix: string) => pulumi.Input<string>[] | undefined;

/** The engine drops the aliases that children inherit if an `up` fails halfway through a rename, so each gets its own. */
export function childAliases(
  set: pulumi.Resource,
  setType: string,
  name: string,
  opts: pulumi.ComponentResourceOptions,
): AliasesOf {
  const formerUrns = opts.aliases?.map((given) =>
    pulumi.output(given).apply((alias) => {
      if (typeof alias === "string") return pulumi.output(alias);
      const old = alias as pulumi.Alias;
      const parent = "parent" in old ? old.parent : opts.parent;
      return pulumi.createUrn(
        old.name ?? name,
        old.type ?? setType,
        parent,
        old.project as string,
        old.stack as string,
      );
    }),
  );
  // Such a run also moves the children under the set's new parent, but leaves them their old names.
  return (type, suffix) =>
    formerUrns?.flatMap((former) =>
      [former, set.urn].map((under) =>
        pulumi.all([former, under]).apply(([formerUrn, parentUrn]) => {
          const [stack, project, , ...oldName] = formerUrn.split("::");
          const types = `${parentUrn.split("::")[2]}$${type}`;
          return [stack, project, types, `${oldName.join("::")}-${suffix}`].join("::");
        }),
      ),
    );
}
