import { createHash } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect } from "chai";
import { parse } from "yaml";
import {
  containsText,
  type GuestContext,
  parseUserData,
  renderUserData,
  UserDataError,
} from "../../provider/cloud-init";

const HEADER = "#cloud-config\n";
const IDENTITY = "hostname: db-1\nenvironment:\n  hostname: db-1\n";
const CONFIG = `${HEADER}write_files:\n  - path: /etc/motd\n    content: |\n      Grüße\n\n        indented\nruncmd: [ls]\n`;
const SCRIPT = "#!/bin/sh\ncat <<END\n  Grüße\nEND\n";

const toBase64 = (content: string | Buffer) => Buffer.from(content).toString("base64");
const indentText = (text: string, indent = "    ") => text.replace(/^(?=.)/gm, indent);
const getCanonical = (input?: string) => parseUserData(input).canonical.toString();

function render(input: string | undefined, context: Partial<GuestContext> = {}) {
  const result = renderUserData(parseUserData(input), {
    hostname: "db-1",
    substitutions: {},
    addEnvironment: true,
    ...context,
  });
  const bytes = Buffer.from(result.base64, "base64");
  return { bytes, text: bytes.toString(), warnings: result.warnings };
}

function renderConfig(body: string, context: Partial<GuestContext> = {}) {
  const { text, warnings } = render(HEADER + body, context);
  return { values: parse(text, { version: "1.1" }), warnings };
}

function buildMultipart(...entities: string[]) {
  const body = entities.map((entity) => `--B\n${entity}\n`).join("");
  return `Content-Type: multipart/mixed;\n boundary="B"\nMIME-Version: 1.0\n\n${body}--B--\n`;
}

function buildEncodedPart(type: string, content: string | Buffer) {
  return `Content-Type: ${type}\nContent-Transfer-Encoding: base64\n\n${toBase64(content)}`;
}

/** The base64 parts of a message, read without the code under test. */
function parseParts(message: string) {
  const part = /^Content-Type: ([\w/-]+).*\n((?:.+\n)*?)Content-Transfer-Encoding: base64\n\n([\w+/=\n]*)/gm;
  return [...message.matchAll(part)].map(([, type, headers, body]) => {
    const bytes = Buffer.from(body as string, "base64");
    return { type, headers, text: (type?.includes("gzip") ? gunzipSync(bytes) : bytes).toString() };
  });
}

