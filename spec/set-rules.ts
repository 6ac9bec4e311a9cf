// Rules across the fields of a set. Each group names the arguments that it reads, and runs when those are known and valid.
import {
  getFloatingField,
  isAddressSubstitution,
  listGivenFloatingIps,
  listSubstitutionAddresses,
  normalizeAddress,
} from "./addresses";
import { GUEST_KEYS, validateGuestAddress, validateGuestEndpoints } from "./guest-rules";
import { getIndexLimit, getMaxRange, getMinReplicas, includesIndex } from "./indexes";
import {
  errorIf,
  findDuplicates,
  validateBootVolume,
  validateCubeZone,
  validateNic,
  validateServer,
} from "./machine-rules";
import { validateMountSettings } from "./mount-rules";
import type { Substitution } from "./network";
import type { NicSpec, SetSpec } from "./resolved";
import type { Action } from "./scalars";
import { applyOverrides, getBudget, resolveCount } from "./templates";
import { hasUnknown } from "./unknown";
import type { ValidationError } from "./validate";

export const ACTIONS: readonly Action[] = ["NONE", "REFRESH", "RESTART", "REPLACE"];

function validateReplicaCount(spec: SetSpec): ValidationError[] {
  const { replicas, autoscaling } = spec;
  if (!autoscaling) return errorIf(replicas === undefined, "replicas", "is required, unless autoscaling is set");
  return [
    ...errorIf(
      autoscaling.minReplicas > autoscaling.maxReplicas,
      "autoscaling.maxReplicas",
      "must be at least minReplicas.",
    ),
    ...errorIf(!autoscaling.cpu && !autoscaling.rules?.length, "autoscaling", "needs cpu or rules to scale on."),
    ...errorIf(
      replicas && (replicas < autoscaling.minReplicas || replicas > autoscaling.maxReplicas),
      "replicas",
      "must be within autoscaling's minReplicas and maxReplicas. Change it, or remove it.",
    ),
  ];
}

function validateTemplates(spec: SetSpec): ValidationError[] {
  const layers = [
    ["", undefined] as const,
    ...(spec.canary ? [["canary.", spec.canary] as const] : []),
    ...Object.entries(spec.replicaOverrides).map(([index, o]) => [`replicaOverrides[${index}].`, o] as const),
  ];
  const errors = layers.flatMap(([prefix, overrides]) => {
    const { server, bootVolume } = applyOverrides(spec, overrides);
    const volumes = [bootVolume, ...spec.dataVolumes];
    const premium = volumes.filter(({ type }) => type === "SSD" || type === "SSD Premium").length;
    return [
      ...validateServer(server, `${prefix}server.`),
      ...validateBootVolume(bootVolume, server.ram, `${prefix}bootVolume.`),
      ...errorIf(
        (server.type === "CUBE") !== (bootVolume.type === "DAS"),
        `${prefix}bootVolume.type`,
        'a Cube boots from its own disk, which no other server has. Give "DAS" together with server.type "CUBE".',
      ),
      ...errorIf(
        premium > 4,
        "dataVolumes",
        `a server takes at most 4 SSD Premium volumes (type "SSD" is one), and with the boot volume there are ${premium}. Use "SSD Standard" for some.`,
      ),
    ];
  });
  // An override inherits the set's errors, which are reported only once.
  const getErrorKey = ({ path, reason }: ValidationError): string =>
    path.replace(/^(canary|replicaOverrides\[\d+\])\./, "") + reason;
  return errors.filter((error, i) => errors.findIndex((other) => getErrorKey(other) === getErrorKey(error)) === i);
}

