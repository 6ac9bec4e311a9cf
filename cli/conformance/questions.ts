// What a conformance run asks, and which answers this package is tested with.
import { type QueueMode, queueModes } from "../../simulator/options";
import { type Unknowns, unknownValues } from "../../simulator/unknowns";

/** IONOS may give a text that the simulator does not model. */
type Widened<T> = T extends string ? string : T;

export type Answers = { [Name in keyof Unknowns]: Widened<Unknowns[Name]> } & { queue: QueueMode };
export type QuestionName = keyof Answers;
export type Answer = Answers[QuestionName];

export const QUESTIONS: Record<QuestionName, string> = {
  contractList: "What does GET /contracts return?",
  imageList: "Does GET /images list private images?",
  snapshotList: "What does GET /snapshots return?",
  labelList: "Does GET /labels show a new label?",
  requestList: "Does GET /requests show a request that has just ended?",
  requestFilterUtcOffsetHours: "At which UTC offset is filter.createdAfter interpreted?",
  statusMissing: "When does a request's status URL return 404?",
  pageLimit: "Is a page capped below the requested size?",
  getWhilePending: "What does a read by id return while the create is pending?",
  listedWhilePending: "Is a resource listed while its create is pending?",
  listLagSeconds: "For how many seconds after its create is a volume unlisted?",
  queue: "Do requests in one datacenter overlap?",
  labelCharset: "May a label have capitals, dots, underscores and hyphens?",
  labelLengthLimit: "How long may a label's key and value be?",
  labelCountLimit: "How many labels may a resource have?",
  labelWhileBusy: "Can a BUSY resource be labelled?",
  duplicateLabel: "What does a POST of an existing label key return?",
  labelPutWithKey: "May a label PUT repeat the key?",
  nameLengthLimit: "How long may a name be?",
  mixedNestedCreate: "May a server create have a new PRIMARY volume and a volume by id?",
  nestedFailure: "What does a failed nested create leave?",
  implicitNic: "Does a server that is created without NICs get one?",
  disklessVmState: "What is the vmState of a server without volumes?",
  vmStateLagSeconds: "For how many seconds does vmState lag a stop?",
  multiQueueFeature: "May nicMultiQueue be sent?",
  renameReboots: "Does a new name and hostname reboot a server?",
  zoneChange: "What does a change of a server's zone do?",
  bootVolumeSwitch: "When does a switch of the boot volume take effect?",
  bootVolumeRemoval: "When does unsetting the boot volume take effect?",
  pendingNicHasAddresses: "Does a pending NIC have its MAC?",
  nicMissingSeconds: "For how many seconds after its create is a NIC missing?",
  pciSlots: "Do new NICs get consecutive PCI slots?",
  duplicateMac: "May two NICs in a datacenter have the same MAC?",
  privateAddressAtStop: "Does a private DHCP address survive a stop?",
  groupsFilterWithoutFirewall: "Do a server's security groups filter a NIC whose firewall is off?",
  ruleAddresses: "Are the CIDR blocks of a firewall rule rewritten?",
  ruleNulls: "What does null do in a PATCH of a firewall rule?",
  ssdEcho: "With which type is a volume of type SSD returned?",
  ssdZones: "Which zones have SSD storage?",
  ssdZoneRefusal: "How is an SSD in another zone refused?",
  ssdChurnLimit: "How many SSD creates and deletes are allowed in ten minutes?",
  userDataLimit: "How long may base64 user data be, as a power of two?",
  snapshotLocksVolume: "Is a volume BUSY during its snapshot?",
  snapshotBusySeconds: "For how many seconds after its request is a snapshot BUSY?",
  snapshotUserData: "Does a volume from a snapshot take user data?",
  zeroTargetWeight: "Does a forwarding rule take a target of weight 0?",
  emptyTargetList: "Does a forwarding rule take an empty target list?",
  targetUpdateHasLocation: "Does an update of a forwarding rule return a Location header?",
};

export interface Assumption {
  description: string;
  isMet: boolean;
}

export function getTestedValues(name: QuestionName): readonly Answer[] {
  return name === "queue" ? queueModes : unknownValues[name];
}

/** The package assumes no more than the range of values that its tests give the simulator. */
export function checkAssumption(name: QuestionName, answer: Answer): Assumption {
  const values = getTestedValues(name);
  const numbers = values.filter((value) => typeof value === "number");
  const [min, max] = [Math.min(...numbers), Math.max(...numbers)];
  if (name.endsWith("Limit"))
    return { description: `at least ${min}`, isMet: answer === null || Number(answer) >= min };
  if (name.endsWith("Seconds")) return { description: `at most ${max}`, isMet: Number(answer) <= max };
  if (name === "ssdZones" || name === "requestFilterUtcOffsetHours") return { description: "any", isMet: true };
  return { description: `one of ${values.join(", ")}`, isMet: values.includes(answer) };
}
