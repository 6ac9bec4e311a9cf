import { expect } from "chai";
import type { Guest } from "../../../simulator";
import { BAD_IMAGE_NAME, NEW_IMAGE_NAME, OLD_IMAGE_NAME, PORT } from "../../support/args";
import { runFailingUp, runUp } from "../../support/commands";
import { closeFixtures, createFixture, type Fixture } from "../../support/fixture";
import { setProviderClock } from "../../support/provider-clock";
import { waitUntil } from "../../support/wait";
import { ensureImage } from "./image";
import { VirtualMachine } from "./virtual-machine";

const READY_SECONDS = 900;
/** Has what a shell, YAML or a substitution would interpret. */
const WAL_PATH = "/data/wal é 'a' $HOME #1";
const WAL_GLOB = "/data/wal*";
const MOUNT_COMMAND = "sh /etc/serverset/mounts.sh mount";

// At a later boot the unit runs before cloud-init, so it shows that the volumes are mounted without the boothook.
const USER_DATA = `#cloud-config
write_files:
  - path: /etc/systemd/system/database.service
    content: |
      [Unit]
      DefaultDependencies=no
      After=serverset-mounts.service
      Before=cloud-init.service
      [Service]
      Type=oneshot
      ExecStart=sh -c 'echo restart >> /data/log'
runcmd:
  - ln -s ../database.service /etc/systemd/system/sysinit.target.wants/
  - echo "data $(cat /etc/image-name)" >> /data/log
  - cd ${WAL_GLOB} && echo "wal $(cat /etc/image-name)" >> log
`;

