import { expect } from "chai";
import type { SetSnapshot } from "../../../provider/model/snapshot";
import { planSet } from "../../../provider/planning/set-plan";
import { LABELS } from "../../../provider/state/tags";
import { DATA_VOLUME, NEW_IMAGE, SWAPPED_ZONES } from "../../support/args";
import { getIds } from "../../support/cloud";
import { buildContext, buildSnapshot, OWNERSHIP_ID, type ReplicaState, type SetState } from "./snapshot";

const DISPOSABLE = { dataVolumes: [{ name: "pgdata", size: 10, deleteRule: "ON_PERMANENT_INSTANCE_DELETION" }] };

/** `collected` is what Rollout deletes itself, and `removed` what the run deletes of terminating replicas in any way. */
function summarizeCleanup(snapshot: SetSnapshot, context: object = {}) {
  const { cleanup } = planSet(snapshot, buildContext(context));
  const listIds = ({ servers, bootVolumes, dataVolumes }: any) => getIds([...servers, ...bootVolumes, ...dataVolumes]);
  const groups = {
    collected: [...listIds(cleanup), ...[...cleanup.ipBlocks, ...cleanup.lans].map(({ id }) => id)],
    removed: cleanup.removals.flatMap(listIds),
    retained: getIds(cleanup.retainedVolumes).sort(),
  };
  return Object.fromEntries(Object.entries(groups).filter(([, ids]) => ids.length > 0));
}

describe("planCleanup", () => {
  const keep = (state: ReplicaState, args: object = {}): SetState => ({ args, replicas: { 1: state } });
  const scaleIn = (deployed: object, state: ReplicaState = {}) => ({ ...keep(state, { replicas: 1 }), deployed });
  const hasChildren = { removedIndexes: new Set([1]) };
  const serverAndBoot = ["srv-1-g0", "boot-1v0"];
  const all = [...serverAndBoot, "disk-1-0"];
  const labelledForDeletion = { server: { labels: { [LABELS.delete]: "1" } } };
  const cases: [title: string, state: SetState, expected: object, context?: object][] = [
    ["selects nothing in a converged set", { deployed: DATA_VOLUME }, {}],
    ["collects an unused boot volume", keep({ nextBootVolume: {} }), { collected: ["boot-1v1"] }],
    ["keeps the boot volume that an update needs", keep({ nextBootVolume: {} }, NEW_IMAGE), {}],
    ["keeps an attached boot volume", keep({ nextBootVolume: { serverId: "srv-1-g0" } }), {}],
    ["keeps a boot volume on an unmanaged server", keep({ nextBootVolume: { serverId: "other" } }), {}],
    ["keeps all of a replica in mid-update", keep({ nextBootVolume: {}, nextServer: {}, checkpoint: {} }), {}],
    [
      "keeps all of an excluded replica",
      keep({ nextBootVolume: {}, nextServer: {} }),
      {},
      { skippedIndexes: new Set([1]) },
    ],
    ["keeps the volumes of a deleted server", { ...keep({ server: null }), deployed: DATA_VOLUME }, {}],
    [
      "collects an unused server with its boot volume",
      keep({ nextServer: {}, nextBootVolume: { serverId: "srv-1-g1" } }),
      { collected: ["srv-1-g1", "boot-1v1"] },
    ],
    ["keeps the server that an update needs", keep({ nextServer: {} }, SWAPPED_ZONES), {}],
    [
      "retains a removed entry of dataVolumes, whatever its deleteRule",
      { deployed: DISPOSABLE, args: { dataVolumes: [] } },
      { retained: ["disk-0-0", "disk-1-0"] },
    ],
    [
      "leaves a scale-in to the child resources",
      scaleIn(DATA_VOLUME),
      { removed: serverAndBoot, retained: ["disk-1-0"] },
      hasChildren,
    ],
    ["removes a data volume by its deleteRule", scaleIn(DISPOSABLE), { removed: all }, hasChildren],
    [
      "removes nothing with keepOnDelete",
      scaleIn({ ...DISPOSABLE, keepOnDelete: true }),
      { retained: ["disk-1-0"] },
      hasChildren,
    ],
    ["keeps a replica whose child resources were retained", scaleIn(DISPOSABLE), { retained: ["disk-1-0"] }],
    [
      "collects a terminating replica that was never committed",
      scaleIn(DISPOSABLE, { isNew: true }),
      { collected: all, removed: all },
    ],
    [
      "collects only what has the delete label",
      scaleIn({}, labelledForDeletion),
      { collected: ["srv-1-g0"], removed: ["srv-1-g0"] },
    ],
    ["keeps what is attached to a retained server", scaleIn({}, { bootVolume: labelledForDeletion.server }), {}],
  ];
  for (const [title, state, expected, context] of cases) {
    it(title, () => expect(summarizeCleanup(buildSnapshot(state), context)).to.deep.equal(expected));
  }

  const ipBlockCases: [title: string, ip: string, nic: object, expected: object][] = [
    ["collects an IP block that is not used or desired", "192.0.2.9", {}, { collected: ["block"] }],
    ["keeps an IP block that a NIC holds", "10.0.0.2", {}, {}],
    ["keeps an IP block that the program reserves", "192.0.2.9", { lan: 1, reservePublicIp: true }, {}],
  ];
  for (const [title, ip, nic, expected] of ipBlockCases) {
    it(title, () => {
      const snapshot = buildSnapshot({ args: { nics: [{ name: "data", lan: 2, ...nic }] } });
      const managedIpBlocks = new Map([["db-1-data", { ...snapshot.network.ipBlocks[0], id: "block", ips: [ip] }]]);
      expect(summarizeCleanup({ ...snapshot, network: { ...snapshot.network, managedIpBlocks } })).to.deep.equal(
        expected,
      );
    });
  }

  const [committedName, draftName] = [`back-${OWNERSHIP_ID}`, `back-${OWNERSHIP_ID}n`];
  const lanCases: [title: string, name: string, nicLan: unknown, lans: object[], expected: object][] = [
    ["collects a draft LAN that is not used or desired", draftName, 2, [], { collected: [10] }],
    ["keeps a draft LAN that a NIC uses", draftName, "back", [], {}],
    ["keeps a draft LAN that the program names", draftName, 2, [{ name: "back" }], {}],
    ["leaves a committed LAN to its child resource", committedName, 2, [], {}],
  ];
  for (const [title, name, lan, lans, expected] of lanCases) {
    it(title, () => {
      const deployed = { lans: [{ name: "back" }], nics: [{ name: "data", lan }] };
      const snapshot = buildSnapshot({ deployed, args: { lans, nics: [{ name: "data", lan: 2 }] } });
      snapshot.network.managedLans.get("back").name = name;
      expect(summarizeCleanup(snapshot)).to.deep.equal(expected);
    });
  }
});
