// Rules for the arguments that reach guests or name the ACTIVE replica.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { isAddressSubstitution } from "./addresses";
import { getMaxReplicas } from "./indexes";
import { errorIf } from "./machine-rules";
import type { GuestAddress } from "./policies";
import type { SetSpec } from "./resolved";
import { hasUnknown } from "./unknown";
import type { ValidationError } from "./validate";
import type { WorkloadApi } from "./workloads";

/** The arguments that `validateGuestEndpoints` reads, beside the replica count. */
export const GUEST_KEYS = ["healthCheck", "beforeStop", "switchover", "nics", "substitutions", "workload"] as const;

/** Returns the paths of the arguments that name the ACTIVE replica. A valid set has at most one. */
export function listRoleSources({ workload, identityLease, identityConfigMap }: SetSpec): string[] {
  const sources = {
    "workload.patroni": workload?.patroni,
    "workload.etcd": workload?.etcd,
    "workload.exec.getRole": workload?.exec?.getRole,
    identityLease,
    identityConfigMap,
  };
  return Object.entries(sources).flatMap(([path, source]) => (source ? path : []));
}

export function hasWorkloadCheck({ workload }: SetSpec): boolean {
  return Boolean(workload?.patroni ?? workload?.etcd ?? workload?.exec?.checkReady);
}

export function validateGuestAddress(
  address: GuestAddress | undefined,
  prefix: string,
  spec: SetSpec,
): ValidationError[] {
  if (!address) return [];
  const { nic, substitution } = address;
  const names = spec.nics.map(({ name }) => name);
  return [
    ...errorIf(names.length === 0, prefix, "needs a NIC to reach the guest. Add one to nics."),
    ...errorIf(nic && names.length > 0 && !names.includes(nic), `${prefix}.nic`, `must be one of ${names.join(", ")}.`),
    ...errorIf(nic && substitution, `${prefix}.substitution`, "cannot be used with nic. Remove one."),
    ...errorIf(
      substitution && !spec.substitutions.some((entry) => entry.key === substitution && isAddressSubstitution(entry)),
      `${prefix}.substitution`,
      "must be the key of an address substitution.",
    ),
  ];
}

function isTrueWithoutError(check: () => unknown): boolean {
  try {
    return Boolean(check());
  } catch {
    return false;
  }
}

/** Otherwise a new set would show the mistake only as a guest that never becomes ready. */
function validateCertificates(api: WorkloadApi, prefix: string): ValidationError[] {
  const { caCertificate: ca, clientCertificate: cert, clientKey: key } = api;
  return [
    ...errorIf(
      ca && !isTrueWithoutError(() => new X509Certificate(ca)),
      `${prefix}.caCertificate`,
      "must be a certificate in PEM, with its line breaks.",
    ),
    ...errorIf(
      cert && key && !isTrueWithoutError(() => new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))),
      `${prefix}.clientKey`,
      "must be the unencrypted key of clientCertificate, both in PEM with their line breaks.",
    ),
  ];
}

function validateApi(api: WorkloadApi | undefined, prefix: string, spec: SetSpec): ValidationError[] {
  if (!api) return [];
  const { scheme, caCertificate, clientCertificate, clientKey, username, password } = api;
  const { maxSurge } = spec.updatePolicy ?? {};
  return [
    ...validateGuestAddress(api, prefix, spec),
    ...validateCertificates(api, prefix),
    ...errorIf(
      !clientCertificate !== !clientKey,
      `${prefix}.clientKey`,
      "goes together with clientCertificate. Give both, or neither.",
    ),
    ...errorIf(!username !== !password, `${prefix}.password`, "goes together with username. Give both, or neither."),
    ...errorIf(
      scheme !== "https" && (caCertificate || clientCertificate),
      `${prefix}.scheme`,
      'must be "https" when a certificate is given.',
    ),
    ...errorIf(
      Number.parseFloat(String(maxSurge)) > 0 && !hasUnknown(maxSurge),
      "updatePolicy.maxSurge",
      `must be 0 with ${prefix}, because two servers would run as the same member.`,
    ),
  ];
}