function validateIndexes(spec: SetSpec): ValidationError[] {
  const range = getMaxRange(spec);
  const indexLimit = getIndexLimit(range);
  const reason = `names no replica: the indexes are 0 to ${indexLimit - 1}${spec.excludedIndexes?.length ? ", without excludedIndexes" : ""}.`;
  const minReplicas = getMinReplicas(spec);
  return [
    ...Object.keys(spec.replicaOverrides).flatMap((i) =>
      errorIf(!includesIndex(range, Number(i)), `replicaOverrides[${i}]`, reason),
    ),
    ...errorIf(
      indexLimit > 1000,
      "excludedIndexes",
      `leads to the index ${indexLimit - 1}, and the highest is 999. Exclude fewer, or lower replicas.`,
    ),
    ...errorIf(spec.activeReplica !== undefined && !includesIndex(range, spec.activeReplica), "activeReplica", reason),
    ...errorIf(
      Array.isArray(spec.adopt) && spec.adopt.length > indexLimit,
      "adopt",
      "lists more servers than there are replicas.",
    ),
    ...errorIf(
      spec.canary && resolveCount(spec.canary.replicas, minReplicas, Math.ceil) >= minReplicas,
      "canary.replicas",
      `must exclude ACTIVE, so at most ${minReplicas - 1} of ${minReplicas} replicas. To change all, change the set itself.`,
    ),
  ];
}

function validateNicAddresses(nic: NicSpec, prefix: string, replicas: number): ValidationError[] {
  const all = [...(nic.ips ?? []).flat(), ...listGivenFloatingIps(nic)];
  return [
    ...errorIf(
      nic.ips && nic.ips.length < replicas,
      `${prefix}.ips`,
      `has addresses for ${nic.ips?.length} of ${replicas} replicas. Give one entry for each replica.`,
    ),
    ...(nic.ips ?? []).flatMap((entry, i) => errorIf(entry.length === 0, `${prefix}.ips[${i}]`, "must not be empty")),
    ...errorIf(
      nic.floatingIp && nic.floatingIps,
      `${prefix}.floatingIps`,
      "cannot be used with floatingIp. Remove one.",
    ),
    ...errorIf(
      nic.macs && nic.macs.length < replicas,
      `${prefix}.macs`,
      `has addresses for ${nic.macs?.length} of ${replicas} replicas. Give one for each replica.`,
    ),
    ...findDuplicates(all, String, () => `${prefix}.ips`),
    ...errorIf(nic.ips && nic.reservePublicIp, `${prefix}.reservePublicIp`, "cannot be used with ips. Remove one."),
    ...errorIf(
      nic[getFloatingField(nic)] && !nic.ips && !nic.reservePublicIp,
      `${prefix}.${getFloatingField(nic)}`,
      "needs each replica to have a fixed address as well. Add ips or reservePublicIp.",
    ),
  ];
}

function validateNics(spec: SetSpec): ValidationError[] {
  const fixed = spec.nics.flatMap((nic, i) => {
    const { lan, ips } = nic;
    const fields = new Map(ips?.flat().map((ip) => [ip, "ips"]));
    for (const ip of listGivenFloatingIps(nic)) fields.set(ip, getFloatingField(nic));
    return [...fields].map(([ip, field]) => ({ path: `nics[${i}].${field}`, key: `${ip} on LAN ${lan}` }));
  });
  const macs = spec.nics.flatMap(({ macs = [] }, i) => macs.map((mac) => ({ mac, path: `nics[${i}].macs` })));
  return [
    ...findDuplicates(
      macs,
      ({ mac }) => mac.toLowerCase(),
      (n) => String(macs[n]?.path),
    ),
    ...findDuplicates(
      spec.nics,
      (nic) => nic.name,
      (i) => `nics[${i}].name`,
    ),
    ...findDuplicates(
      fixed,
      ({ key }) => key,
      (n) => String(fixed[n]?.path),
    ),
    ...spec.nics.flatMap((nic, i) => [
      ...validateNic(nic, `nics[${i}].`),
      ...validateNicAddresses(nic, `nics[${i}]`, getIndexLimit(getMaxRange(spec))),
    ]),
  ];
}

function validateLists(spec: SetSpec): ValidationError[] {
  const devices = 1 + spec.nics.length + spec.dataVolumes.length;
  return [
    ...findDuplicates(
      spec.dataVolumes,
      (volume) => volume.name,
      (i) => `dataVolumes[${i}].name`,
    ),
    ...findDuplicates(
      spec.lans,
      (lan) => lan.name,
      (i) => `lans[${i}].name`,
    ),
    ...(spec.server.type === "CUBE" ? (spec.zones ?? []).flatMap((zone) => validateCubeZone(zone, "zones")) : []),
    ...errorIf(devices > 24, "nics", `a server takes at most 24 NICs and volumes together, and there are ${devices}.`),
    ...errorIf(
      spec.zones && spec.server.availabilityZone,
      "zones",
      "cannot be used with server.availabilityZone. Remove one.",
    ),
  ];
}