describe("user data", () => {
  describe("canonical form", () => {
    const encodings: Record<string, (text: string) => string> = {
      base64: toBase64,
      "line-wrapped base64": (text) => `\n  ${toBase64(text).replace(/.{20}/g, "$&\r\n  ")}\n`,
      "base64 of base64": (text) => toBase64(toBase64(text)),
      gzip: (text) => toBase64(gzipSync(text)),
      CRLF: (text) => text.replaceAll("\n", "\r\n"),
      CR: (text) => text.replaceAll("\n", "\r"),
      "a byte order mark": (text) => `\uFEFF${text}`,
      "base64 of a Windows file": (text) => toBase64(`\uFEFF${text.replaceAll("\n", "\r\n")}`),
      "a template literal": (text) => `\n${indentText(text)}  `,
      "a template literal indented with tabs": (text) => `\n${indentText(text, "\t\t")}\t`,
      "a template literal that opens with the marker": (text) => `${indentText(text).trimStart()}  `,
    };
    for (const [name, encode] of Object.entries(encodings)) {
      it(`is the same with ${name}`, () => {
        for (const text of [CONFIG, SCRIPT, buildMultipart(`Content-Type: text/cloud-config\n\n${CONFIG}`)]) {
          expect(getCanonical(encode(text))).to.equal(text.trimEnd());
          if (name !== "gzip") expect(render(encode(text)).text).to.equal(render(text).text);
        }
      });
    }

    it("never changes between releases, since that would rebuild every boot volume", () => {
      const input = "\uFEFF\r\n    #cloud-config\r\n    a: |  \r\n      é\r\n  \r\n       \r\n    b: 1\r\n\r\n  ";
      const pinned = "#cloud-config\na: |  \n  é\n\n   \nb: 1";
      expect(getCanonical(input)).to.equal(pinned);
      expect(createHash("sha256").update(parseUserData(input).canonical).digest("hex")).to.equal(
        "4de279faf6943da06b6d8db86c87e9aa0933a207c9b6d6eb8b42a2abcda28964",
      );
      expect([undefined, "", " \n"].map(getCanonical)).to.deep.equal(["", "", ""]);
    });

    it("keeps words that happen to be valid base64", () => {
      for (const text of ["test", "hello world", "password"]) expect(getCanonical(text)).to.equal(text);
    });
  });

  describe("a cloud-config", () => {
    it("gains the hostname and PCI slots under Crossplane's names", () => {
      expect(renderConfig("runcmd: [ls]\n", { pciSlots: { "data-lan-a": 6, mgmt: 7 } })).to.deep.equal({
        values: {
          hostname: "db-1",
          environment: { hostname: "db-1", nic_pcislot_data_lan_a: "6", nic_pcislot_mgmt: "7" },
          runcmd: ["ls"],
        },
        warnings: [],
      });
    });

    it("is generated when there is no user data", () => {
      expect(render(undefined, { substitutions: { renderConfig: "x" } }).text).to.equal(HEADER + IDENTITY);
    });

    it("keeps YAML 1.1 scalars, anchors, duplicates, comments and block text byte for byte", () => {
      const body = "mode: 0644 # octal\nok: yes\na: &x [1]\nb: *x\nok: no\ntext: |\n  hostname: inner\n  ---\n  \tend";
      expect(render(HEADER + body).text).to.equal(HEADER + IDENTITY + body);
    });

    it("may continue quotes and brackets at any indentation, as PyYAML allows", () => {
      const body = 'a: [ # c\n1,\n2\n]\nruncmd:\n  - "x\n  y"#c\n  - [p, -,\n  q, -]\n';
      expect(render(HEADER + body).text).to.equal(HEADER + IDENTITY + body);
    });

    it("keeps the user's own environment", () => {
      const { values, warnings } = renderConfig("environment:\n    A: b\n    hostname: old\n");
      expect(values.environment).to.deep.equal({ A: "b", hostname: "db-1" });
      expect(warnings.join()).to.include("environment.hostname");
    });

    it("keeps a hostname that looks like a number or a boolean as text", () => {
      for (const hostname of ["no", "0644", "1e3"])
        expect(renderConfig("", { hostname }).values.hostname).to.equal(hostname);
    });

    it("overrides names that all replicas would share, with a warning", () => {
      const { values, warnings } = renderConfig("hostname: db\nfqdn: 'db.example.com'\npreserve_hostname: yes\n");
      expect(values).to.include({ hostname: "db-1", fqdn: "db-1.example.com", preserve_hostname: false });
      expect(warnings).to.have.length(3);
    });

    it("keeps the domain of a hostname with dots", () => {
      expect(renderConfig("hostname: db.example.com\n").values).to.include({
        hostname: "db-1",
        fqdn: "db-1.example.com",
      });
    });

    it("keeps names built from a value that differs per replica", () => {
      for (const index of ["0", "1", "9", "10"]) {
        const { values, warnings } = renderConfig("name: &n pg$i\nhostname: *n\nfqdn: pg$i.org\n", {
          substitutions: { $i: index },
        });
        expect(values).to.include({ hostname: `pg${index}`, fqdn: `pg${index}.org` });
        expect(warnings).to.deep.equal([]);
      }
    });

    it("overrides a name built from the zone, which replicas share", () => {
      for (const zone of ["ZONE_1", "ZONE_2"]) {
        const { values } = renderConfig("hostname: pg-$z\nfqdn: pg.$z.org\n", { substitutions: { $z: zone } });
        expect(values).to.include({ hostname: "db-1", fqdn: `db-1.${zone}.org` });
      }
    });

    it("is wrapped rather than edited where an edit would change other values", () => {
      for (const body of ["hostname: &h a\nmotd: *h\n", '{"hostname": "a"}\n', "x: &x {hostname: a}\n<<: *x\n"]) {
        const texts = parseParts(render(HEADER + body).text).map((part) => part.text);
        expect(texts.slice(0, 2)).to.deep.equal([HEADER + body, `${HEADER}hostname: db-1\n`]);
      }
    });

    it("does not edit an environment that is not a mapping", () => {
      const { text, warnings } = render(`${HEADER}environment: [a]\n`);
      expect(parseParts(text)).to.have.length(2);
      expect(warnings.join()).to.include("not a mapping");
    });
  });

  describe("the environment key", () => {
    const renderByDefault = (input: string | undefined, context: Partial<GuestContext> = {}) =>
      render(input, { addEnvironment: undefined, ...context });

    it("is omitted by default, since cloud-init's schema rejects it", () => {
      expect(renderByDefault(undefined).text).to.equal(`${HEADER}hostname: db-1\n`);
      expect(renderByDefault(CONFIG, { pciSlots: {} }).text).to.equal(CONFIG.replace("\n", "\nhostname: db-1\n"));
      const script = "#!/bin/sh\n# Set up the environment\necho A=b >> /etc/environment\n";
      expect(parseParts(renderByDefault(script).text).map(({ text }) => text)).to.deep.equal([
        script,
        `${HEADER}hostname: db-1\n`,
      ]);
    });

    it("is added for PCI slots, and to the user's own mapping", () => {
      expect(parse(renderByDefault(CONFIG, { pciSlots: { data: 6 } }).text).environment).to.deep.equal({
        hostname: "db-1",
        nic_pcislot_data: "6",
      });
      expect(parse(renderByDefault(`${HEADER}environment:\n  A: b\n`).text).environment).to.deep.equal({
        hostname: "db-1",
        A: "b",
      });
    });

    for (const input of [
      "## template: jinja\n#cloud-config\na: {{ environment.hostname }}\n",
      "## template: jinja\n#cloud-config\nenvironment:\n  A: b\n",
      "#!/bin/sh\ncloud-init query userdata | yq .environment\n",
      "#!/bin/sh\ngrep -A9 ^environment: /var/lib/cloud/instance/cloud-config.txt\n",
      `#!/usr/bin/python3\nprint(config["environment"]["hostname"])\n`,
    ]) {
      it(`is added for ${JSON.stringify(input)}, which uses it`, () => {
        expect(parseParts(renderByDefault(input).text).at(-1)?.text).to.equal(
          `${HEADER}environment:\n  hostname: db-1\n`,
        );
      });
    }
  });

  describe("other forms", () => {
    const forms = {
      "text/x-shellscript": SCRIPT,
      "text/cloud-boothook": "#cloud-boothook\necho é\n",
      "text/x-include-url": "#include\nhttp://127.0.0.1/a\n",
      "text/x-include-once-url": "#include-once\nhttp://127.0.0.1/a\n",
      "text/cloud-config-archive": "#cloud-config-archive\n- content: |\n    #!/bin/sh\n    ls\n",
      "text/cloud-config-jsonp": '#cloud-config-jsonp\n[{"op": "add", "path": "/a", "value": 1}]\n',
      "text/part-handler": "#part-handler\ndef list_types():\n    return []\n",
      "text/jinja2": "## template: jinja\n#cloud-config\n{% if v1.region %}\na: {{ v1.region }}\n{% endif %}\n",
      "text/plain": "Just some words.\n",
    };
    for (const [type, text] of Object.entries(forms)) {
      it(`sends ${type} unchanged, followed by the hostname`, () => {
        for (const input of [text, toBase64(text)]) {
          const [own, hostname, environment] = parseParts(render(input).text);
          expect(own).to.include({ type, text });
          expect(hostname?.text).to.equal(`${HEADER}hostname: db-1\n`);
          expect(environment?.text).to.equal(`${HEADER}environment:\n  hostname: db-1\n`);
          expect(environment?.headers).to.include("no_replace");
        }
      });
    }

    it("keeps gzip compressed", () => {
      expect(gunzipSync(render(toBase64(gzipSync(CONFIG))).bytes).toString()).to.equal(render(CONFIG).text);
    });

    it("keeps a MIME message whole, binary parts included", () => {
      const message = buildMultipart(
        buildEncodedPart("application/octet-stream", Buffer.from([0xff, 0])),
        `\n${SCRIPT}`,
      );
      const { text } = render(message);
      expect(text).to.include(message);
      expect(parseParts(text).at(-2)?.text).to.include("hostname: db-1");
    });

    it("wraps its own output under another boundary", () => {
      const boundaries = render(render(SCRIPT).text).text.match(/boundary=".*"/g);
      expect(new Set(boundaries).size).to.equal(2);
    });

    it("finds a shared fqdn in a MIME part, an archive, a template and a patch", () => {
      for (const input of [
        buildMultipart(buildEncodedPart("text/plain", `${HEADER}fqdn: a.example.com\n`)),
        "#cloud-config-archive\n- |\n  fqdn: a.example.com\n",
        "## template: jinja\n#cloud-config\nfqdn: {{ v1.region }}.example.com\n",
        '#cloud-config-jsonp\n[{"op": "add", "path": "/fqdn", "value": "a.example.com"}]',
      ]) {
        expect(parseParts(render(input).text)[1]?.text).to.include("fqdn: db-1.example.com");
      }
    });

    it("warns when the hostname cannot be added, or cloud-init will ignore the text", () => {
      const ignition = '{"ignition": {"version": "3.4.0"}}';
      expect(render(ignition).text).to.equal(ignition);
      expect(render(ignition).warnings.join()).to.include("hostname cannot be added");
      expect(render("runcmd: [ls]\n").warnings.join()).to.include("will not act");
    });
  });

  describe("substitutions", () => {
    it("take the longest key, in one pass, and add no quotes", () => {
      const substitutions = { ip: "ip2", ip2: "10.0.0.2", "$(x)": "$&" };
      expect(render(`${HEADER}a: ip ip2 $(x) http://ip2:80/\n`, { substitutions }).text).to.equal(
        `${HEADER}${IDENTITY}a: ip2 10.0.0.2 $& http://10.0.0.2:80/\n`,
      );
    });

    it("are validated afterwards, so a bare address ending in :: is refused", () => {
      const context = (address: string) => ({ substitutions: { "@ip": address } });
      expect(renderConfig("a: @ip\n", context("fd00::1")).values.a).to.equal("fd00::1");
      expect(() => renderConfig("a: @ip\n", context("fd00::"))).to.throw(UserDataError, /substitutions.*line 2.*quote/);
      expect(renderConfig('a: "@ip"\n', context("fd00::")).values.a).to.equal("fd00::");
    });

    it("reach encoded and nested MIME parts, but no header", () => {
      const message = buildMultipart(
        buildEncodedPart("text/x-shellscript", "#!/bin/sh\necho ip"),
        buildEncodedPart("application/x-gzip", gzipSync("#!/bin/sh\necho ip")),
        "Content-Type: text/plain\nContent-Transfer-Encoding: quoted-printable\n\n#!/bin/sh\necho i=\n=70",
        "Content-Type: multipart/mixed; boundary=C\n\n--C\nContent-Type: text/plain\n\n#!/bin/sh\necho ip\n--C--",
      );
      const parts = parseParts(render(message, { substitutions: { ip: "é" } }).text);
      expect(parts.slice(0, 4).map((part) => part.text)).to.deep.equal(Array(4).fill("#!/bin/sh\necho é"));
      expect(parts[0]?.type).to.equal("text/x-shellscript");
    });

    it("are found by `containsText` wherever they reach", () => {
      const data = parseUserData(
        toBase64(gzipSync(buildMultipart(buildEncodedPart("text/plain", "#!/bin/sh\necho $ip")))),
      );
      expect([containsText(data, "$ip"), containsText(data, "boundary")]).to.deep.equal([true, false]);
    });

    it("give each of many replicas its own values", () => {
      for (let index = 0; index < 300; index++) {
        const [hostname, address] = [`db-${index}`, `10.0.${index >> 8}.${index & 255}`];
        const { values } = renderConfig("a: $ip\nfqdn: x.org\nhostname: x\n", {
          hostname,
          substitutions: { $ip: address },
        });
        expect(values).to.deep.equal({ a: address, fqdn: `${hostname}.org`, hostname, environment: { hostname } });
      }
    });
  });

  describe("bad input", () => {
    const secret = `${HEADER}password: hunter2\n`;
    const errors: Record<string, [string, RegExp]> = {
      "an unclosed quote": [`${secret}a: "hunter2\nb: 1\nc: "x"\n`, /line 3.*quote/],
      "a tab": [`${secret}a:\thunter2\n`, /line 3.*tab/],
      "a second document": [`${secret}---\na: 1\n`, /line 3.*one YAML document/],
      "an unknown alias": [`${secret}a: *hunter2\n`, /line 3.*anchor/],
      "a missing key": [`${secret}: hunter2\n`, /line 3.*key/],
      "a marker below other lines": [`---\n# hunter2\n${secret}`, /marker is on line 3/],
      "a tag": [`${secret}a: !hunter2\n`, /line 3.*"!"/],
      "Jinja without its header": [`${secret}a: {{ hunter2 }}\n`, /line 3.*jinja/],
      "a bare URL query in brackets": [`${secret}a: [http://x/?hunter2]\n`, /line 3.*brackets/],
      "a control character": [`${secret}a: \x1b\n`, /line 3.*control/],
      "a list for a cloud-config": [`${HEADER}- hunter2\n`, /not a mapping/],
      "a broken patch": ["#cloud-config-jsonp\n[hunter2", /JSON patch/],
      "a broken MIME part": [buildMultipart(`\n${SCRIPT}`, `\n${secret}a: b: c`), /Part 2.*line 3/],
      "a wrong boundary": [buildMultipart(`\n${secret}`).replace('"B"', "hunter2"), /boundary/],
      "truncated base64": [toBase64(secret).slice(0, -3), /truncated/],
      "truncated gzip": [toBase64(gzipSync(secret).subarray(0, 20)), /gzip.*corrupt/],
      "gzip read as text": [gzipSync(secret).toString(), /"base64"/],
      "UTF-16": [toBase64(Buffer.from(`\uFEFF${secret}`, "utf16le")), /UTF-8/],
      "more than 1 MiB": [secret + "#".repeat(2 ** 20), /1 MiB/],
      "gzip that unpacks to more than 1 MiB": [toBase64(gzipSync(Buffer.alloc(2 ** 22, "#"))), /1 MiB/],
    };
    for (const [name, [input, message]] of Object.entries(errors)) {
      it(`names the cause of ${name} without quoting the text`, () => {
        expect(() => render(input))
          .to.throw(UserDataError, message)
          .with.property("message")
          .not.to.include("hunter2");
      });
    }

    it("refuses what substitutions make too large", () => {
      const substitutions = { $x: "y".repeat(2000) };
      expect(() => render(SCRIPT + "$x".repeat(1000), { substitutions })).to.throw(UserDataError, /1 MiB/);
    });
  });
});
