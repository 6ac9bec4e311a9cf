// Crossplane's own CRDs and examples, which this project does not redistribute.
import { readFileSync } from "node:fs";
import { expect } from "chai";
import { parse } from "yaml";
import { UsageError } from "../../cli/errors";
import { imageIds } from "../../simulator";
import { SSH_KEY } from "../support/args";
import { closeFixtures, createFixture } from "../support/fixture";
import { startCluster } from "../support/kubernetes";
import { getSharedPath, requireShared } from "../support/shared";
import { expectSuccess } from "../support/stack";
import {
  applyEdits,
  BACK_LAN,
  BOOT,
  buildObject,
  buildSetManifest,
  convertInput,
  DATACENTER_ID,
  getTypeErrors,
  loadProgram,
  NIC,
  PASSWORD,
  SERVER,
  toBase64,
} from "./support";

const IDS = [DATACENTER_ID, "22222222-2222-4222-8222-222222222222"];
const SNAPSHOT_ID = "33333333-3333-4333-8333-333333333333";

/** Two values for each field for which the type does not give valid ones. */
const SAMPLES: Record<string, unknown[]> = {
  datacenterId: IDS,
  ipBlockId: IDS,
  image: [imageIds.ubuntu2204, imageIds.ubuntu2404],
  imagePassword: [PASSWORD, "another1"],
  sshKeys: [[SSH_KEY], [`${SSH_KEY}2`]],
  userData: [toBase64("#cloud-config\nip: one\n"), toBase64("#cloud-config\nip: two\n")],
  options: [{ cidr: "10.1.0.0/24" }, { cidr: "10.2.0.0/24" }],
  cpuFamily: ["INTEL_ICELAKE", "AMD_EPYC"],
  ram: [2048, 4096],
  size: [20, 30],
  index: [0, 1],
  lanReference: ["back", "front"],
  ip: ["192.0.2.1", "192.0.2.0/24"],
  sourceMac: ["02-00-00-00-00-01", "02:00:00:00:00:02"],
  portRangeStart: [22, 23],
  portRangeEnd: [80, 81],
  ipv6cidr: ["AUTO", "2001:db8::/64"],
  managementPolicies: [["*"], ["Observe"]],
};

const RULE = `${NIC}.firewallRules[0]`;

/** What else a manifest needs for a field to mean something. */
function getPrerequisiteEdits(path: string): Record<string, unknown> {
  const block = path.match(/^.*ipBlockConfig/)?.[0];
  const settings: [RegExp, Record<string, unknown>][] = [
    [/datacenterId(Ref|Selector)/, { "spec.forProvider.datacenterConfig": {} }],
    [/Selector/, { [path.replace(/Selector.*/, "Selector.matchLabels")]: { label: "one" } }],
    [/firewall(Type|Rules)/, { [`${NIC}.firewallActive`]: true, [`${NIC}.firewallType`]: "BIDIRECTIONAL" }],
    [/ipBlockConfig\.index/, { [`${block}.ipBlockId`]: IDS[0] }],
    [/portRange/, { [`${RULE}.portRangeStart`]: 22, [`${RULE}.portRangeEnd`]: 80 }],
    [/icmp/, { [`${RULE}.protocol`]: "ICMP" }],
    [/identityConfigMap/, { "spec.forProvider.identityConfigMap": { name: "one", namespace: "one", keyName: "one" } }],
    [/substitutions\[0\]\.type/, { [`${BOOT}.substitutions[0].unique`]: true }],
  ];
  return Object.assign({}, ...settings.filter(([pattern]) => pattern.test(path)).map(([, edits]) => edits));
}

const OBJECTS = [
  applyEdits(BACK_LAN, { "spec.forProvider.ipv6Cidr": "AUTO" }),
  ...["one", "two"].flatMap((name, i) => {
    // Owned by something else than the set, which matchControllerRef then tells apart.
    const metadata = { name, labels: { label: name }, ownerReferences: [{ kind: "X", name: "x", controller: true }] };
    const ips = [`192.0.2.1${i}`, `192.0.2.2${i}`];
    return [
      buildObject("Datacenter", name, { metadata, "status.atProvider.datacenterId": IDS[i] }),
      buildObject("IPBlock", name, { metadata, "status.atProvider": { ipBlockId: IDS[i], ips } }),
    ];
  }),
];

