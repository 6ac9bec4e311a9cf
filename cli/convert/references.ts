// Resolves references and selectors to the Datacenter, Lan and IPBlock objects of the input.

import type { ConversionContext, LanTarget } from "./context";
import { type FieldReader, getValueAt } from "./fields";
import { formatManifestTitle, type Manifest } from "./manifests";
import type { Code } from "./source-code";

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const POLICY_NOTE = "References are resolved once, here.";

interface ReferenceTarget {
  /** For messages, as in "Datacenter/main". */
  title: string;
  name: string;
  id?: string;
  object?: Manifest;
}

export function getController({ body }: Manifest): string | undefined {
  const owners = [getValueAt(body, "metadata", "ownerReferences")].flat();
  const controller = owners.find((owner) => getValueAt(owner, "controller") === true);
  return controller ? `${getValueAt(controller, "kind")}/${getValueAt(controller, "name")}` : undefined;
}

function getProviderSetting(object: Manifest | undefined, key: string): unknown {
  return getValueAt(object?.body, "spec", "forProvider", key);
}

/** Crossplane presets the external name to the object's own name, so it counts only where it looks like an id. */
function getObjectId(object: Manifest | undefined, field: string, pattern: RegExp): string | undefined {
  const ids = [
    getValueAt(object?.body, "status", "atProvider", field),
    getValueAt(object?.body, "metadata", "annotations", "crossplane.io/external-name"),
  ];
  return ids.map(String).find((id) => pattern.test(id));
}

function findObjects(context: ConversionContext, kind: string, test: (object: Manifest) => boolean): Manifest[] {
  const found = context.objects.filter((object) => object.kind === kind && test(object));
  for (const object of found) context.used.add(object);
  return found;
}

function resolveSelector(context: ConversionContext, kind: string, selector: FieldReader): ReferenceTarget {
  const labels = selector.getLabels("matchLabels");
  const sameController = selector.getBoolean("matchControllerRef");
  const found = findObjects(
    context,
    kind,
    (object) =>
      labels.every(([key, value]) => getValueAt(object.body, "metadata", "labels", key) === value) &&
      (!sameController || getController(object) === getController(context.set)),
  );
  if (found.length > 1)
    selector.addError(
      "matchLabels",
      `matches ${found.map(formatManifestTitle).join(" and ")}. Leave all but one out of the input.`,
    );
  const [object] = found;
  if (object) return { title: formatManifestTitle(object), name: object.name, object };
  const terms = [
    ...labels.map((label) => label.join("=")),
    ...(sameController ? [`beside ${formatManifestTitle(context.set)}`] : []),
  ];
  return { title: `the ${kind} that is selected by "${terms.join(", ")}"`, name: context.set.name };
}

/** Crossplane's three ways to name an object: `<field>`, `<field>Ref` and `<field>Selector`, in that order. */
function resolveReference(
  context: ConversionContext,
  fields: FieldReader,
  kind: string,
  field: string,
): ReferenceTarget | undefined {
  const referenceKeys = [field, `${field}Ref`, `${field}Selector`];
  const referenceKey = referenceKeys.find((key) => fields.isGiven(key));
  for (const other of referenceKeys.filter((key) => key !== referenceKey))
    fields.dropField(other, `${referenceKey} takes precedence.`);
  if (referenceKey === undefined) return undefined;
  if (referenceKey === field) {
    const id = fields.getString(field)?.toLowerCase();
    const [object] = findObjects(
      context,
      kind,
      (candidate) => id !== undefined && getObjectId(candidate, field, UUID) === id,
    );
    return { title: `the ${kind} ${id}`, name: object?.name ?? context.set.name, id, object };
  }
  const pointer = fields.getMapping(referenceKey);
  pointer.dropField("policy", POLICY_NOTE);
  if (referenceKey.endsWith("Selector")) return resolveSelector(context, kind, pointer);
  const name = pointer.require("name").getString("name") ?? "";
  return { title: `${kind}/${name}`, name, object: findObjects(context, kind, (object) => object.name === name)[0] };
}

export function resolveDatacenterId(context: ConversionContext, fields: FieldReader): string | Code | undefined {
  const target = resolveReference(context, fields, "Datacenter", "datacenterId");
  if (!target) {
    fields.addError("datacenterId", "is required, unless there is a datacenterIdRef or a datacenterIdSelector.");
    return undefined;
  }
  const { title, name, id, object } = target;
  const known = [getProviderSetting(object, "name"), getProviderSetting(object, "location")]
    .filter(Boolean)
    .join(" in ");
  return (
    id ??
    getObjectId(object, "datacenterId", UUID) ??
    context.config.require({
      key: "datacenterId",
      owner: name,
      description: `the id of ${title}${known && ` (${known})`}`,
      placeholder: "00000000-0000-0000-0000-000000000000",
    })
  );
}

/** `reference` names a Lan object, whose name in IONOS may be another. */
export function resolveLan(context: ConversionContext, reference: string): LanTarget {
  const [object] = findObjects(context, "Lan", ({ name }) => name === reference);
  const hasIpv6 = object && Boolean(getProviderSetting(object, "ipv6Cidr"));
  const id = getObjectId(object, "lanId", /^[1-9]\d*$/);
  if (id) return { lan: Number(id), hasIpv6 };
  const earlier = context.earlierLans.get(reference);
  if (earlier) return earlier;
  const name = getProviderSetting(object, "name");
  // A name of digits would be read as an id.
  if (typeof name === "string" && /\D/.test(name)) return { lan: name, hasIpv6 };
  const description = `the id or the IONOS name of Lan/${reference}`;
  return {
    lan: context.config.require({ key: `${reference} lan`, owner: "", description, placeholder: reference }),
    hasIpv6,
  };
}

/** A rule's `sourceIpConfig` or `targetIpConfig`. An unknown address becomes config: omitting it would allow any. */
export function resolveAddress(context: ConversionContext, fields: FieldReader): string | Code | undefined {
  const ip = fields.getString("ip");
  if (ip) {
    fields.dropField("ipBlockConfig", "ip takes precedence.");
    return ip;
  }
  const block = fields.getMapping("ipBlockConfig");
  const index = block.getNumber("index") ?? 0;
  const target = resolveReference(context, block, "IPBlock", "ipBlockId");
  if (!target) return undefined;
  const address = [getValueAt(target.object?.body, "status", "atProvider", "ips")].flat()[index];
  if (typeof address === "string") return address;
  const description = `the address at index ${index} of ${target.title}`;
  return context.config.require({
    key: `${target.name} ip ${index}`,
    owner: "",
    description,
    placeholder: "192.0.2.1",
  });
}
