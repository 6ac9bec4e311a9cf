// NICs and firewall rules, on the server without volumes.
import type { Properties } from "../../../provider/model/writes";
import type { Environment, Experiment } from "../environment";
import { isAccepted, type Submitted } from "../experiment-client";
import { NAME_PREFIX, type Resource } from "../sandbox";

/** Documentation ranges, and the two blocks that mean "any". */
const RULE_SOURCES = ["192.0.2.77/24", "0.0.0.0/0", "::/0"];

async function getNicsPath(environment: Environment): Promise<string> {
  return `/servers/${await environment.getDisklessServerId()}/nics`;
}

async function submitNicCreate(environment: Environment, overrides: Properties = {}): Promise<Submitted> {
  const properties = { name: NAME_PREFIX, lan: await environment.getLanId("private"), ...overrides };
  const serverId = await environment.getDisklessServerId();
  return environment.client.submitWrite({ kind: "createNic", serverId, body: { properties } });
}

async function createNic(environment: Environment, overrides?: Properties): Promise<Resource> {
  const submitted = await submitNicCreate(environment, overrides);
  await environment.client.waitForRequest(submitted, "createNic");
  return environment.client.getResource(`${await getNicsPath(environment)}/${submitted.resource.id}`);
}

async function testPendingCreate(environment: Environment): Promise<void> {
  const { client, recorder } = environment;
  const nicsPath = await getNicsPath(environment);
  const submitted = await submitNicCreate(environment);
  const { id, properties } = submitted.resource;
  recorder.recordAnswer("pendingNicHasAddresses", Boolean(properties.mac));
  const pendingNic = await client.findResource(`${nicsPath}/${id}`);
  const isListed = (await client.listResources(nicsPath)).some((nic) => nic.id === id);
  const hasPendingStatus = Boolean(await client.readStatusUrl(submitted));
  try {
    await client.assertPending(submitted);
  } finally {
    await client.waitForRequest(submitted, "createNic");
    const findNic = (): Promise<unknown> => client.findResource(`${nicsPath}/${id}`);
    recorder.recordAnswer("nicMissingSeconds", await client.measureLagSeconds("a new NIC is readable", findNic));
  }
  recorder.recordAnswer("getWhilePending", pendingNic ? String(pendingNic.metadata?.state) : "404");
  recorder.recordAnswer("listedWhilePending", isListed);
  if (await client.readStatusUrl(submitted))
    recorder.recordAnswer("statusMissing", hasPendingStatus ? "never" : "whilePending");
  else recorder.recordAnswer("statusMissing", hasPendingStatus ? "onceEnded" : "always");
}

async function testPciSlots(environment: Environment): Promise<void> {
  await createNic(environment);
  await createNic(environment);
  const nics = await environment.client.listResources(await getNicsPath(environment));
  const slots = nics.map(({ properties }) => Number(properties.pciSlot));
  const areConsecutive = Math.max(...slots) - Math.min(...slots) === slots.length - 1;
  environment.recorder.recordAnswer("pciSlots", areConsecutive ? "inOrder" : "outOfOrder");
  environment.recorder.recordAnswer(
    "implicitNic",
    nics.some(({ properties }) => properties.name !== NAME_PREFIX),
  );
}

async function testDuplicateMac(environment: Environment): Promise<void> {
  const { mac } = (await (await environment.getGuest()).getNic("private")).properties;
  const isCreated = await isAccepted(createNic(environment, { mac }));
  environment.recorder.recordAnswer("duplicateMac", isCreated ? "accepted" : "refused");
}

async function testRules(environment: Environment): Promise<void> {
  const { client, recorder } = environment;
  const nic = { serverId: await environment.getDisklessServerId(), nicId: (await createNic(environment)).id };
  const readRule = async (ruleId: string): Promise<Properties> =>
    (await client.getResource(`${await getNicsPath(environment)}/${nic.nicId}/firewallrules/${ruleId}`)).properties;
  const createRule = async (overrides: Properties): Promise<string> =>
    (await client.performWrite({ kind: "createRule", ...nic, properties: { protocol: "TCP", ...overrides } })).id;

  const ruleId = await createRule({ portRangeStart: 22, portRangeEnd: 22 });
  const properties = { portRangeStart: null, portRangeEnd: null };
  if (await isAccepted(client.performWrite({ kind: "patchRule", ...nic, ruleId, properties })))
    recorder.recordAnswer("ruleNulls", (await readRule(ruleId)).portRangeStart ? "ignored" : "cleared");
  else recorder.recordAnswer("ruleNulls", "refused");

  const effects = new Set<string>();
  for (const sourceIp of RULE_SOURCES) {
    const create = createRule({ sourceIp, ipVersion: sourceIp.includes(":") ? "IPv6" : "IPv4" });
    if (await isAccepted(create))
      effects.add((await readRule(await create)).sourceIp === sourceIp ? "unchanged" : "normalized");
  }
  recorder.recordAnswer(
    "ruleAddresses",
    ["normalized", "unchanged"].find((effect) => effects.has(effect)) ?? "refused",
  );
}

export const nicExperiments: Experiment[] = [
  {
    questions: [
      "pendingNicHasAddresses",
      "nicMissingSeconds",
      "getWhilePending",
      "listedWhilePending",
      "statusMissing",
    ],
    run: testPendingCreate,
  },
  { questions: ["pciSlots", "implicitNic"], run: testPciSlots },
  { questions: ["duplicateMac"], run: testDuplicateMac },
  { questions: ["ruleNulls", "ruleAddresses"], run: testRules },
];