function getSampleValues(key: string, node: any): unknown[] {
  const byType = {
    string: ["one", "two"],
    integer: [2, 3],
    boolean: [true, false],
    array: [["one"], ["two"]],
    object: [{ label: "one" }, { label: "two" }],
  };
  return SAMPLES[key] ?? node.enum?.slice(0, 2) ?? byType[node.type];
}

interface Leaf {
  path: string;
  values: unknown[];
  isRequired: boolean;
  /** The required fields beside it and beside its ancestors. */
  siblings: Record<string, unknown>;
}

function listLeaves(node: any, path: string, inherited: Record<string, unknown> = {}, isRequired = true): Leaf[] {
  if (node.items?.properties) return listLeaves(node.items, `${path}[0]`, inherited);
  if (!node.properties)
    return [{ path, values: getSampleValues(path.split(".").pop(), node), isRequired, siblings: inherited }];
  const required: string[] = node.required ?? [];
  const own = required
    .flatMap((key) => listLeaves(node.properties[key], `${path}.${key}`))
    .filter((leaf) => isNeeded(node, path, leaf.path));
  const siblings = { ...inherited, ...Object.fromEntries(own.map((leaf) => [leaf.path, leaf.values[0]])) };
  return Object.entries(node.properties).flatMap(([key, child]) =>
    listLeaves(child, `${path}.${key}`, siblings, required.includes(key)),
  );
}

/** Whether every step from `node` down to the leaf is a required field. */
function isNeeded(node: any, from: string, path: string): boolean {
  const keys = path.slice(from.length + 1).split(".");
  return Boolean(keys.reduce((inner, key) => inner?.required?.includes(key) && inner.properties[key], node));
}

function listCrdLeaves(kind: string): Leaf[] {
  const crd = parse(readFileSync(getSharedPath("crossplane", `${kind.toLowerCase()}s.crd.yaml`), "utf8"));
  return listLeaves(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec, "spec");
}

function buildEdits({ path, siblings }: Leaf, value: unknown): Record<string, unknown>[] {
  const { "spec.forProvider.datacenterConfig": reset, ...setting } = getPrerequisiteEdits(path);
  const isIpv6 = value === "ipv6Address";
  return [
    reset ? { "spec.forProvider.datacenterConfig": reset } : {},
    siblings,
    setting,
    isIpv6 ? { [`${BOOT}.substitutions[0].options.cidr`]: "fd00::/64" } : {},
    { [path]: value },
  ];
}