function validateSubstitution(entry: Substitution, prefix: string, spec: SetSpec): ValidationError[] {
  const target = spec.substitutions.find(({ key }) => key === entry.of);
  const ofErrors = errorIf(
    entry.of && (entry.type !== "peers" || !target || !isAddressSubstitution(target)),
    `${prefix}.of`,
    "is only for peers, and must be the key of an address substitution.",
  );
  const { cidr, addresses = [] } = entry;
  if (!isAddressSubstitution(entry)) {
    return [
      ...ofErrors,
      ...errorIf(cidr || addresses.length, prefix, `${entry.type} takes no cidr or addresses. Remove them.`),
    ];
  }
  const family = entry.type === "ipv6Address" ? "IPv6" : "IPv4";
  const matchesFamily = (text: string, isBlock: boolean): boolean =>
    text.includes(":") === (family === "IPv6") && text.includes("/") === isBlock;
  if (cidr && !matchesFamily(cidr, true))
    return [{ path: `${prefix}.cidr`, reason: `must be an ${family} block with its prefix length.` }];
  const replicas = getIndexLimit(getMaxRange(spec));
  const available = listSubstitutionAddresses(entry, replicas).length;
  return [
    ...ofErrors,
    ...addresses.flatMap((address, i) =>
      errorIf(!matchesFamily(address, false), `${prefix}.addresses[${i}]`, `must be an ${family} address.`),
    ),
    ...findDuplicates(addresses, normalizeAddress, (i) => `${prefix}.addresses[${i}]`),
    ...errorIf(
      available < replicas,
      `${prefix}.cidr`,
      cidr
        ? `is full: it has addresses for ${available} of ${replicas} replicas. Use a larger block.`
        : "is required, unless addresses has one for each replica.",
    ),
  ];
}

function validateSubstitutions(spec: SetSpec): ValidationError[] {
  return [
    ...findDuplicates(
      spec.substitutions,
      ({ key }) => key,
      (i) => `substitutions[${i}].key`,
    ),
    ...spec.substitutions.flatMap((entry, i) => validateSubstitution(entry, `substitutions[${i}]`, spec)),
  ];
}

function validateLoadBalancers(spec: SetSpec): ValidationError[] {
  const ports = Object.keys(spec.namedPorts);
  return [
    ...findDuplicates(
      spec.loadBalancers,
      (lb) => `${lb.targetGroupId ?? lb.forwardingRuleId}:${lb.port}`,
      (i) => `loadBalancers[${i}]`,
    ),
    ...spec.loadBalancers.flatMap((lb, i) => {
      const rule = [lb.networkLoadBalancerId, lb.forwardingRuleId].filter(Boolean).length;
      const prefix = `loadBalancers[${i}]`;
      return [
        ...errorIf(
          rule !== (lb.targetGroupId ? 0 : 2),
          prefix,
          "needs either targetGroupId, or networkLoadBalancerId with forwardingRuleId.",
        ),
        ...errorIf(
          !ports.includes(lb.port),
          `${prefix}.port`,
          `must be a name from namedPorts (${ports.join(", ") || "which is empty"}).`,
        ),
        ...validateGuestAddress(lb, prefix, spec),
      ];
    }),
  ];
}