describe("a virtual machine with cloud-init", function () {
  this.timeout(1_800_000);
  let imageDirectory: string;
  let fixture: Fixture;
  let vm: VirtualMachine;

  before(async () => {
    imageDirectory = await ensureImage();
  });
  beforeEach(async () => {
    const guests = { ports: [PORT], healthy: () => false };
    fixture = await createFixture({ guests, unknowns: { pciSlots: "outOfOrder" } });
    setProviderClock(fixture, Date.now());
    vm = new VirtualMachine(fixture.sim, imageDirectory);
    vm.onBooted = async ({ serverId, imageName }) => {
      expect(JSON.parse(await readOutput("sync; cat /run/cloud-init/result.json")).v1.errors).to.deep.equal([]);
      // Ends the readiness timeout, which has to allow for a slow boot.
      if (imageName === BAD_IMAGE_NAME) setProviderClock(fixture, Date.now() + READY_SECONDS * 1000);
      else fixture.sim.guests.setHealthy(serverId, true);
    };
  });
  afterEach(async () => {
    await vm.dispose();
    await closeFixtures();
  });

  async function deploy(overrides: object, run = runUp): Promise<Guest> {
    const args = { replicas: 1, timeouts: { readySeconds: READY_SECONDS }, ...overrides };
    await Promise.race([run(fixture, args), vm.failure]);
    return fixture.sim.guests.get(fixture.sim.servers().find(({ up }) => up).id);
  }

  async function readOutput(command: string): Promise<string> {
    const { status, output } = await vm.run(command);
    expect(status, `${command}\n${output}`).to.equal(0);
    return output;
  }

  async function expectGuest({ volumeId, disks }: Guest, imageName: string, dataLog: string[], walLog: string[]) {
    const identity = await readOutput("cat /etc/image-name /var/lib/cloud/data/instance-id; hostname");
    expect(identity.split("\n")).to.deep.equal([imageName, volumeId, "db-0"]);
    for (const [name, glob, filesystem, log] of [
      ["data", "/data", "ext4", dataLog],
      ["wal", WAL_GLOB, "xfs", walLog],
    ] as const) {
      const [type, sysfsPath, ...lines] = (
        await readOutput(`cd ${glob}; findmnt -no FSTYPE .; readlink /sys/dev/block/$(mountpoint -d .); cat log`)
      ).split("\n");
      const pciSlot = Number.parseInt(sysfsPath.match(/0000:00:(\w\w)\.0/)[1], 16);
      expect(disks.find((disk) => disk.pciSlot === pciSlot).name).to.include(`db-0-${name}-`);
      expect([type, lines]).to.deep.equal([filesystem, log]);
    }
  }

  async function expectBlockedPath(reason: string): Promise<void> {
    const { status, output } = await vm.run(MOUNT_COMMAND);
    expect(status, output).not.to.equal(0);
    expect(output).to.include(reason);
    expect((await vm.run("touch /data/file")).output).to.include("Read-only file system");
  }

  it("keeps its hostname and two volumes of one size through a new boot volume, growth and a rollback", async () => {
    const buildArgs = (image: string, size: number) => ({
      bootVolume: { image, userData: USER_DATA },
      dataVolumes: [
        { name: "wal", size, mount: { path: WAL_PATH, filesystem: "xfs" } },
        { name: "data", size, mount: { path: "/data" } },
      ],
    });
    const first = await deploy(buildArgs("ubuntu:22.04", 1));
    const [dataLog, walLog] = [[`data ${OLD_IMAGE_NAME}`], [`wal ${OLD_IMAGE_NAME}`]];
    await expectGuest(first, OLD_IMAGE_NAME, dataLog, walLog);
    expect(await readOutput(`echo ${WAL_GLOB}`)).to.equal(WAL_PATH);

    const second = await deploy(buildArgs("ubuntu:24.04", 2));
    dataLog.push(`data ${NEW_IMAGE_NAME}`);
    walLog.push(`wal ${NEW_IMAGE_NAME}`);
    await expectGuest(second, NEW_IMAGE_NAME, dataLog, walLog);

    for (const disk of second.disks) if (disk.id !== second.volumeId) await vm.resizeDisk(disk);
    await waitUntil("both filesystems to exceed 1.5 GiB", async () => {
      const sizes = await readOutput(`sync; df -BM --output=size /data ${WAL_GLOB} | tail -n 2`);
      return sizes.split("\n").every((size) => Number.parseInt(size, 10) > 1536);
    });

    // The volumes move to a new server and back, and so to slots that the old boot volume does not know.
    const newServer = { ...buildArgs("debian:12", 2), updateStrategy: "createAllBeforeDestroy" };
    const restored = await deploy(newServer, runFailingUp);
    expect(restored.volumeId).to.equal(second.volumeId);
    const getSlots = ({ disks }: Guest) => Object.fromEntries(disks.map(({ id, pciSlot }) => [id, pciSlot]));
    expect(getSlots(restored)).not.to.deep.equal(getSlots(second));
    dataLog.push(`data ${BAD_IMAGE_NAME}`, "restart");
    walLog.push(`wal ${BAD_IMAGE_NAME}`);
    await expectGuest(restored, NEW_IMAGE_NAME, dataLog, walLog);
  });

  it("formats only a blank disk, and makes the path read-only unless it finds exactly one filesystem", async () => {
    fixture.sim.addSnapshot({ name: "blank", size: 1 });
    const userData = '#!/bin/sh\nfindmnt -no SOURCE /data > /run/device\necho "$(hostname)" > /data/log\n';
    const dataVolumes = [{ name: "data", size: 1, snapshot: "blank", mount: { path: "/data" } }];
    await deploy({ bootVolume: { userData }, dataVolumes });
    expect(await readOutput("cat /data/log")).to.equal("db-0");
    const disk = await readOutput("cat /run/device");
    // Without its record, the boot volume is as at its first boot.
    const resetMount = "umount /data; rm -f /etc/serverset/*.uuid";

    // A copy of the filesystem, as from a snapshot
    await readOutput(`umount /data; modprobe loop; e2image -ra ${disk} /copy; losetup /dev/loop0 /copy`);
    await expectBlockedPath("found 2");
    await readOutput(`losetup -d /dev/loop0; ${MOUNT_COMMAND}`);
    expect(await readOutput("cat /data/log")).to.equal("db-0");

    // A filesystem that has lost its signature, which fsck could still recover
    await readOutput(`${resetMount}; dd if=/dev/zero of=${disk} bs=1M count=1 conv=fsync`);
    await expectBlockedPath("is not blank");
    expect((await vm.run(`blkid -p ${disk}`)).status).to.equal(2);

    // A partition table with no filesystem, and then with one of another type
    await readOutput(`${resetMount}; echo , | sfdisk -q ${disk}; udevadm settle`);
    await expectBlockedPath("found 0");
    await readOutput(`mkfs.ext2 -q -d /etc/cloud ${disk}1 && ${MOUNT_COMMAND}`);
    expect(await readOutput("findmnt -no FSTYPE /data; ls /data/cloud.cfg")).to.equal("ext2\n/data/cloud.cfg");
  });
});