describe("converting Crossplane's CRDs", () => {
  before(function () {
    requireShared(this);
  });
  afterEach(closeFixtures);

  for (const kind of ["ServerSet", "StatefulServerSet"]) {
    it(`carries over or names every field of a ${kind}, in programs that type-check`, () => {
      const leaves = listCrdLeaves(kind);
      const programs: string[] = [];
      const ignored = leaves.filter((leaf) => {
        const values =
          leaf.isRequired || /portRange|matchLabels|datacenterId$/.test(leaf.path)
            ? leaf.values
            : [...leaf.values, undefined];
        const manifests = values.map((value) => buildEdits(leaf, value).reduce(applyEdits, buildSetManifest({}, kind)));
        // A field with one possible value is compared with a manifest that lacks it.
        if (values.length === 1) manifests.push(buildSetManifest({}, kind));
        const results = manifests.map((manifest) => convertInput([manifest, ...OBJECTS]));
        programs.push(...results.map(({ program }) => program));
        const isNamed = results.some(({ notes }) =>
          notes.some(
            ({ field, text }) => `${leaf.path}.`.startsWith(`${field}.`) && text.startsWith("not carried over"),
          ),
        );
        return !isNamed && new Set(results.map(({ program }) => program)).size === 1;
      });
      expect(leaves.length).to.be.above(80);
      expect(ignored.map(({ path }) => path)).to.deep.equal([]);
      expect(getTypeErrors(programs)).to.equal("");
    });
  }

  it("gives a program that runs, for a manifest with as many of the fields as go together", async () => {
    const cluster = await startCluster();
    const namespace = await cluster.createNamespace();
    const { sim, stack } = await createFixture(
      {},
      { kubernetesPlugin: true, env: { KUBECONFIG: cluster.kubeconfigFile } },
    );
    const { id } = sim.createDatacenter({ lans: [{ name: "private", public: false, ipv6CidrBlock: "AUTO" }] });
    sim.addSnapshot({ id: SNAPSHOT_ID, name: "seed" });
    const data: Record<string, string> = { one: "one-1-0" };
    let written = cluster.setConfigMap(namespace, "one", data);
    sim.on("event", (event) => {
      if (event.type !== "serverBooted") return;
      const name = event.name.slice(0, "one-0-0".length);
      Object.assign(data, { [`${name}-state`]: "VM-RUNNING", [`${name}-timestamp`]: new Date().toISOString() });
      written = written.then(() => cluster.setConfigMap(namespace, "one", data));
    });
    await written;

    const fullest = listCrdLeaves("StatefulServerSet").reduce(
      (manifest, leaf) => {
        const more = buildEdits(leaf, leaf.values[0]).reduce(applyEdits, manifest);
        try {
          convertInput([more, ...OBJECTS]);
          return more;
        } catch (error) {
          if (!(error instanceof UsageError)) throw error;
          return manifest;
        }
      },
      buildSetManifest({}, "StatefulServerSet"),
    );
    const manifest = applyEdits(fullest, {
      "spec.forProvider.datacenterConfig.datacenterId": id,
      "spec.forProvider.volumes[0].spec.image": SNAPSHOT_ID,
      "spec.forProvider.identityConfigMap.namespace": namespace,
      "spec.writeConnectionSecretToRef.namespace": namespace,
      [`${SERVER}.stateMap.namespace`]: namespace,
    });
    stack.config = { imagePassword: { secret: PASSWORD }, userData: { secret: SAMPLES.userData[0] as string } };
    const { outputs } = expectSuccess(await stack.up(loadProgram(convertInput([manifest, ...OBJECTS]).program)));

    const server = sim.servers().find(({ name }) => name === "one-1-0");
    expect(outputs.active.serverId).to.equal(server.id);
    expect(server.properties).to.include({
      cpuFamily: "INTEL_ICELAKE",
      nicMultiQueue: true,
      availabilityZone: "ZONE_2",
    });
    expect(server.labels).to.include({ label: "one" });
    expect(server.nics[0]).to.include({ dhcpv6: true, vnet: "one", firewallActive: true });
    expect(server.nics[0].rules[0]).to.include({ protocol: "ICMP", icmpType: 2, icmpCode: 2 });
    expect(server.volumes.map(({ imageName }) => imageName)).to.have.members(["ubuntu-22.04", "seed"]);
    expect(await cluster.getSecret(namespace, "one")).to.include({ "active.hostname": "one-1-0" });
    expect(stack.stateText()).not.to.include(PASSWORD);
  });

  for (const [file, location, servers] of [
    ["serverset", "de/fra/2", ["server-sample-0-0", "server-sample-1-0"]],
    ["statefulserverset", "de/txl", ["server-name-0-0"]],
  ] as const) {
    it(`gives a program that runs for the ${file} example`, async () => {
      const text = readFileSync(getSharedPath("crossplane", `${file}.example.yaml`), "utf8");
      const KUBECONFIG = (await startCluster()).kubeconfigFile;
      const { sim, stack } = await createFixture({}, { env: { KUBECONFIG } });
      const lans = ["exampleLan", "exampleLan2"].map((name) => ({ name, public: false }));
      const { id } = sim.createDatacenter({ location, lans });
      sim.addImage({ id: text.match(/image: "(.*)"/)[1], name: "example", location });
      stack.config = { datacenterId: id, imagePassword: { secret: PASSWORD } };
      const { program } = convertInput(text);
      expect(program).not.to.include("thisshould");

      expectSuccess(await stack.up(loadProgram(program)));
      expect(sim.servers().map(({ name }) => name)).to.have.members([...servers]);
    });
  }
});