function validateUpdatePolicy(spec: SetSpec): ValidationError[] {
  const { minimalAction, mostDisruptiveAllowedAction } = spec.updatePolicy;
  const { maxUnavailable, maxSurge } = getBudget(spec, getMinReplicas(spec));
  const exclusive = Object.entries({
    dataVolumes: spec.dataVolumes.length > 0,
    "fixed addresses": spec.nics.some((nic) => nic.ips || nic.reservePublicIp),
    "address substitutions": spec.substitutions.some(isAddressSubstitution),
    "its name in the stateMap": spec.stateMap,
  }).flatMap(([what, present]) => (present ? [what] : []));
  return [
    ...errorIf(
      maxUnavailable + maxSurge === 0,
      "updatePolicy.maxUnavailable",
      "cannot be 0 while maxSurge is 0. Raise one.",
    ),
    ...errorIf(
      maxSurge > 0 && exclusive.length > 0,
      "updatePolicy.maxSurge",
      `runs two servers for one replica, but only one can hold ${exclusive.join(" and ")}. Set it to 0.`,
    ),
    ...(spec.updatePolicy.analysis?.metrics ?? []).flatMap(({ min, max }, i) => [
      ...errorIf(
        min === undefined && max === undefined,
        `updatePolicy.analysis.metrics[${i}]`,
        "has no bound. Give min, max, or both.",
      ),
      ...errorIf(
        Number(min) > Number(max),
        `updatePolicy.analysis.metrics[${i}].max`,
        `must be at least min (${min}).`,
      ),
    ]),
    ...errorIf(
      spec.updatePolicy.revisionHistoryLimit > 0 && spec.server.type === "CUBE",
      "updatePolicy.revisionHistoryLimit",
      "retains detached boot volumes, and a Cube's cannot be detached. Set it to 0.",
    ),
    ...errorIf(
      ACTIONS.indexOf(minimalAction) > ACTIONS.indexOf(mostDisruptiveAllowedAction),
      "updatePolicy.minimalAction",
      `is above mostDisruptiveAllowedAction (${mostDisruptiveAllowedAction}). Lower it.`,
    ),
  ];
}

function validateRestores({ replicaOverrides, dataVolumes }: SetSpec): ValidationError[] {
  const names = dataVolumes.map(({ name }) => name);
  const reason = `must be a name from dataVolumes (${names.join(", ") || "which is empty"}).`;
  return Object.entries(replicaOverrides).flatMap(([index, override]) =>
    Object.keys(override.dataVolumes ?? {}).flatMap((name) =>
      errorIf(!names.includes(name), `replicaOverrides[${index}].dataVolumes.${name}`, reason),
    ),
  );
}

const REPLICA_COUNT_KEYS = ["replicas", "autoscaling", "excludedIndexes"] as const;

const RULE_GROUPS: [reads: (keyof SetSpec)[], check: (spec: SetSpec) => ValidationError[]][] = [
  [[...REPLICA_COUNT_KEYS], validateReplicaCount],
  [["server", "bootVolume", "canary", "replicaOverrides", "dataVolumes"], validateTemplates],
  [[...REPLICA_COUNT_KEYS, "replicaOverrides", "activeReplica", "adopt", "canary"], validateIndexes],
  [[...REPLICA_COUNT_KEYS, "nics"], validateNics],
  [["nics", "dataVolumes", "lans", "zones", "server"], validateLists],
  [[...REPLICA_COUNT_KEYS, "substitutions"], validateSubstitutions],
  [[...REPLICA_COUNT_KEYS, ...GUEST_KEYS], validateGuestEndpoints],
  [["loadBalancers", "namedPorts", "nics"], validateLoadBalancers],
  [[...REPLICA_COUNT_KEYS, "updatePolicy", "server", "dataVolumes", "nics", "substitutions"], validateUpdatePolicy],
  [["replicaOverrides", "dataVolumes"], validateRestores],
  [["dataVolumes"], validateMountSettings],
];

/** The schema's errors, and those of every rule group whose arguments are known and valid. */
export function validateSetRules(spec: SetSpec, schemaErrors: readonly ValidationError[]): ValidationError[] {
  // A LAN created in the same program is the usual unknown, and no rule needs to know which LAN it is.
  const nics = Array.isArray(spec.nics)
    ? spec.nics.map((nic, i) => (hasUnknown(nic?.lan) ? { ...nic, lan: -1 - i } : nic))
    : spec.nics;
  const readable = { ...spec, nics };
  const invalidKeys = new Set(schemaErrors.map(({ path }) => path.split(/[.[]/)[0]));
  const isKnownAndValid = (key: keyof SetSpec): boolean => !invalidKeys.has(key) && !hasUnknown(readable[key]);
  return [
    ...schemaErrors,
    ...RULE_GROUPS.flatMap(([reads, check]) => (reads.every(isKnownAndValid) ? check(readable) : [])),
  ];
}
