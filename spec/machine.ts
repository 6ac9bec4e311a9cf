// The `cost` tags in spec/ are the change table: the planner, the plan's "may reboot" and the reference all read them.
import type { SnapshotPolicy } from "./backups";
import type { MountSettings } from "./mounts";
import type { Gigabytes, Labels, Positive, ResourceName, Text, Uuid, VolumeType, Zone } from "./scalars";

export interface ServerSettings {
  /**
   * Number of cores. More are added live when the boot volume has `cpuHotPlug` (on Windows, up to 8).
   * @defaultText required, except for a Cube
   * @maximum 256
   * @cost reboot
   * @costUp live
   */
  cores?: Positive;
  /**
   * Memory in MB, in steps of 256. More is added live when the boot volume has `ramHotPlug` (not on Windows, and
   * from 1024 MB to 240 GB).
   * @defaultText required, except for a Cube
   * @unit MB
   * @multipleOf 256
   * @minimum 256
   * @cost reboot
   * @costUp live
   */
  ram?: number;
  /**
   * CPU family, such as `INTEL_ICELAKE`. Not for VCPU servers or Cubes.
   * @defaultText IONOS picks one
   * @pattern ^[A-Z0-9_]+$
   * @hint a CPU family in capitals, such as INTEL_ICELAKE
   * @cost reboot
   */
  cpuFamily?: string;
  /**
   * Dedicated cores (`ENTERPRISE`), shared ones (`VCPU`), or a fixed size with its own disk (`CUBE`).
   * @default "ENTERPRISE"
   * @cost server
   */
  type?: "ENTERPRISE" | "VCPU" | "CUBE";
  /**
   * The template that fixes a Cube's cores, RAM and disk. Required for `CUBE`, and only for that.
   * @defaultText none
   * @cost server
   */
  templateUuid?: Uuid;
  /**
   * One zone for the server. In a set, use this or `zones`.
   * @defaultText by `zones` in a set, else AUTO
   * @cost server
   */
  availabilityZone?: Zone;
  /**
   * Multi-queue on all NICs. The contract must have the feature.
   * @defaultText false
   * @cost reboot
   */
  nicMultiQueue?: boolean;
  /**
   * Passed through to IONOS, which needs special privileges for it.
   * @defaultText none
   * @cost server
   */
  placementGroupId?: Uuid;
  /**
   * Security groups of the server. Unmanaged groups are preserved.
   * @defaultText none
   * @maxItems 50
   * @cost live
   */
  securityGroupIds?: Uuid[];
  /**
   * IONOS labels. Unmanaged labels are preserved.
   * @defaultText none
   * @cost live
   */
  labels?: Labels;
}

export interface HotPlugFlags {
  /**
   * Cores can be added to the running guest.
   * @defaultText true
   * @cost reboot
   */
  cpuHotPlug?: boolean;
  /**
   * RAM can be added to the running guest.
   * @defaultText true from 1024 MB to 240 GB of RAM
   * @cost reboot
   */
  ramHotPlug?: boolean;
  /**
   * NICs can be added to the running guest.
   * @defaultText true
   * @cost reboot
   */
  nicHotPlug?: boolean;
  /**
   * NICs can be removed from the running guest.
   * @defaultText true
   * @cost reboot
   */
  nicHotUnplug?: boolean;
  /**
   * Volumes can be attached to the running guest, and grown.
   * @defaultText true
   * @cost reboot
   */
  discVirtioHotPlug?: boolean;
  /**
   * Volumes can be detached from the running guest.
   * @defaultText true, except on Windows
   * @cost reboot
   */
  discVirtioHotUnplug?: boolean;
}

/** The settings that a guest reads when it starts, and that are left as they are unless the program gives them. */
export interface StartupFlags {
  /**
   * The guest sees the volume's serial number, as in `/dev/disk/by-id`. That can affect software licences.
   * @defaultText as IONOS sets it
   * @cost reboot
   */
  exposeSerial?: boolean;
  /**
   * The volume boots with the legacy BIOS. `false` allows UEFI, which its image must support.
   * @defaultText as IONOS sets it
   * @cost reboot
   */
  requireLegacyBios?: boolean;
}

