import { gzipSync } from "node:zlib";
import { expect } from "chai";
import { parse } from "yaml";
import { getGuest } from "../support/cloud";
import { runRejected, runUpAsPlanned } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";

const CONFIG = "#cloud-config\nruncmd:\n  - echo 'it''s on' > /tmp/ü\n";
const SCRIPT = '#!/bin/sh\necho "$HOME" `date` \\\n  > /tmp/ü\n';
const JINJA = "## template: jinja\n#cloud-config\nfinal_message: {{ v1.region }}\n";
const MULTIPART = `Content-Type: multipart/mixed; boundary="b"\nMIME-Version: 1.0\n\n--b\nContent-Type: text/x-shellscript\n\n#!/bin/sh\necho part\n--b--\n`;
const toBase64 = (content: string | Buffer) => Buffer.from(content).toString("base64");

const formats: [name: string, input: string, expectedText: string][] = [
  ["a cloud-config", CONFIG, CONFIG.slice("#cloud-config\n".length)],
  ["a base64 cloud-config", toBase64(CONFIG), CONFIG.slice("#cloud-config\n".length)],
  ["a script", SCRIPT, SCRIPT],
  ["a base64 script", toBase64(SCRIPT), SCRIPT],
  ["a gzipped script", toBase64(gzipSync(SCRIPT)), SCRIPT],
  ["a Jinja template", JINJA, JINJA],
  ["a MIME message", MULTIPART, "#!/bin/sh\necho part"],
  ["plain text", "just a note\n", "just a note"],
  ["an empty text", "", "#cloud-config\n"],
  ["Ignition", '{"ignition":{"version":"3.4.0"}}', '{"ignition":{"version":"3.4.0"}}'],
];

describe("user data, in a different format for each replica", () => {
  let fixture: InProcessFixture;
  let output: string;
  const buildProgram = (texts: string[]) => {
    const overrides = texts.map((userData) => ({ bootVolume: { userData } }));
    return fixture.buildProgram({ replicas: texts.length, replicaOverrides: { ...overrides } });
  };
  beforeEach(async () => {
    fixture = createInProcessFixture();
    ({ output } = await runUpAsPlanned(fixture, buildProgram(formats.map(([, input]) => input))));
  });
  afterEach(closeFixtures);

  for (const [index, [name, , expectedText]] of formats.slice(0, -1).entries()) {
    it(`delivers ${name} to the guest, encoded once and with the replica's hostname`, () => {
      expect(getGuest(fixture, index).userDataText).to.include(expectedText).and.include(`db-${index}`);
      expect(getGuest(fixture, index).hostname).to.equal(`db-${index}`);
    });
  }

  it("adds only the replica's name to a cloud-config", () => {
    expect(parse(getGuest(fixture, 0).userDataText)).to.deep.equal({
      ...parse(CONFIG),
      hostname: "db-0",
    });
  });

  it("leaves Ignition unchanged, and warns that it cannot add the hostname", () => {
    expect(getGuest(fixture, 9).userDataText).to.equal(formats[9][1]);
    expect(output).to.include("so the hostname cannot be added");
  });

  it("treats another encoding, CRLF line endings and a byte order mark as no change", async () => {
    const reencoded = formats.map(([, input]) => toBase64(`\uFEFF${input.replaceAll("\n", "\r\n")}`));
    await runUpAsPlanned(fixture, buildProgram(reencoded));
    expect(fixture.sim.writes).to.deep.equal([]);
  });

  it("rejects an invalid cloud-config, without quoting it", async () => {
    const rejection = await runRejected(
      fixture,
      buildProgram(["#cloud-config\nruncmd:\n\t- hunter2\n", ...formats.slice(1).map(([, input]) => input)]),
    );
    expect(rejection)
      .to.match(/replicaOverrides\[0\]\.bootVolume\.userData: .*line 3/)
      .and.not.include("hunter2");
  });
});
