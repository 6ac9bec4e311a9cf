import type { LanSpec } from "../../spec/resolved";
import type { CloudLan } from "../model/cloud";
import type { Write } from "../model/writes";
import { appendTag, formatDraftTag } from "../state/tags";
import { buildChange, buildLiveChanges, type Handler } from "./handler";

export interface DesiredLan extends LanSpec {
  tag: string;
}

/** Returns the LANs that an id or a name refers to. An id in a string, as IONOS's provider outputs it, is an id. */
export function findLans(reference: number | string, lans: readonly CloudLan[]): CloudLan[] {
  return lans.filter((lan) =>
    /^\d+$/.test(String(reference)) ? lan.id === Number(reference) : lan.name === reference,
  );
}

export function planLanRename({ id }: CloudLan, name: string): Write {
  return { kind: "patchLan", lanId: id, properties: { name } };
}

export const lanHandler: Handler<DesiredLan, CloudLan> = {
  observe({ name, public: isPublic, ipv6CidrBlock }) {
    return { name, public: isPublic, ipv6CidrBlock };
  },

  diff({ name, tag, ipv6CidrBlock }, lan) {
    const cloudName = appendTag(name, tag);
    const writes: Write[][] = [[{ kind: "patchLan", lanId: lan.id, properties: { ipv6CidrBlock } }]];
    const enableIpv6 = buildChange(
      `lan/${name}`,
      ["lans", 0, "ipv6CidrBlock"],
      { kind: "enableIpv6", name },
      writes,
      "up",
    );
    const renames = lan.name === cloudName ? [] : [planLanRename(lan, cloudName)];
    return [
      ...(ipv6CidrBlock && !lan.ipv6CidrBlock ? [enableIpv6] : []),
      ...buildLiveChanges(`lan/${name}`, { kind: "tagLan", name }, [renames], "tagging"),
    ];
  },

  /** A LAN has no labels, so its name shows whether it is committed to a child resource. */
  buildCreateRequest({ name, tag, public: isPublic, ipv6CidrBlock }) {
    return {
      kind: "createLan",
      properties: { name: appendTag(name, formatDraftTag(tag)), public: isPublic, ipv6CidrBlock },
    };
  },

  planDelete({ id }) {
    return { kind: "deleteLan", lanId: id };
  },
};
