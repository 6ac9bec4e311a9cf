// The current status of a set that is stored in Pulumi's state, for `refresh` and `serverset status`.
import type { SetStatus } from "../../spec/reports";
import { Failure } from "../errors";
import { listServers, listTerminatingReplicas } from "../model/snapshot";
import { observeServerSet, type SetObserver } from "../observation/observer";
import type { SharedLists } from "../observation/shared-lists";
import { getTargets, listBalancers, listPorts } from "../planning/balancers";
import { findNicLan } from "../planning/desired";
import { planSet } from "../planning/set-plan";
import { formatCount, formatList } from "../report/format";
import { formatDeferral, formatRole } from "../report/plan";
import { formatBalancer } from "../report/reasons";
import { addSetSecrets, SecretMasker } from "../report/secrets";
import { buildSetStatus } from "../report/status";
import type { Runtime } from "../runtime";
import { loadConfig, loadObservations, type StoredConfig, type StoredRollout } from "../state/pulumi-state";
import { createPlanningContext } from "./assessment";

export interface SetInspection {
  name: string;
  status: SetStatus;
  activeDescription: string;
  isRoleKnown: boolean;
  deferralReasons: Map<number, string>;
  notes: string[];
  /** Masks the values of the arguments that were given as secrets. */
  masker: SecretMasker;
}

/** Reads the inventory, the role and every replica's health. Returns undefined if the datacenter was deleted. */
export async function observeStoredSet(
  runtime: Runtime,
  stored: StoredConfig,
  rollout: Partial<StoredRollout> = {},
  sharedLists?: SharedLists,
): Promise<SetObserver | undefined> {
  const { knownIds, hasReadIdentity } = loadObservations(rollout);
  const observer = await observeServerSet(runtime, loadConfig(stored), { knownIds, sharedLists });
  if (!observer) return undefined;
  observer.hasReadIdentity ||= hasReadIdentity;
  await Promise.all([observer.observeRole(), observer.probeReplicas()]);
  return observer;
}

/** A killed run may not have stored the address of a target, and `up` removes only those that it knows. */
async function listStaleTargetNotes({ snapshot, datacenter }: SetObserver): Promise<string[]> {
  const { config } = snapshot;
  const ownIps = new Set(listServers(snapshot).flatMap(({ nics }) => nics.flatMap(({ ips }) => ips)));
  const candidates = listBalancers(config).flatMap((balancer) =>
    getTargets(snapshot, balancer).flatMap(({ ip, port }) =>
      listPorts(config, balancer).includes(port) && !ownIps.has(ip) ? { balancer, ip, port } : [],
    ),
  );
  const lanIds =
    candidates.length > 0 ? new Set(config.spec.nics.flatMap((nic) => findNicLan(snapshot, nic)?.id ?? [])) : [];
  const nics = (await Promise.all([...lanIds].map((id) => datacenter.listLanNics(id)))).flat();
  return candidates
    .filter(({ ip }) => !nics.some(({ ips }) => ips.includes(ip)))
    .map(
      ({ balancer, ip, port }) =>
        `The target ${ip}:${port} of ${formatBalancer(balancer)} may be stale: no NIC on the set's LANs has that address.`,
    );
}

export async function inspectServerSet(
  runtime: Runtime,
  plan: StoredConfig,
  rollout?: StoredRollout,
): Promise<SetInspection> {
  const { name, datacenterId } = plan.pins;
  const masker = new SecretMasker();
  addSetSecrets(masker, plan.spec, plan.pins);
  const observer = await observeStoredSet(runtime, plan, rollout);
  if (!observer) throw new Failure(`${name}: IONOS no longer has the datacenter ${datacenterId}.`);
  const { snapshot } = observer;
  const { replicas, cleanup } = planSet(snapshot, createPlanningContext(snapshot));
  const surplus = snapshot.config.spec.keepOnDelete
    ? []
    : listTerminatingReplicas(snapshot).flatMap(({ servers }) => servers.map((server) => server.name));
  const unused = [...cleanup.servers, ...cleanup.bootVolumes, ...cleanup.lans, ...cleanup.ipBlocks].map(
    (resource) => resource.name,
  );
  return {
    name,
    status: buildSetStatus(snapshot),
    activeDescription: formatRole(snapshot),
    isRoleKnown: snapshot.role.activeIndex !== undefined,
    deferralReasons: new Map(
      replicas.flatMap(({ index, deferral }) => (deferral ? [[index, formatDeferral(deferral)]] : [])),
    ),
    notes: [
      ...(surplus.length > 0 ? [`Servers beyond the count of replicas: ${formatList(surplus, 20)}.`] : []),
      ...(unused.length > 0 ? [`Orphaned resources, which the next \`up\` deletes: ${formatList(unused, 20)}.`] : []),
      ...(snapshot.pendingRequestCount > 0
        ? [`IONOS is working on ${formatCount(snapshot.pendingRequestCount, "request")} of this set.`]
        : []),
      ...(await listStaleTargetNotes(observer)),
    ],
    masker,
  };
}
