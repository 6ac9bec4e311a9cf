import { gzipSync } from "node:zlib";
import { expect } from "chai";
import { stringify } from "yaml";
import { UsageError } from "../../cli/errors";
import { parseUserData } from "../../provider/cloud-init";
import { runServerset } from "../cli/run";
import {
  applyEdits,
  BACK_LAN,
  BOOT,
  buildObject,
  buildSetManifest,
  convertInput,
  DATACENTER_ID,
  extractSetArgs,
  getTypeErrors,
  NIC,
  PASSWORD,
  SERVER,
  toBase64,
} from "./support";

const DATACENTER = "spec.forProvider.datacenterConfig";
const OTHER_ID = "22222222-2222-4222-8222-222222222222";
const SUBSTITUTION = { key: "$ip", type: "ipv4Address", unique: true, options: { cidr: "10.1.0.0/24" } };

describe("convert", () => {
  const programs: string[] = [];
  function convertAndRecord(input: string | any[], options = {}) {
    const conversion = convertInput(input, options);
    programs.push(conversion.program);
    const noteText = conversion.notes.map(({ field, text }) => `${field}: ${text}`).join("\n");
    return { ...conversion, noteText, args: extractSetArgs(conversion.program)[0] };
  }
  const withRules = (firewallRules: any[], more = {}) =>
    buildSetManifest({ [`${NIC}.firewallActive`]: true, [`${NIC}.firewallRules`]: firewallRules, ...more });
  function getConversionError(input: string | any[]): string {
    try {
      convertInput(input);
    } catch (error) {
      expect(error).to.be.instanceOf(UsageError);
      expect(error.message).not.to.include(PASSWORD);
      return error.message;
    }
    throw new Error("It was converted");
  }

  after("every program that these tests printed type-checks", () => expect(getTypeErrors(programs)).to.equal(""));

  describe("reading", () => {
    const plain = [buildSetManifest(), BACK_LAN];
    const text = plain.map((item) => stringify(item)).join("---\n");
    const list = { apiVersion: "v1", kind: "List", items: plain };

    for (const [form, input] of Object.entries({
      "a YAML list": stringify(list),
      "a JSON list": JSON.stringify(list, undefined, "\t"),
      "a bare JSON array": JSON.stringify(plain),
      "CRLF and a byte order mark": `\uFEFF${text.replaceAll("\n", "\r\n")}`,
      "bare CR": `# head\n${text}`.replaceAll("\n", "\r"),
      "comments and empty documents": `# head\n---\n---\n${text}---\n# tail\n`,
      "the same objects twice": `${text}---\n${text}`,
      "yes for true": text.replace("dhcp: true", "dhcp: yes"),
    })) {
      it(`gives the same program for ${form}`, () =>
        expect(convertInput(input).program).to.equal(convertAndRecord(plain).program));
    }

    it("accepts a mapping of 40,000 keys, and finds a duplicate at its end", () => {
      const entries = Array.from({ length: 40_000 }, (_, i) => `  key${i}: a\n`).join("");
      const input = `${text}---\napiVersion: v1\nkind: ConfigMap\ndata:\n${entries}`;
      expect(convertInput(input).program).to.equal(convertInput(plain).program);
      expect(getConversionError(`${input}  key0: b\n`)).to.include(
        `line ${input.split("\n").length}: a key occurs twice`,
      );
    });

    it("follows anchors and merge keys, and keeps a MAC address of digits as text", () => {
      const nics = `
          - &nic {name: a, lanReference: back, dhcp: false, firewallActive: true, firewallRules: [{protocol: ANY, sourceMac: 12:34:56:12:34:56}]}
          - {<<: *nic, name: b}`;
      const { args } = convertAndRecord(
        stringify(buildSetManifest({ [`${SERVER}.nics`]: "NICS" })).replace("NICS", nics),
      );
      expect(args.nics.map(({ name }) => name)).to.deep.equal(["a", "b"]);
      expect(args.nics[1].firewallRules).to.deep.equal([{ protocol: "ANY", sourceMac: "12:34:56:12:34:56" }]);
    });

    it("takes a stateful set from the cluster as one set, without the objects inside it", () => {
      const owned = { "metadata.ownerReferences": [{ kind: "StatefulServerSet", name: "pair", controller: true }] };
      const inner = buildSetManifest({ "metadata.name": "db", ...owned });
      const outer = buildSetManifest(
        { "spec.forProvider.lans": [{ metadata: { name: "back" } }] },
        "StatefulServerSet",
      );
      const { program, args, noteText } = convertAndRecord([inner, outer, applyEdits(BACK_LAN, owned)]);
      expect(extractSetArgs(program)).to.have.length(1);
      expect(args.nics[0].lan).to.equal("back");
      expect(noteText).not.to.include("Not converted");
      expect(getConversionError([inner])).to.include("is a part of StatefulServerSet/pair");
    });
  });

  describe("references", () => {
    const datacenters = [
      buildObject("Datacenter", "main", { "metadata.labels.env": "prod", "status.atProvider.datacenterId": OTHER_ID }),
      buildObject("Datacenter", "spare", { "metadata.labels.env": "test", "spec.forProvider.location": "de/txl" }),
    ];
    const buildManifests = (config: any) => [buildSetManifest({ [DATACENTER]: config }), ...datacenters];

    it("resolve to a datacenter's id by name or by label", () => {
      expect(convertAndRecord(buildManifests({ datacenterIdRef: { name: "main" } })).args.datacenterId).to.equal(
        OTHER_ID,
      );
      expect(
        convertAndRecord(buildManifests({ datacenterIdSelector: { matchLabels: { env: "prod" } } })).args.datacenterId,
      ).to.equal(OTHER_ID);
      const both = { datacenterId: DATACENTER_ID, datacenterIdRef: { name: "main" } };
      expect(convertAndRecord(buildManifests(both)).args.datacenterId).to.equal(DATACENTER_ID);
    });

    it("become config where the input has no id", () => {
      const { args, config } = convertAndRecord(buildManifests({ datacenterIdRef: { name: "spare" } }));
      expect([args.datacenterId, args.nics[0].lan]).to.deep.equal(["<datacenterId>", "<backLan>"]);
      expect(config[0].description).to.equal("the id of Datacenter/spare (de/txl)");
    });

    it("are rejected where a selector matches two objects", () => {
      expect(getConversionError(buildManifests({ datacenterIdSelector: { matchControllerRef: false } }))).to.include(
        "matches Datacenter/main and Datacenter/spare",
      );
    });

    it("resolve to a LAN's id, or else to its name in IONOS", () => {
      const withExternalName = (name: string) => ({
        ...BACK_LAN,
        metadata: { name: "back", annotations: { "crossplane.io/external-name": name } },
      });
      const lans = [
        BACK_LAN,
        withExternalName("back"),
        withExternalName("7"),
        applyEdits(BACK_LAN, { "status.atProvider.lanId": "4" }),
      ];
      expect(lans.map((lan) => convertAndRecord([buildSetManifest(), lan]).args.nics[0].lan)).to.deep.equal([
        "private",
        "private",
        7,
        4,
      ]);
    });

    it("resolve to the output of the set that owns a LAN, and each set has its own password", () => {
      const lans = [{ metadata: { name: "other" } }, { metadata: { name: "back" } }];
      const owner = buildSetManifest(
        { "metadata.name": "2-fs", "spec.forProvider.template.metadata.name": "fs", "spec.forProvider.lans": lans },
        "StatefulServerSet",
      );
      const { program, config } = convertAndRecord([buildSetManifest(), owner]);
      expect(extractSetArgs(program)[1].nics[0].lan.value).to.equal(2);
      expect(config.map(({ key }) => key)).to.deep.equal(["the2FsImagePassword", "pairImagePassword"]);
    });

    it("treat an empty selector as matching any object", () => {
      const rule = { protocol: "ANY", sourceIpConfig: { ipBlockConfig: { ipBlockIdSelector: {}, index: 0 } } };
      const block = buildObject("IPBlock", "office", { "status.atProvider.ips": ["192.0.2.8"] });
      expect(convertAndRecord([withRules([rule]), block]).args.nics[0].firewallRules[0].sourceIp).to.equal("192.0.2.8");
    });

    it("never open a rule to all because its IP block is not known", () => {
      const from = (name?: string) => ({
        name: name ?? "open",
        protocol: "TCP",
        sourceIpConfig: { ipBlockConfig: name ? { ipBlockIdRef: { name }, index: 1 } : { index: 0 } },
      });
      const block = buildObject("IPBlock", "office", { "status.atProvider.ips": ["192.0.2.8", "192.0.2.9"] });
      const { args } = convertAndRecord([withRules([from("office"), from("lost"), from()]), block]);
      expect(args.nics[0].firewallRules.map(({ sourceIp }) => sourceIp)).to.deep.equal([
        "192.0.2.9",
        "<lostIp1>",
        undefined,
      ]);
    });
  });

  describe("what guests see", () => {
    it("keeps names, hostnames and PCI slot variables", () => {
      expect(convertAndRecord([buildSetManifest()]).args).to.include({
        name: "db",
        hostnameStyle: "crossplane",
        pciSlots: true,
        addEnvironment: true,
      });
    });

    it("keeps the addresses that the status reports, by index, and gives a free one to a replica without", () => {
      const status = (replicaIndex: number, $ip: string) => ({ replicaIndex, substitutionReplacement: { $ip } });
      const getAddresses = (statuses: any[]) =>
        convertAndRecord([
          buildSetManifest({
            "spec.forProvider.replicas": 3,
            [`${BOOT}.substitutions`]: [SUBSTITUTION],
            "status.atProvider.replicaStatus": statuses,
          }),
        ]).args.substitutions[0].addresses;
      expect(getAddresses([status(2, "10.1.0.1"), status(0, "10.1.0.9")])).to.deep.equal([
        "10.1.0.9",
        "10.1.0.2",
        "10.1.0.1",
      ]);
      expect(getAddresses([status(1, "10.1.0.2"), status(0, "10.1.0.1")])).to.equal(undefined);
    });

    it("points to the cluster for missing addresses only if Crossplane can have recorded them", () => {
      const getNoteText = (key: string) =>
        convertAndRecord([buildSetManifest({ [`${BOOT}.substitutions`]: [{ ...SUBSTITUTION, key }] })], { adopt: true })
          .noteText;
      expect(getNoteText("__ipv4Address")).to.include("Convert the object from the cluster");
      expect(getNoteText("$ip"))
        .to.include("Crossplane records no addresses for the key $ip")
        .and.include("compare with the guests")
        .and.not.include("from the cluster");
    });

    it("gives all replicas one address for a substitution that is not unique", () => {
      const userData = toBase64("#cloud-config\nvip: $ip\n");
      const set = buildSetManifest({
        [`${BOOT}.substitutions`]: [{ ...SUBSTITUTION, unique: false }],
        [`${BOOT}.userData`]: userData,
      });
      expect(convertAndRecord([set], { inlineUserData: true }).args.bootVolume.userData).to.include("vip: 10.1.0.1");
      const [args] = extractSetArgs(convertAndRecord([set]).program, { userData });
      expect(args.bootVolume.userData.value).to.equal("#cloud-config\nvip: 10.1.0.1\n");
      expect(args.substitutions).to.equal(undefined);
    });

    it("turns on nothing that Crossplane ignored, and notes it", () => {
      const rules = [
        { name: "out", protocol: "ANY", type: "EGRESS" },
        { name: "ping", protocol: "ICMP", icmpType: 0 },
      ];
      const off = convertAndRecord([
        withRules(rules, { [`${NIC}.firewallActive`]: false, [`${NIC}.dhcpv6`]: true }),
        BACK_LAN,
      ]);
      expect(off.args.nics).to.deep.equal([{ name: "data", lan: "private", dhcp: true }]);
      expect(off.noteText).to.include("nics[0].firewallRules: not carried").and.include("nics[0].dhcpv6: not carried");
      const on = convertAndRecord([withRules(rules)]);
      expect(on.args.nics[0].firewallRules).to.deep.equal([{ name: "ping", protocol: "ICMP" }]);
      expect(on.noteText).to.include("firewallRules[0]: not carried").and.include("icmpType: not carried");
      const half = convertAndRecord([buildSetManifest({ "spec.forProvider.identityConfigMap.name": "lease" })]);
      expect(half.args.identityConfigMap).to.equal(undefined);
      expect(half.noteText).to.include("replica 0 for ACTIVE");
    });

    it("keeps a name that rules share", () => {
      const rules = [22, 80].map((port) => ({ name: "in", protocol: "TCP", portRangeStart: port, portRangeEnd: port }));
      expect(convertAndRecord([withRules(rules)]).args.nics[0].firewallRules.map(({ name }) => name)).to.deep.equal([
        "in",
        "in",
      ]);
    });
  });

  describe("secrets and text", () => {
    it("prints neither the password nor the user data, not even from kubectl's copy in an annotation", () => {
      const userData = toBase64(`#cloud-config\nruncmd: [redis-cli -a ${PASSWORD}]\n`);
      const set = buildSetManifest({ [`${BOOT}.userData`]: userData });
      set.metadata.annotations = { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(set) };
      const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "token" }, stringData: { a: PASSWORD } };
      const conversion = convertAndRecord([set, BACK_LAN, secret]);
      expect(JSON.stringify(conversion)).not.to.include(PASSWORD).and.not.include(userData);
      expect(conversion.config.map(({ key, secret }) => [key, secret])).to.deep.equal([
        ["userData", true],
        ["imagePassword", true],
      ]);
    });

    it("inlines user data on request, with not a byte changed", () => {
      // biome-ignore lint/suspicious/noTemplateCurlyInString: it must stay text
      const text = "#cloud-config\nruncmd:\n  - |\n    echo `id` ${HOME} \\n $$ é\u2028 \n\n    \t*/ \\\n";
      for (const encoded of [
        toBase64(text),
        gzipSync(text).toString("base64"),
        toBase64(text.replaceAll("\n", "\r\n")),
      ]) {
        const { args } = convertAndRecord([buildSetManifest({ [`${BOOT}.userData`]: encoded })], {
          inlineUserData: true,
        });
        expect(parseUserData(args.bootVolume.userData).canonical.toString()).to.equal(text.trimEnd());
      }
    });

    it("keeps quotes and line breaks of a manifest out of the code", () => {
      const artifact = '"\n\u2028throw 1;//`';
      const { args } = convertAndRecord([
        buildSetManifest({ [`${NIC}.vnetId`]: artifact, [DATACENTER]: { datacenterIdRef: { name: artifact } } }),
      ]);
      expect(args.nics[0].vnet).to.equal(artifact);
    });
  });

  it("maps the policies that keep Crossplane from deleting or writing", () => {
    const getPolicies = (spec: any) => {
      const { keepOnDelete = false, observeOnly = false } = convertAndRecord([buildSetManifest(spec)]).args;
      return [keepOnDelete, observeOnly];
    };
    expect(getPolicies({ "spec.managementPolicies": ["*"] })).to.deep.equal([false, false]);
    expect(getPolicies({ "spec.deletionPolicy": "Orphan" })).to.deep.equal([true, false]);
    expect(getPolicies({ "spec.managementPolicies": ["Observe", "Create", "Update"] })).to.deep.equal([true, false]);
    expect(getPolicies({ "spec.managementPolicies": ["Observe"] })).to.deep.equal([true, true]);
    expect(getPolicies({ "spec.managementPolicies": [] })).to.deep.equal([true, true]);
  });

  describe("rejects", () => {
    const bomb = Array.from({ length: 9 }, (_, i) => `a${i + 1}: &a${i + 1} [${`*a${i},`.repeat(9)}]`).join("\n");
    const cases: [string, string | any[], string][] = [
      ["an empty input", "", "It is empty"],
      ["an input without a set", [BACK_LAN], "It has Lan/back"],
      ["text that is no object", "hello", "sets.yaml, line 1: this is not a Kubernetes object"],
      ["broken YAML, without quoting it", `kind: a\nimagePassword: "${PASSWORD}\nb: [`, "not valid YAML"],
      ["two objects without a separator", stringify(BACK_LAN).repeat(2), "line 9: a key occurs twice"],
      ["a no-break space", "kind: a\nspec:\u00a0b\nc: d\n", "Line 2 has a no-break space"],
      ["a code fence", "```yaml\nkind: a\n```\n", "Line 1 has a Markdown code fence"],
      [
        "a kind in the wrong case",
        JSON.stringify([BACK_LAN, buildObject("lan", "a")]),
        "item 2: the kind is spelt Lan",
      ],
      ["an alias without its anchor", `imagePassword: *${PASSWORD}`, "no matching anchor"],
      ["aliases that expand without bound", `a0: &a0 x\n${bomb}`, "aliases expand"],
      ["too many aliases", `a: &a x\nb: [${"*a,".repeat(10_001)}]`, "over 10000 aliases"],
      ["a misspelt field", [withRules([{ protocol: "TCP", sourceIPConfig: {} }])], 'Did you mean "sourceIpConfig"?'],
      ["a missing field", [buildSetManifest({ [`${SERVER}.ram`]: undefined })], `${SERVER}.ram: is required`],
      ["a size with a unit", [buildSetManifest({ [`${BOOT}.size`]: "20Gi" })], `${BOOT}.size: must be a number`],
      ["an overlong list", [withRules(Array.from({ length: 1001 }, () => ({})))], "at most 1000 entries"],
      ["too many replicas", [buildSetManifest({ "spec.forProvider.replicas": 1e9 })], "from 1 to 1000"],
      [
        "a DAS boot volume on a server that is not a Cube",
        [buildSetManifest({ [`${BOOT}.type`]: "DAS" })],
        "bootVolume.type: a Cube boots from its own disk",
      ],
      ["two versions of one object", [buildSetManifest(), buildSetManifest({ [`${SERVER}.cores`]: 4 })], "given twice"],
      ["two sets with one server name", [buildSetManifest(), buildSetManifest({ "metadata.name": "b" })], "both name"],
    ];
    for (const [description, input, message] of cases)
      it(description, () => expect(getConversionError(input)).to.include(message));

    it("a set without a template with one error, and not one for each field in it", () => {
      expect(getConversionError([buildSetManifest({ "spec.forProvider.template": undefined })])).to.match(
        /: spec.forProvider.template: is required.$/,
      );
    });
  });

  describe("as a command", () => {
    const input = stringify(buildSetManifest());

    it("reads standard input, and prints the program apart from its notes", async () => {
      const { code, stdout, stderr } = await runServerset(["convert", "--adopt"], { input });
      expect([code, stdout]).to.deep.equal([0, convertInput(input, { adopt: true }).program]);
      expect(extractSetArgs(stdout)[0].adopt).to.equal(true);
      expect(stderr).to.include("pulumi config set --secret imagePassword").and.include("Make Crossplane release");
    });

    it("prints all as JSON on request", async () => {
      const { stdout, stderr } = await runServerset(["convert", "--json", "-"], { input });
      expect([JSON.parse(stdout), stderr]).to.deep.equal([convertInput(input), ""]);
    });

    it("exits with 2 and prints no program for bad input", async () => {
      const { code, stdout, stderr } = await runServerset(["convert", "-", "missing.yaml"], { input });
      expect([code, stdout]).to.deep.equal([2, ""]);
      expect(stderr).to.include("Cannot read missing.yaml");
    });
  });
});
