/** "forbidden" is a 403. */
export type ListAccess = "current" | "empty" | "forbidden";

/** Behaviour that IONOS does not document. A client must work with every value. */
export interface Unknowns {
  /** What a GET by id, or a label call, returns while the resource's create is pending. */
  getWhilePending: "BUSY" | "404";
  /** Whether lists include a resource while its create is pending. */
  listedWhilePending: boolean;
  /** Simulated seconds for which a NIC is still missing after its request is DONE. */
  nicMissingSeconds: number;
  /** When a request's status URL returns 404. `/requests` is unaffected. */
  statusMissing: "never" | "whilePending" | "onceEnded" | "always";
  /** What a failed nested POST leaves: nothing, a stopped server with volumes and no NICs, or detached volumes. */
  nestedFailure: "rolledBack" | "partial" | "volumesOnly";
  /** Whether a pending NIC, as in the 202, has its MAC, addresses and PCI slot. */
  pendingNicHasAddresses: boolean;
  pciSlots: "inOrder" | "outOfOrder";
  zoneChange: "refused" | "reboots";
  bootVolumeSwitch: "reboots" | "nextBoot";
  /** The `vmState` of a server created without a boot device. Unless RUNNING, it needs a start. */
  disklessVmState: "RUNNING" | "SHUTOFF" | "NOSTATE";
  privateAddressAtStop: "kept" | "lost";
  /** The `type` that a volume created as `SSD` is returned with. */
  ssdEcho: "SSD Premium" | "SSD";
  /** The effect of null on a firewall rule's field in a PATCH. */
  ruleNulls: "cleared" | "ignored" | "refused";
  /** Strict is `[a-z0-9]`; loose adds capitals, `.`, `_` and `-`. */
  labelCharset: "strict" | "loose";
  /** The maximum length of base64 user data, or null for no limit. */
  userDataLimit: number | null;
  /** The maximum number of SSD creates and deletes in ten simulated minutes, or null for no limit. */
  ssdChurnLimit: number | null;
  /** The zones that have SSD storage. AUTO is always accepted. */
  ssdZones: readonly string[];
  /** What `GET /labels` returns. "lagging" is the labels of 15 simulated seconds ago. A resource's own are current. */
  labelList: "current" | "lagging" | "empty";
  /** What `GET /requests` returns. "lagging" is the list of 15 simulated seconds ago. Status URLs are current. */
  requestList: ListAccess | "lagging";
  /** Simulated seconds after its create is DONE until a server, volume, LAN or IP block is listed. */
  listLagSeconds: number;
  /** The maximum page size of every paged list, or null for the documented maximum. */
  pageLimit: number | null;
  /** Simulated seconds for which `vmState` reads NOSTATE after a create, start, stop or reboot is DONE. */
  vmStateLagSeconds: number;
  /** What `GET /contracts` returns to a user without administrator rights. */
  contractList: ListAccess;
  /** What `GET /snapshots` returns to such a user. Reads by id are unaffected. */
  snapshotList: ListAccess;
  /** What `GET /images` returns to such a user. Reads by id are unaffected. */
  imageList: "current" | "publicOnly";
  /** The UTC offset in which `filter.createdAfter` and `filter.createdBefore` of `/requests` are interpreted. */
  requestFilterUtcOffsetHours: number;
  /** The result of a label write on a BUSY resource. */
  labelWhileBusy: "accepted" | "refused";
  /** The result of a POST of a label key that the resource already has. */
  duplicateLabel: "422" | "409" | "overwritten";
  /** The result of a label PUT whose body repeats `key`. */
  labelPutWithKey: "accepted" | "refused";
  /** The maximum length of a label's key and of its value. */
  labelLengthLimit: number;
  /** The maximum number of labels on one resource, or null for no limit. */
  labelCountLimit: number | null;
  /** The maximum length of a resource's `name`, or null for no limit. */
  nameLengthLimit: number | null;
  /** The result of a server create with a new PRIMARY volume and volumes by id. "noBootVolume" ignores PRIMARY. */
  mixedNestedCreate: "accepted" | "noBootVolume" | "refused";
  /** Whether a server that is created without NICs gets one on LAN 1. */
  implicitNic: boolean;
  /** Whether an SSD outside `ssdZones` fails the call or its request. */
  ssdZoneRefusal: "422" | "FAILED";
  /** Whether changing a running server's `name` or `hostname` reboots it. */
  renameReboots: boolean;
  /** When unsetting the boot device of a running server takes effect. Detaching that volume always stops the guest. */
  bootVolumeRemoval: "reboots" | "nextBoot";
  /** Whether the contract has NIC multi-queue. Without it, even `nicMultiQueue: false` is refused. */
  multiQueueFeature: boolean;
  /** The result of creating a NIC with a MAC that another NIC in the datacenter has. */
  duplicateMac: "accepted" | "refused";
  /** Whether security groups filter a NIC whose `firewallActive` is false. */
  groupsFilterWithoutFirewall: boolean;
  /** How a rule's CIDR blocks are returned. "normalized" clears host bits, and returns a /0 as null. */
  ruleAddresses: "unchanged" | "normalized";
  /** The effect of `userData` on a volume that is created from a snapshot. */
  snapshotUserData: "accepted" | "ignored" | "refused";
  /** Whether a volume is BUSY while a snapshot of it is created. */
  snapshotLocksVolume: boolean;
  /** Simulated seconds for which a snapshot is still BUSY, and unusable, after its request is DONE. */
  snapshotBusySeconds: number;
  /** The result of updating a forwarding rule or target group with a target of weight 0. */
  zeroTargetWeight: "accepted" | "refused";
  /** The result of updating a forwarding rule or target group with `targets: []`. */
  emptyTargetList: "accepted" | "refused";
  /** Whether the 202 for an update of a forwarding rule or target group has a `Location` header. */
  targetUpdateHasLocation: boolean;
}

