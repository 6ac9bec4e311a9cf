import { gzipSync } from "node:zlib";
import { expect } from "chai";
import { parseUserData, renderUserData } from "../../provider/cloud-init";

const MOUNTS = [{ volumeId: "id", path: "/data/$ip", filesystem: "ext4", isNew: true }];
const SCRIPT = "#!/bin/sh\necho $ip\n";

describe("user data with mounts", () => {
  for (const [form, input] of Object.entries({
    "a cloud-config": "#cloud-config\nruncmd: [echo $ip]\n",
    "a cloud-config in JSON": '#cloud-config\n{"runcmd": ["echo $ip"]}\n',
    "a script": SCRIPT,
    "a boothook": `#cloud-boothook\n${SCRIPT}`,
    "a template": "## template: jinja\n#cloud-config\nruncmd: [echo $ip]\n",
    "an archive": "#cloud-config-archive\n- { type: text/x-shellscript, content: echo $ip }\n",
    gzip: gzipSync(SCRIPT).toString("base64"),
    "a MIME message": `Content-Type: multipart/mixed; boundary="B"\n\n--B\nContent-Type: text/x-shellscript\n\n${SCRIPT}--B--\n`,
  })) {
    it(`puts the boothook, without substitutions, before ${form}`, () => {
      const context = { hostname: "db-1", substitutions: { $ip: "10.0.0.1" }, mounts: MOUNTS };
      const [boothook, ...parts] = parseUserData(renderUserData(parseUserData(input), context).base64).parts;
      expect(boothook.type).to.equal("text/cloud-boothook");
      expect(boothook.text).to.include("'/data/$ip'");
      expect(parts[0].text).to.include("echo 10.0.0.1");
      expect(parts.map(({ text }) => text).join("\n")).to.match(/^hostname: db-1$/m);
    });
  }
});
