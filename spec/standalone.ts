// The arguments of a Server, a BootVolume and a Nic that are not part of a set.
import type { BootVolumeSettings, ServerSettings } from "./machine";
import type { NicSettings } from "./network";
import type { Timeouts } from "./policies";
import type { Filled } from "./resolved";
import type { Ipv4, Mac, Positive, ResourceName, Text, Uuid, Zone } from "./scalars";

export type RequestTimeoutSettings = Pick<Timeouts, "createSeconds" | "updateSeconds" | "deleteSeconds" | "apiSeconds">;

export interface StandaloneSettings {
  /**
   * The name in IONOS.
   * @defaultText the name in Pulumi
   * @cost live
   */
  name?: ResourceName;
  /**
   * How long to wait, in seconds. A timeout deletes nothing.
   * @default {}
   * @cost none
   */
  timeouts?: RequestTimeoutSettings;
}

export interface StandaloneServerSettings extends StandaloneSettings, ServerSettings {
  /**
   * The datacenter that holds the server.
   * @cost server
   */
  datacenterId: Uuid;
  /**
   * The server's zone. AUTO accepts whichever it has.
   * @defaultText AUTO
   * @cost server
   */
  availabilityZone?: Zone;
  /**
   * Adopt the server that a resource of this name, project and stack created, if it is not in the state. Its
   * `BootVolume` then adopts the server's boot volume unchanged.
   * @defaultText false
   * @cost none
   */
  adopt?: boolean;
}

export interface StandaloneBootVolumeSettings extends StandaloneSettings, BootVolumeSettings {
  /**
   * The datacenter that holds the volume.
   * @cost bootVolume
   */
  datacenterId: Uuid;
  /**
   * The server that runs from the volume. With another server the volume moves there, and keeps its data.
   * @defaultText none: the volume stays unattached
   * @cost reboot
   */
  serverId?: Uuid;
  /**
   * Cloud-init user data in any form, plain or base64. Nothing is added to it. Always stored as a secret.
   * @defaultText none
   * @cost bootVolume
   */
  userData?: string;
  /**
   * Accept user data that can reformat or repartition the server's other volumes when it runs on a new boot volume.
   * @defaultText false
   * @cost none
   */
  allowDataVolumeFormat?: boolean;
}

export interface StandaloneNicSettings extends StandaloneSettings, NicSettings {
  /**
   * The datacenter that holds the server.
   * @cost reboot
   */
  datacenterId: Uuid;
  /**
   * The server that has the NIC. Another server gets a new NIC. Adding one reboots a guest without `nicHotPlug`, and
   * removing one a guest without `nicHotUnplug`.
   * @cost reboot
   */
  serverId: Uuid;
  /**
   * The LAN's id, or its name in the datacenter. The LAN must exist.
   * @cost disruptive
   */
  lan: Positive | Text;
  /**
   * Fixed addresses. Public ones must be reserved.
   * @defaultText an address from IONOS
   * @minItems 1
   * @maxItems 256
   * @cost disruptive
   */
  ips?: Ipv4[];
  /**
   * The MAC address. IONOS sets it only on a new NIC, so a change recreates the NIC.
   * @defaultText an address from IONOS
   * @cost reboot
   */
  mac?: Mac;
}

/** The settings as the provider sees them: validated, with the defaults filled in. */
export type StandaloneSpec<T extends StandaloneSettings = StandaloneSettings> = Omit<T, keyof StandaloneSettings> & {
  name: string;
  timeouts: Required<RequestTimeoutSettings>;
};
export type StandaloneServerSpec = StandaloneSpec<Filled<StandaloneServerSettings, "type">>;
export type StandaloneBootVolumeSpec = StandaloneSpec<Filled<StandaloneBootVolumeSettings, "type">>;
export type StandaloneNicSpec = StandaloneSpec<Filled<StandaloneNicSettings, "dhcp">>;