export interface BootVolumeSettings extends HotPlugFlags, StartupFlags {
  /**
   * The id, alias or exact name of an image or a snapshot. An alias or a name is resolved once and then pinned, so an
   * alias that IONOS moves updates no replica.
   * @cost bootVolume
   */
  image: Text;
  /**
   * Size in GB. It grows live with `discVirtioHotPlug`, and shrinks only together with a new boot volume.
   * @defaultText required, except for `DAS`
   * @unit GB
   * @cost refused
   * @costUp live
   */
  size?: Gigabytes;
  /**
   * Storage type. `SSD` means `SSD Premium`. The Cubes of a set need `DAS`, their own disk, so each new boot volume
   * is a new server. A standalone Cube boots from another type, and its own disk starts blank.
   * @default "SSD Standard"
   * @cost bootVolume
   */
  type?: VolumeType | "DAS";
  /**
   * Storage zone, for locations that lack a storage type in the server's zone.
   * @defaultText the server's zone
   * @cost bootVolume
   */
  availabilityZone?: Zone | "ZONE_3";
  /**
   * Public SSH keys for root. Public images need these or `imagePassword`; others take neither.
   * @defaultText none
   * @maxItems 100
   * @cost bootVolume
   */
  sshKeys?: Text[];
  /**
   * The root password. Always stored as a secret.
   * @defaultText none
   * @pattern ^[a-zA-Z0-9]{8,50}$
   * @hint 8 to 50 letters and digits
   * @cost bootVolume
   */
  imagePassword?: string;
  /**
   * Cloud-init user data in any form, plain or base64. Always stored as a secret.
   * @defaultText only the hostname
   * @cost bootVolume
   */
  userData?: string;
  /**
   * The backup unit that the volume is registered with. Only for public images.
   * @defaultText none
   * @cost bootVolume
   */
  backupunitId?: Uuid;
  /**
   * Leave the hot-plug flags that you do not set as the image has them.
   * @defaultText false
   * @cost reboot
   */
  setHotPlugsFromImage?: boolean;
  /**
   * IONOS labels. Unmanaged labels are preserved.
   * @defaultText none
   * @cost live
   */
  labels?: Labels;
}

export interface DataVolumeSettings extends Pick<StartupFlags, "exposeSerial"> {
  /**
   * Identifies the volume within its replica. A volume whose name is removed from the list is detached and retained.
   * @cost disruptive
   * @costUp live
   */
  name: ResourceName;
  /**
   * Size in GB. It grows live with `discVirtioHotPlug`, and never shrinks.
   * @unit GB
   * @cost refused
   * @costUp live
   */
  size: Gigabytes;
  /**
   * Storage type. `SSD` means `SSD Premium`.
   * @default "SSD Standard"
   * @cost refused
   */
  type?: VolumeType;
  /**
   * Storage zone. The volume keeps its zone when its replica moves.
   * @defaultText the server's zone
   * @cost refused
   */
  availabilityZone?: Zone | "ZONE_3";
  /**
   * The id or exact name of the snapshot that the volume is created from.
   * @defaultText an empty volume
   * @cost refused
   */
  snapshot?: Text;
  /**
   * When the set takes snapshots of the volume.
   * @defaultText none
   * @cost none
   */
  snapshotPolicy?: SnapshotPolicy;
  /**
   * Where the guest mounts the volume. It is formatted only if it is blank, and its filesystem grows with it. Needs
   * Linux with cloud-init.
   * @defaultText none
   * @cost bootVolume
   */
  mount?: MountSettings;
  /**
   * `ON_PERMANENT_INSTANCE_DELETION` deletes the volume at scale-in and destroy. A rebuild always retains it. A
   * change applies to later removals only.
   * @default "NEVER"
   * @cost none
   */
  deleteRule?: "NEVER" | "ON_PERMANENT_INSTANCE_DELETION";
  /**
   * IONOS labels. Unmanaged labels are preserved.
   * @defaultText none
   * @cost live
   */
  labels?: Labels;
}