/** The delay of `labelList` and `requestList` when they are "lagging". */
export const laggingListSeconds = 15;

/** The values to test for each unknown. The first is the default. */
export const unknownValues: { readonly [Name in keyof Unknowns]: readonly [Unknowns[Name], ...Unknowns[Name][]] } = {
  getWhilePending: ["BUSY", "404"],
  listedWhilePending: [true, false],
  nicMissingSeconds: [0, 20],
  statusMissing: ["never", "whilePending", "onceEnded", "always"],
  nestedFailure: ["rolledBack", "partial", "volumesOnly"],
  pendingNicHasAddresses: [false, true],
  pciSlots: ["inOrder", "outOfOrder"],
  zoneChange: ["refused", "reboots"],
  bootVolumeSwitch: ["reboots", "nextBoot"],
  disklessVmState: ["RUNNING", "SHUTOFF", "NOSTATE"],
  privateAddressAtStop: ["kept", "lost"],
  ssdEcho: ["SSD Premium", "SSD"],
  ruleNulls: ["cleared", "ignored", "refused"],
  labelCharset: ["strict", "loose"],
  userDataLimit: [null, 65536],
  ssdChurnLimit: [null, 20],
  ssdZones: [["ZONE_1", "ZONE_2", "ZONE_3"], ["ZONE_1", "ZONE_2"], ["ZONE_1", "ZONE_3"], ["ZONE_1"]],
  labelList: ["current", "lagging", "empty"],
  requestList: ["current", "lagging", "empty", "forbidden"],
  listLagSeconds: [0, 15],
  pageLimit: [null, 2],
  vmStateLagSeconds: [0, 3],
  contractList: ["current", "empty", "forbidden"],
  snapshotList: ["current", "empty", "forbidden"],
  imageList: ["current", "publicOnly"],
  requestFilterUtcOffsetHours: [0, 2, -5],
  labelWhileBusy: ["accepted", "refused"],
  duplicateLabel: ["422", "409", "overwritten"],
  labelPutWithKey: ["accepted", "refused"],
  labelLengthLimit: [63, 255],
  labelCountLimit: [null, 32],
  nameLengthLimit: [null, 255],
  mixedNestedCreate: ["accepted", "noBootVolume", "refused"],
  implicitNic: [false, true],
  ssdZoneRefusal: ["422", "FAILED"],
  renameReboots: [false, true],
  bootVolumeRemoval: ["reboots", "nextBoot"],
  multiQueueFeature: [true, false],
  duplicateMac: ["accepted", "refused"],
  groupsFilterWithoutFirewall: [false, true],
  ruleAddresses: ["unchanged", "normalized"],
  snapshotUserData: ["accepted", "ignored", "refused"],
  snapshotLocksVolume: [true, false],
  snapshotBusySeconds: [0, 120],
  zeroTargetWeight: ["accepted", "refused"],
  emptyTargetList: ["accepted", "refused"],
  targetUpdateHasLocation: [true, false],
};

export const defaultUnknowns = Object.fromEntries(
  Object.entries(unknownValues).map(([name, values]) => [name, values[0]]),
) as unknown as Unknowns;

/** Checks the unknowns that are enumerations. Numbers and lists may have values other than those in `unknownValues`. */
export function checkUnknowns(unknowns: Unknowns): Unknowns {
  for (const [name, value] of Object.entries(unknowns)) {
    const values: readonly unknown[] = unknownValues[name as keyof Unknowns];
    if (!["string", "boolean"].includes(typeof values[0]) || values.includes(value)) continue;
    const choices = values.map((choice) => JSON.stringify(choice)).join(", ");
    throw new Error(`unknowns.${name} must be one of ${choices}, not ${JSON.stringify(value)}.`);
  }
  return unknowns;
}
