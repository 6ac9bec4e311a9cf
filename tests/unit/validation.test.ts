import { expect } from "chai";
import * as fc from "fast-check";
import type { SetSpec } from "../../spec/resolved";
import { validateSetRules } from "../../spec/set-rules";
import { UNKNOWN } from "../../spec/unknown";
import { formatValidationErrors, validate } from "../../spec/validate";
import { buildSetArgs, OPEN_PORT, SSH_KEY } from "../support/args";

const DATACENTER = "00000000-0000-4000-8000-000000000001";

function getErrors(overrides: any): string[] {
  const { value, errors } = validate<SetSpec>("ServerSet", buildSetArgs(DATACENTER, overrides));
  return validateSetRules(value, errors).map(({ path, reason }) => `${path}: ${reason}`);
}

const withNic = (nic: any) => ({ nics: [{ name: "data", lan: 1, ...nic }] });
const withRule = (rule: any) => withNic({ firewallRules: [{ ...OPEN_PORT, ...rule }] });
const RULE = "nics[0].firewallRules[0]";

describe("argument validation", () => {
  it("fills in defaults without mutating its input", () => {
    const args = buildSetArgs(DATACENTER, { identityConfigMap: {} });
    const before = structuredClone(args);
    const { value, errors } = validate<SetSpec>("ServerSet", args);
    expect(errors).to.deep.equal([]);
    expect(value.identityConfigMap).to.deep.equal({ name: "config-lease", keyName: "identity" });
    expect(value.updatePolicy.maxUnavailable).to.equal(1);
    expect(value.nics[0].dhcp).to.equal(true);
    expect(args).to.deep.equal(before);
  });

  it("gives an override no defaults, which would hide the set's values", () => {
    const args = buildSetArgs(DATACENTER, { canary: { replicas: 1, bootVolume: { image: "debian:12" } } });
    expect(validate<SetSpec>("ServerSet", args).value.canary?.bootVolume).to.deep.equal({ image: "debian:12" });
  });

  it("reports all errors at once, each with its path", () => {
    const errors = getErrors({
      datacenterId: "prod",
      server: { cores: 0, ram: 1000 },
      bootVolume: { image: undefined },
      ...withRule({ portRangeEnd: 1 }),
    });
    expect(errors).to.have.members([
      "datacenterId: must be an IONOS id (a UUID in lower case)",
      "server.cores: must be a whole number from 1 to 256",
      "server.ram: must be a multiple of 256 from 256 up, in MB",
      "bootVolume.image: is required",
      `${RULE}.portRangeEnd: must be at least portRangeStart (5432).`,
    ]);
  });

  const invalidCases: [title: string, overrides: any, expectedError: string][] = [
    ["a misspelt key", { healthcheck: {} }, 'healthcheck: is not an argument. Did you mean "healthCheck"?'],
    [
      "a misspelt required key",
      { server: { cores: undefined, core: 2 } },
      'server.core: is not an argument. Did you mean "cores"?',
    ],
    ["a key in snake case", { bootVolume: { user_data: "x" } }, 'Did you mean "userData"?'],
    ["another tool's name for a field", { bootVolume: { diskType: "SSD" } }, 'Did you mean "type"?'],
    [
      "a key that resembles none",
      { stateMap: { name: "a", colour: 1 } },
      "stateMap.colour: is not an argument. Use name, namespace.",
    ],
    ["a number as text", { replicas: "2" }, "replicas: must be a whole number from 1 to 1000"],
    ["too many replicas", { replicas: 1001 }, "replicas: must be a whole number from 1 to 1000"],
    ["a flag as text", withNic({ dhcp: "false" }), "nics[0].dhcp: must be true or false"],
    ["a choice in the wrong case", withRule({ protocol: "tcp" }), `${RULE}.protocol: must be one of TCP, UDP,`],
    ["an unknown zone", { bootVolume: { availabilityZone: "A" } }, "must be one of AUTO, ZONE_1, ZONE_2, ZONE_3"],
    ["LAN 0", withNic({ lan: 0 }), "nics[0].lan: must be a whole number from 1 up, or text"],
    ["a negative budget", { updatePolicy: { maxUnavailable: -1 } }, 'from 0 up, or a percentage such as "25%"'],
    ["a timeout of 0", { timeouts: { readySeconds: 0 } }, "readySeconds: must be a number above 0, up to 86400"],
    ["an empty list of zones", { zones: [] }, "zones: must be a list of 1 to 1000 entries"],
    ["a hole in a list", { nics: [null] }, "nics[0]: must be an object"],
    [
      "a port past the last",
      withRule({ portRangeEnd: 65536 }),
      `${RULE}.portRangeEnd: must be a whole number from 1 to 65535`,
    ],
    ["half a port range", withRule({ portRangeEnd: undefined }), "For one port, set it to 5432 too."],
    ["ports on ICMP", withRule({ protocol: "ICMP" }), "ICMP has no ports."],
    [
      "a malformed block",
      withRule({ sourceIp: "10.0.0.0/33" }),
      `${RULE}.sourceIp: must be an IP address or a CIDR block`,
    ],
    ["an empty source, which IONOS might take for any", withRule({ sourceIp: "" }), `${RULE}.sourceIp: must be an IP`],
    ["mixed address families", withRule({ sourceIp: "10.0.0.1", targetIp: "::1" }), `${RULE}.targetIp: must be IPv4`],
    ["a name with a line break", withRule({ name: "a\nb" }), `${RULE}.name: must be one line`],
    [
      "a Kubernetes-style label",
      { server: { labels: { "app/name": "db" } } },
      "server.labels.app/name: the key must be",
    ],
    ["a CPU family on shared cores", { server: { type: "VCPU", cpuFamily: "AMD_EPYC" } }, "a VCPU server takes none"],
    [
      "the path of a key",
      { bootVolume: { sshKeys: ["~/.ssh/id.pub"] } },
      "bootVolume.sshKeys[0]: must be one public key",
    ],
    ["two keys in one entry", { bootVolume: { sshKeys: [`${SSH_KEY}\r\n${SSH_KEY}`] } }, "must be one public key"],
    ["two keys with Mac line ends", { bootVolume: { sshKeys: [`${SSH_KEY}\r${SSH_KEY}`] } }, "must be one public key"],
    ["a health check of no kind", { healthCheck: {} }, "healthCheck: needs either tcp or http."],
  ];
  for (const [title, overrides, expectedError] of invalidCases) {
    it(`names ${title}, once`, () => {
      const errors = getErrors(overrides);
      expect(errors, errors.join("\n")).to.have.length(1);
      expect(errors[0]).to.include(expectedError);
    });
  }

  it("refuses NaN, where leaving it out would open every port", () => {
    expect(getErrors(withRule({ portRangeStart: Number.NaN, portRangeEnd: Number.NaN }))).to.have.length(2);
    expect(getErrors({ updatePolicy: { minReadySeconds: Number.NaN } })).to.have.length(1);
  });

  it("accepts null for not set, port 65535, and a key file however it was saved", () => {
    const bootVolume = { userData: null, sshKeys: [`\uFEFF${SSH_KEY}\r\n`, `from="10.0.0.1" ${SSH_KEY}`] };
    expect(getErrors({ bootVolume, stateMap: null, ...withRule({ portRangeEnd: 65535 }) })).to.deep.equal([]);
  });

  it("quotes no password or key that it rejects", () => {
    const sshKeys = ["-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2"];
    const errors = getErrors({ bootVolume: { imagePassword: "hunter2!", sshKeys }, kubernetes: "hunter2" });
    expect(errors).to.have.length(2);
    expect([...errors, ...getErrors({ bootVolume: { sshKeys } })].join()).not.to.include("hunter2");
  });

  it("skips unknowns at any depth, and still reports the rest", () => {
    const unknown = {
      datacenterId: UNKNOWN,
      healthCheck: UNKNOWN,
      ...withNic({ lan: UNKNOWN, ips: [[UNKNOWN], UNKNOWN] }),
    };
    expect(getErrors({ ...unknown, server: { cores: UNKNOWN } })).to.deep.equal([]);
    expect(getErrors({ ...unknown, server: { cores: UNKNOWN, ram: 1 } })).to.have.length(1);
  });

  it("takes a time zone by its name, and not from a time", () => {
    const getTimeZoneErrors = (timeZone: string) =>
      getErrors({ updatePolicy: { maintenanceWindows: [{ start: "02:00", durationMinutes: 60, timeZone }] } });
    expect(getTimeZoneErrors("Europe/Berlin")).to.deep.equal([]);
    for (const timeZone of ["Berlin", "02:00Z", "2027-01-01T02:00[Asia/Tokyo]"])
      expect(getTimeZoneErrors(timeZone).join(), timeZone).to.match(/\.timeZone: .*IANA time zone/);
  });

  it("answers any value in any argument with errors, never with a crash", async () => {
    const keys = ["replicas", "nics", "dataVolumes", "zones", "canary", "replicaOverrides", "healthCheck"];
    const more = ["updatePolicy", "switchover", "substitutions", "autoscaling", "loadBalancers", "adopt", "stateMap"];
    await fc.assert(
      fc.property(fc.constantFrom(...keys, ...more), fc.jsonValue({ maxDepth: 3 }), (key, value) => {
        for (const expectedError of getErrors({ [key]: value }))
          expect(expectedError).not.to.match(/must be .*undefined/);
      }),
      { numRuns: 1000 },
    );
  });

  it("lists at most 50 errors", () => {
    const errors = Array.from({ length: 60 }, (_, i) => ({ path: `zones[${i}]`, reason: "is wrong" }));
    const lines = formatValidationErrors(errors).split("\n");
    expect([lines.length, lines[0], lines.at(-1)]).to.deep.equal([52, "60 errors:", "  - and 10 more"]);
  });
});
