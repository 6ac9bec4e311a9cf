import type { Balancer, Target } from "./cloud";

/** Fields in the API's own names. */
export type Properties = Record<string, unknown>;

export interface Entity {
  id?: string;
  properties?: Properties;
  entities?: Record<string, { items: Entity[] }>;
}

export type LabelTarget = "datacenter" | "server" | "volume";

/** One call that changes something in IONOS, as data, so that planning can name it without making it. */
export type Write =
  | { kind: "createServer"; body: Entity }
  | { kind: "patchServer"; serverId: string; properties: Properties }
  | { kind: "start" | "stop" | "resume" | "suspend" | "reboot"; serverId: string }
  /** Unless `wasRunning`, a server that is found running is not deleted. */
  | { kind: "deleteServer"; serverId: string; wasRunning: boolean }
  | { kind: "createVolume"; properties: Properties }
  | { kind: "patchVolume"; volumeId: string; properties: Properties }
  | { kind: "deleteVolume"; volumeId: string }
  | { kind: "createSnapshot"; volumeId: string; name: string }
  /** A snapshot that no longer has `name` is not deleted. */
  | { kind: "deleteSnapshot"; snapshotId: string; name: string }
  | { kind: "attach" | "detach"; serverId: string; volumeId: string }
  | { kind: "createNic"; serverId: string; body: Entity }
  | { kind: "patchNic"; serverId: string; nicId: string; properties: Properties }
  | { kind: "deleteNic"; serverId: string; nicId: string }
  | { kind: "createRule"; serverId: string; nicId: string; properties: Properties }
  | { kind: "patchRule"; serverId: string; nicId: string; ruleId: string; properties: Properties }
  | { kind: "deleteRule"; serverId: string; nicId: string; ruleId: string }
  | { kind: "setSecurityGroups"; serverId: string; nicId?: string; ids: string[] }
  | { kind: "createLan"; properties: Properties }
  | { kind: "patchLan"; lanId: number; properties: Properties }
  | { kind: "deleteLan"; lanId: number }
  | { kind: "createIpBlock"; properties: Properties }
  | { kind: "patchIpBlock"; ipBlockId: string; properties: Properties }
  | { kind: "deleteIpBlock"; ipBlockId: string }
  | { kind: "setTargets"; balancer: Balancer; targets: Target[] }
  | LabelWrite;

export type LabelWrite =
  | { kind: "addLabel" | "changeLabel"; on: LabelTarget; id: string; key: string; value: string }
  | { kind: "deleteLabel"; on: LabelTarget; id: string; key: string };

export function isLabelWrite(write: Write): write is LabelWrite {
  return write.kind.endsWith("Label");
}
