import { gzipSync } from "node:zlib";
import { expect } from "chai";
import { findDataVolumeFormatRisks, parseUserData } from "../../provider/cloud-init";

const HEADER = "#cloud-config\n";
const RAW_DEVICE = "fs_setup:\n  - { device: /dev/vdb, filesystem: ext4, label: hunter2, partition: none }\n";

const findRisks = (userData?: string) => findDataVolumeFormatRisks(parseUserData(userData));
const buildFsSetup = (fields: string) => `${HEADER}fs_setup: [{ device: /dev/vdb, filesystem: ext4, ${fields} }]\n`;
const buildDiskSetup = (fields: string) => `${HEADER}disk_setup: { /dev/vdb: { ${fields} } }\n`;

function expectOneRisk(userData: string, pattern: RegExp) {
  const risks = findRisks(userData);
  expect(risks).to.have.length(1);
  expect(risks[0])
    .to.match(pattern)
    .and.not.match(/hunter2|vdb/);
}

describe("data volume format risks in user data", () => {
  for (const fields of [
    "partition: none",
    "partition: None, overwrite: false, label: hunter2",
    "partition: null",
    "partition: 1, overwrite: true",
    "partition: 1, label: hunter2",
    "replace_fs: ext4",
    "cmd: mkfs.ext4 -L hunter2 /dev/vdb",
  ]) {
    it(`reports fs_setup with ${fields}, and names the safe form`, () => {
      expectOneRisk(buildFsSetup(fields), /^`fs_setup\[0\]`.*`partition: auto`/);
    });
  }

  for (const fields of ["label: a", "partition: auto", "partition: any, overwrite: true"]) {
    it(`accepts fs_setup with ${fields}`, () => {
      expect(findRisks(buildFsSetup(fields))).to.deep.equal([]);
    });
  }

  it("reports disk_setup only if it overwrites or removes a partition table", () => {
    expectOneRisk(buildDiskSetup("layout: true, overwrite: yes"), /^`disk_setup\[0\]`.*`overwrite: false`/);
    expectOneRisk(buildDiskSetup("layout: remove"), /^`disk_setup\[0\]` erases/);
    for (const fields of ["layout: true", "layout: [50, 50], overwrite: False", "layout: false, overwrite: true"]) {
      expect(findRisks(buildDiskSetup(fields)), fields).to.deep.equal([]);
    }
  });

  it("reports each entry by its index, through anchors and merge keys", () => {
    const body = "x: &x { partition: none }\nfs_setup:\n  - { partition: auto }\n  - *x\n  - { <<: *x, label: a }\n";
    expect(findRisks(HEADER + body).map((risk) => risk.split(" ")[0])).to.deep.equal([
      "`fs_setup[1]`",
      "`fs_setup[2]`",
    ]);
  });

  const containers: Record<string, [string, RegExp]> = {
    gzip: [gzipSync(HEADER + RAW_DEVICE).toString("base64"), /^`fs_setup\[0\]`/],
    "a MIME part": [
      `Content-Type: multipart/mixed; boundary=B\n\n--B\n\n#!/bin/sh\nls\n--B\n\n${HEADER}${RAW_DEVICE}--B--\n`,
      /^MIME part 2: `fs_setup\[0\]`/,
    ],
    "an archive": [
      `#cloud-config-archive\n- content: ${JSON.stringify(RAW_DEVICE)}\n`,
      /^archive entry 1: `fs_setup\[0\]`/,
    ],
    "a JSON patch": [
      '#cloud-config-jsonp\n[{"op": "add", "path": "/fs_setup/-", "value": {"partition": "none"}}]',
      /^patch operation 1: `fs_setup/,
    ],
    "the first branch of a template": [
      `## template: jinja\n${HEADER}a: {{ v1.region }}\n{% if x %}\n${RAW_DEVICE}{% else %}\nfs_setup: []\n{% endif %}\n`,
      /^`fs_setup\[0\]`/,
    ],
    "YAML that is valid only after substitution": [`${HEADER}address: @ip\n${RAW_DEVICE}`, /^`fs_setup\[0\]`/],
    "YAML with a substitution key that looks like an alias": [`${HEADER}address: *ip*\n${RAW_DEVICE}`, /^`fs_setup/],
    runcmd: [`${HEADER}runcmd:\n  - ls\n  - [mkfs.ext4, -L, hunter2, /dev/vdb]\n`, /^`runcmd\[1\]`.*blkid/],
    bootcmd: [`${HEADER}bootcmd:\n  - [cloud-init-per, once, fs, mkfs, /dev/vdb]\n`, /^`bootcmd\[0\]`/],
  };
  for (const [name, [userData, pattern]] of Object.entries(containers)) {
    it(`finds a risk in ${name}`, () => expectOneRisk(userData, pattern));
  }

  for (const script of [
    "mkfs.ext4 /dev/vdb",
    "sudo /sbin/mkfs -t ext4 /dev/vdb1 && mount /dev/vdb1 /data",
    "mkdir -p /data && mkfs.xfs -f /dev/disk/by-path/hunter2",
    "wipefs -a /dev/vdb",
    "if true; then ls; fi\nmkfs.ext4 /dev/vdb",
    "blkid /dev/vdc || mkfs.ext4 /dev/vdc\nmkfs.ext4 /dev/vdb",
  ]) {
    it(`reports the script ${JSON.stringify(script)}`, () => {
      expectOneRisk(`#!/bin/sh\n${script}\n`, new RegExp(`^line ${script.split("\n").length + 1} `));
    });
  }

  for (const script of [
    "blkid /dev/vdb || mkfs.ext4 /dev/vdb",
    "blkid /dev/vdb ||\n  mkfs.ext4 /dev/vdb",
    "blkid /dev/vdb \\\n  || mkfs.ext4 /dev/vdb",
    "blkid /dev/vdb || {\n  mkfs.ext4 /dev/vdb\n}",
    '[ -z "$(lsblk -no FSTYPE /dev/vdb)" ] && mkfs.ext4 /dev/vdb',
    'TYPE=$(blkid /dev/vdb)\n[ -z "$TYPE" ] && mkfs.ext4 /dev/vdb',
    "if ! blkid /dev/vdb; then\n  mkfs.ext4 /dev/vdb\nfi",
    "blkid /dev/vdb && exit 0\nmkfs.ext4 /dev/vdb",
    "mkfs.xfs /dev/vdb",
    "mkfs.ext4 /var/image.raw",
    "wipefs /dev/vdb",
    "# mkfs.ext4 /dev/vdb",
    "echo mkfs.ext4 /dev/vdb",
  ]) {
    it(`accepts the script ${JSON.stringify(script)}`, () => {
      expect(findRisks(`#!/bin/sh\n${script}\n`)).to.deep.equal([]);
    });
  }

  it("returns no risk for absent or malformed user data", () => {
    for (const body of [
      "fs_setup: 1",
      "fs_setup: [null, 1, []]",
      "disk_setup: [a]",
      "runcmd: [{a: b}]",
      'a: "',
      "- a",
    ]) {
      expect(findRisks(`${HEADER}${body}\n`), body).to.deep.equal([]);
    }
    expect(findRisks(undefined)).to.deep.equal([]);
  });
});
