import { expect } from "chai";
import * as fc from "fast-check";
import { listSubstitutionAddresses } from "../../spec/addresses";
import type { SetSpec } from "../../spec/resolved";
import { validateSetRules } from "../../spec/set-rules";
import { formatValidationErrors, validate } from "../../spec/validate";
import { buildSetArgs } from "../support/args";

function getErrorText(overrides: object): string {
  const { value, errors } = validate<SetSpec>(
    "ServerSet",
    buildSetArgs("00000000-0000-4000-8000-000000000001", overrides),
  );
  const all = validateSetRules(value, errors);
  return all.length > 0 ? formatValidationErrors(all) : "";
}

const buildSubstitutionArgs = (overrides: object) => ({
  substitutions: [{ key: "$ip", type: "ipv4Address", ...overrides }],
});
const buildNic = (overrides: object) => ({ name: "data", lan: 1, ...overrides });
const buildPremiumVolumes = (count: number) =>
  Array.from({ length: count }, (_, i) => ({ name: `d${i}`, size: 10, type: "SSD" }));

describe("the arguments of stateful replicas", () => {
  const invalidCases: [string, object, string][] = [
    [
      "a full CIDR",
      { replicas: 3, ...buildSubstitutionArgs({ cidr: "10.0.0.0/30" }) },
      "substitutions[0].cidr: is full: it has addresses for 2 of 3 replicas. Use a larger block.",
    ],
    ["a CIDR with no host", buildSubstitutionArgs({ cidr: "10.0.0.1/32" }), "it has addresses for 0 of 2 replicas"],
    [
      "a CIDR of the other family",
      buildSubstitutionArgs({ cidr: "fd00::/64" }),
      "substitutions[0].cidr: must be an IPv4 block",
    ],
    [
      "too few listed addresses",
      buildSubstitutionArgs({ addresses: ["10.0.0.1"] }),
      "substitutions[0].cidr: is required, unless",
    ],
    [
      "one address in two spellings",
      buildSubstitutionArgs({ type: "ipv6Address", addresses: ["fd00::a", "FD00:0::A"] }),
      'substitutions[0].addresses[1]: "fd00::a" is used twice',
    ],
    [
      "too few fixed addresses",
      { nics: [buildNic({ ips: ["10.0.0.1"] })] },
      "nics[0].ips: has addresses for 1 of 2 replicas. Give one entry for each replica.",
    ],
    [
      "one floating address on two NICs",
      { nics: ["a", "b"].map((name) => buildNic({ name, reservePublicIp: true, floatingIp: "192.0.2.1" })) },
      'nics[1].floatingIp: "192.0.2.1 on LAN 1" is used twice',
    ],
    [
      "a floating address without fixed ones",
      { nics: [buildNic({ floatingIp: "AUTO" })] },
      "nics[0].floatingIp: needs each replica to have a fixed address as well. Add ips or reservePublicIp.",
    ],
    [
      "a fifth SSD Premium volume",
      { bootVolume: { type: "SSD Premium" }, dataVolumes: buildPremiumVolumes(4) },
      'dataVolumes: a server takes at most 4 SSD Premium volumes (type "SSD" is one), and with the boot volume there are 5. Use "SSD Standard" for some.',
    ],
    [
      "a fifth SSD Premium volume that an override brings",
      { dataVolumes: buildPremiumVolumes(4), replicaOverrides: { 1: { bootVolume: { type: "SSD" } } } },
      "at most 4 SSD Premium volumes",
    ],
    [
      "an override of no replica",
      { replicaOverrides: { 2: { restart: "1" } } },
      "replicaOverrides[2]: names no replica",
    ],
    [
      "a switchover without an identity ConfigMap",
      { switchover: { type: "wait" } },
      "switchover.type: waits for the ACTIVE role to move",
    ],
    ["a hook on an unknown NIC", { beforeStop: { port: 80, nic: "wan" } }, "beforeStop.nic: must be one of data."],
    [
      "a surge with data volumes",
      { dataVolumes: buildPremiumVolumes(1), updatePolicy: { maxSurge: 1 } },
      "updatePolicy.maxSurge: runs two servers for one replica, but only one can hold dataVolumes",
    ],
  ];
  for (const [title, overrides, reason] of invalidCases) {
    it(`may not have ${title}`, () => {
      expect(getErrorText(overrides)).to.include(reason).and.not.include("\n");
    });
  }

  it("may use up a CIDR and the four SSD Premium volumes", () => {
    expect(
      getErrorText({ ...buildSubstitutionArgs({ cidr: "10.0.0.0/30" }), dataVolumes: buildPremiumVolumes(4) }),
    ).to.equal("");
  });
});

describe("the addresses of a substitution", () => {
  const listAddresses = (cidr: string, count: number, addresses?: string[]) =>
    listSubstitutionAddresses({ key: "$ip", type: "ipv4Address", cidr, addresses }, count);

  it("start after the network address for IPv4, and at it for IPv6", () => {
    expect(listAddresses("10.0.0.77/23", 257).slice(-3)).to.eql(["10.0.0.255", "10.0.1.0", "10.0.1.1"]);
    expect(listAddresses("fd1d:15db::/64", 2)).to.eql(["fd1d:15db::", "fd1d:15db::1"]);
  });

  it("are all different, ignore the count, and move only where a listed address replaces them", async () => {
    const listed = fc.uniqueArray(
      fc.integer({ min: 1, max: 20 }).map((host) => `10.0.0.${host}`),
      { maxLength: 6 },
    );
    await fc.assert(
      fc.property(listed, fc.integer({ min: 1, max: 14 }), (addresses, count) => {
        const all = listAddresses("10.0.0.0/28", 14, addresses);
        expect(new Set(all).size).to.equal(14);
        expect(listAddresses("10.0.0.0/28", count, addresses)).to.eql(all.slice(0, count));
        for (const [index, usual] of listAddresses("10.0.0.0/28", 14).entries()) {
          if (index < addresses.length) expect(all[index]).to.equal(addresses[index]);
          else if (!addresses.includes(usual)) expect(all[index]).to.equal(usual);
        }
      }),
    );
  });
});
