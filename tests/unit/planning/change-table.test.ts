import { expect } from "chai";
import { HOT_PLUG_FLAGS } from "../../../provider/model/cloud";
import { runPreflight } from "../../../provider/planning/preflight";
import { planSet } from "../../../provider/planning/set-plan";
import { formatPath, getDisruptionLevel, getMaxDisruptionLevel, type SchemaNode, schemas } from "../../../spec/schema";
import { buildSetArgs, OPEN_PORT, SSH_KEY } from "../../support/args";
import { buildContext, buildSnapshot, RESERVED_IPS, UUID } from "./snapshot";

const GROUPS = ["server", "bootVolume", "nics", "dataVolumes", "lans"];

const DEPLOYED = buildSetArgs(UUID, {
  nics: [{ name: "data", lan: 3, firewallRules: [OPEN_PORT] }],
  dataVolumes: [{ name: "pgdata", size: 10 }],
  lans: [{ name: "back" }],
});

/** `base` sets other fields of the same entry, both before and after the change. */
interface Change {
  from?: unknown;
  to: unknown;
  /** The change that `@costUp` describes. A name is "increased" by a new entry in its list. */
  up?: { from?: unknown; to: unknown };
  base?: object;
}

const PUBLIC_NIC = { lan: 1, ips: RESERVED_IPS };
const LABELS = { to: { tier: "db" } };
const CHANGES: Record<string, Change> = {
  "server.cores": { to: 1, up: { to: 4 } },
  "server.ram": { to: 2048, up: { to: 8192 } },
  "server.cpuFamily": { to: "AMD_EPYC" },
  "server.type": { to: "VCPU" },
  "server.templateUuid": {
    from: UUID,
    to: UUID.replace(/1$/, "2"),
    base: { type: "CUBE", cores: undefined, ram: undefined },
  },
  "server.availabilityZone": { to: "ZONE_1" },
  "server.nicMultiQueue": { to: true },
  "server.placementGroupId": { to: UUID },
  "server.securityGroupIds": { to: [UUID] },
  "server.labels": LABELS,
  ...Object.fromEntries(HOT_PLUG_FLAGS.map((flag) => [`bootVolume.${flag}`, { to: false }])),
  "bootVolume.image": { to: "ubuntu:24.04" },
  "bootVolume.size": { to: 10, up: { to: 30 } },
  "bootVolume.type": { to: "HDD" },
  "bootVolume.availabilityZone": { to: "ZONE_3" },
  "bootVolume.sshKeys": { to: [`${SSH_KEY}2`] },
  "bootVolume.imagePassword": { to: "Passw0rdPassw0rd" },
  "bootVolume.userData": { to: "#cloud-config\nruncmd: [date]\n" },
  "bootVolume.setHotPlugsFromImage": { to: true },
  "bootVolume.exposeSerial": { from: false, to: true },
  "bootVolume.requireLegacyBios": { from: true, to: false },
  "bootVolume.backupunitId": { to: UUID },
  "bootVolume.labels": LABELS,
  "nics[0].name": { to: "other", up: { to: "other" } },
  "nics[0].lan": { to: 2 },
  "nics[0].dhcp": { to: false },
  "nics[0].dhcpv6": { to: true },
  "nics[0].firewallActive": { to: false },
  "nics[0].firewallType": { to: "BIDIRECTIONAL" },
  "nics[0].firewallRules": { to: [{ ...OPEN_PORT, sourceIp: "10.0.0.0/8" }] },
  "nics[0].securityGroupIds": { to: [UUID] },
  "nics[0].vnet": { to: "vnet" },
  "nics[0].ips": { to: ["10.9.0.1", "10.9.0.2"] },
  "nics[0].reservePublicIp": { to: true, base: { lan: 1 } },
  "nics[0].floatingIp": { to: "AUTO", base: PUBLIC_NIC },
  "nics[0].floatingIps": { to: ["AUTO"], base: PUBLIC_NIC },
  "nics[0].macs": { to: ["02:00:00:00:00:01", "02:00:00:00:00:02"] },
  "dataVolumes[0].name": { to: "other", up: { to: "other" } },
  "dataVolumes[0].size": { to: 5, up: { to: 20 } },
  "dataVolumes[0].type": { to: "HDD" },
  "dataVolumes[0].availabilityZone": { to: "ZONE_3" },
  "dataVolumes[0].snapshot": { to: "seed" },
  "dataVolumes[0].snapshotPolicy": { to: { beforeUpdate: true, retainCount: 1 } },
  "dataVolumes[0].mount": { to: { path: "/data" } },
  "dataVolumes[0].deleteRule": { to: "ON_PERMANENT_INSTANCE_DELETION" },
  "dataVolumes[0].exposeSerial": { from: false, to: true },
  "dataVolumes[0].labels": LABELS,
  "lans[0].name": { to: "other" },
  "lans[0].public": { to: true },
  "lans[0].ipv6CidrBlock": { from: "2001:db8:1::/64", to: "2001:db8:2::/64", up: { to: "AUTO" } },
};

function listArguments(group: string): { path: (string | number)[]; node: SchemaNode }[] {
  const { items, properties } = schemas.ServerSet.properties[group];
  return Object.entries((items ?? { properties }).properties).map(([field, node]) => {
    return { path: items ? [group, 0, field] : [group, field], node };
  });
}

/** The maximum level of all that the planner does for the change, or "refused" if preflight names the argument. */
function getPlannedLevel(path: (string | number)[], { from, to, base }: Change, addsEntry = false): string {
  const [group, field] = [path[0], path.at(-1)];
  const isList = path.length === 3;
  const entry = {
    ...(isList ? DEPLOYED[group][0] : DEPLOYED[group]),
    ...base,
    ...(from === undefined ? {} : { [field]: from }),
  };
  const changed = { ...entry, [field]: to };
  const snapshot = buildSnapshot({
    deployed: { ...DEPLOYED, [group]: isList ? [entry] : entry },
    args: { [group]: isList ? [...(addsEntry ? [entry] : []), changed] : changed },
  });
  const context = buildContext();
  const plan = planSet(snapshot, context);
  const { errors } = runPreflight(snapshot, plan, context);
  if (errors.length > 0) {
    expect([...new Set(errors.map((error) => error.path.replace(/\[\d+\]$/, "")))]).to.deep.equal([formatPath(path)]);
    return "refused";
  }
  return getMaxDisruptionLevel(
    [...plan.replicas.map(({ diff }) => diff), ...plan.sharedChanges].map(({ level }) => level),
  );
}

describe("the change table in spec/ and the planner", () => {
  it("plan nothing for the unchanged arguments", () => {
    expect(getPlannedLevel(["server", "cores"], { to: DEPLOYED.server.cores })).to.equal("none");
  });

  for (const { path, node } of GROUPS.flatMap(listArguments)) {
    it(`agree on ${formatPath(path)}`, () => {
      const change = CHANGES[formatPath(path)];
      expect(change, "its entry in CHANGES").to.be.an("object");
      expect(getPlannedLevel(path, change)).to.equal(getDisruptionLevel(path));
      expect(change.up !== undefined, "an entry for @costUp").to.equal(node.costUp !== undefined);
      if (change.up)
        expect(getPlannedLevel(path, change.up, path.at(-1) === "name")).to.equal(getDisruptionLevel(path, "up"));
    });
  }
});