function validateCommands(spec: SetSpec): ValidationError[] {
  const exec = spec.workload?.exec;
  if (!exec) return [];
  const { getRole, checkReady, switchOver, nic, substitution } = exec;
  const commands = Object.entries({ getRole, checkReady, switchOver }).filter(([, command]) => command);
  return [
    ...errorIf(commands.length === 0, "workload.exec", "needs getRole, checkReady or switchOver."),
    ...commands.flatMap(([name, command]) =>
      errorIf(!command?.[0]?.trim(), `workload.exec.${name}[0]`, "must be the name or the path of a program."),
    ),
    ...(nic || substitution ? validateGuestAddress(exec, "workload.exec", spec) : []),
    ...errorIf(
      switchOver && listRoleSources(spec).length === 0,
      "workload.exec.switchOver",
      "waits for the ACTIVE role to move, so it needs getRole, identityConfigMap or identityLease.",
    ),
    ...errorIf(
      switchOver && spec.switchover.type,
      "switchover.type",
      "would replace workload.exec.switchOver. Remove one.",
    ),
  ];
}

function validateWorkload(spec: SetSpec): ValidationError[] {
  const { workload } = spec;
  const [firstSource, ...otherSources] = listRoleSources(spec);
  return [
    ...errorIf(workload && Object.keys(workload).length === 0, "workload", "needs patroni, etcd or exec."),
    ...otherSources.map((path) => ({
      path,
      reason: `cannot be used with ${firstSource}, which names the ACTIVE replica too. Remove one.`,
    })),
    ...validateApi(workload?.patroni, "workload.patroni", spec),
    ...validateApi(workload?.etcd, "workload.etcd", spec),
    ...validateCommands(spec),
  ];
}

/** The schema checks its form, and reports any other type. */
function validateProxy(guestProxy: unknown): ValidationError[] {
  if (typeof guestProxy !== "string" || !/^(socks5h?|http):/.test(guestProxy)) return [];
  return errorIf(
    !URL.canParse(guestProxy) || /%(?![0-9a-f]{2})/i.test(guestProxy),
    "guestProxy",
    "must be a URL with a valid host and port. Percent-encode special characters in its user name and password.",
  );
}

export function validateGuestEndpoints(spec: SetSpec): ValidationError[] {
  const { healthCheck, switchover } = spec;
  const waitsForSwitchover = switchover.type === "wait" || switchover.type === "hook";
  return [
    ...errorIf(healthCheck && !healthCheck.tcp === !healthCheck.http, "healthCheck", "needs either tcp or http."),
    ...validateWorkload(spec),
    ...validateProxy(spec.guestProxy),
    ...validateGuestAddress(healthCheck, "healthCheck", spec),
    ...validateGuestAddress(spec.beforeStop, "beforeStop", spec),
    ...validateGuestAddress(switchover.hook, "switchover.hook", spec),
    ...errorIf(
      (switchover.type === "hook") !== Boolean(switchover.hook),
      "switchover.hook",
      'goes together with type: "hook". Give both, or neither.',
    ),
    ...errorIf(
      waitsForSwitchover && listRoleSources(spec).length === 0,
      "switchover.type",
      "waits for the ACTIVE role to move, so it needs identityConfigMap, identityLease or a workload.",
    ),
    ...errorIf(
      waitsForSwitchover && spec.activeReplica !== undefined,
      "switchover.type",
      'cannot observe the ACTIVE role move while activeReplica is set. Use "restart".',
    ),
    ...errorIf(
      waitsForSwitchover && getMaxReplicas(spec) < 2,
      "switchover.type",
      'needs a second replica to switch to. Use "restart".',
    ),
    ...errorIf(
      spec.autoHealing && !healthCheck && !spec.stateMap && !hasWorkloadCheck(spec),
      "autoHealing",
      "needs a healthCheck or a stateMap, or a workload with a check, to detect unhealthy replicas.",
    ),
  ];
}
