// Whether the NICs, LANs, addresses and load balancers of the program agree with the datacenter.
import { getFloatingField, listGivenFloatingIps, normalizeAddress } from "../../../spec/addresses";
import { errorIf } from "../../../spec/machine-rules";
import type { NicSpec } from "../../../spec/resolved";
import type { ValidationError } from "../../../spec/validate";
import { findLans } from "../../handlers/lan";
import { type CloudIpBlock, type CloudLan, type CloudNic, getBalancerId, getMetroRegion } from "../../model/cloud";
import { getReplicaName, type PersistedState } from "../../model/config";
import { listServers, type SetSnapshot } from "../../model/snapshot";
import { formatBalancer } from "../../report/reasons";
import { findNicLan, resolveFloatingIps } from "../desired";
import { listBlockingServers, type ReplicaDiff } from "../replica-diff";

/** Returns an error unless the reference names exactly one LAN of the datacenter. */
export function validateLanReference(
  reference: number | string,
  lans: readonly CloudLan[],
  path: string,
): ValidationError[] {
  const ids = findLans(reference, lans).map(({ id }) => id);
  if (ids.length > 1)
    return [
      { path, reason: `${ids.length} LANs are named "${reference}". Give the id of one: ${ids.sort().join(", ")}.` },
    ];
  const known = lans.toSorted((a, b) => a.id - b.id).map(({ id, name }) => `${id} (${name})`);
  const reason = `the datacenter has no LAN ${reference}. It has ${known.slice(0, 20).join(", ") || "none"}. Use one of those, or create it first.`;
  return errorIf(ids.length === 0, path, reason);
}

/** Returns the first error among the addresses of each field. */
function validateAddresses(
  nic: Pick<NicSpec, "ips" | "floatingIp" | "floatingIps">,
  ipBlocks: readonly CloudIpBlock[],
  prefix: string,
  validateAddress: (ip: string, block: CloudIpBlock | undefined) => string | false | undefined,
): ValidationError[] {
  const blocks = new Map(ipBlocks.flatMap((block) => block.ips.map((ip) => [ip, block])));
  return Object.entries({ ips: nic.ips?.flat() ?? [], [getFloatingField(nic)]: listGivenFloatingIps(nic) }).flatMap(
    ([field, addresses]) => {
      const reason = addresses.map((ip) => validateAddress(ip, blocks.get(ip))).find(Boolean);
      return errorIf(reason, prefix + field, String(reason));
    },
  );
}

/** `prefix` ends in a dot, or is empty. */
export function validateNicOnLan(
  nic: Pick<NicSpec, "lan" | "dhcpv6" | "ips" | "reservePublicIp" | "floatingIp" | "floatingIps">,
  lan: Pick<CloudLan, "public" | "ipv6CidrBlock">,
  ipBlocks: readonly CloudIpBlock[],
  prefix: string,
): ValidationError[] {
  return [
    ...errorIf(
      nic.dhcpv6 && !lan.ipv6CidrBlock,
      `${prefix}dhcpv6`,
      `LAN ${nic.lan} has no IPv6. Enable it, or remove dhcpv6.`,
    ),
    ...errorIf(
      nic.reservePublicIp && !lan.public,
      `${prefix}reservePublicIp`,
      `LAN ${nic.lan} is private. Use ips instead.`,
    ),
    ...errorIf(
      nic[getFloatingField(nic)] && !lan.public,
      prefix + getFloatingField(nic),
      `a failover group holds a reserved public address, and LAN ${nic.lan} is private. Remove it, and let the guests move the address themselves.`,
    ),
    ...validateAddresses(lan.public ? nic : { ips: nic.ips }, ipBlocks, prefix, (ip, block) =>
      lan.public
        ? !block && `${ip} is in none of the contract's IP blocks, and LAN ${nic.lan} is public. Reserve it first.`
        : block && `${ip} is a reserved public address, and LAN ${nic.lan} is private. Give a private address.`,
    ),
  ];
}

function validateReservation(
  { location, ownershipId }: PersistedState,
  managedNics: readonly CloudNic[],
  ip: string,
  block: CloudIpBlock,
): string | false {
  if (getMetroRegion(block.location) !== getMetroRegion(location))
    return `${ip} is reserved in ${block.location}, and the datacenter is in ${location}. Reserve one in ${getMetroRegion(location)}.`;
  const consumers = block.consumers.filter((consumer) => consumer.ip === ip);
  // A server that an earlier run is still creating may not be listed yet, but has the ownership tag in its name.
  const isManaged = consumers.some(
    ({ nicId, serverName }) => managedNics.some(({ id }) => id === nicId) || serverName?.includes(ownershipId),
  );
  return (
    consumers.length > 0 &&
    !isManaged &&
    `${ip} is in use by ${consumers[0]?.serverName ?? "another service"}, on an unmanaged NIC. Release it there, or give another address.`
  );
}

function validateNic(snapshot: SetSnapshot, nic: NicSpec, prefix: string): ValidationError[] {
  const { spec, persisted } = snapshot.config;
  const { lans, ipBlocks } = snapshot.network;
  const managedLan = spec.lans.find(({ name }) => name === nic.lan);
  const lan = managedLan ?? findNicLan(snapshot, nic);
  const referenceErrors = managedLan ? [] : validateLanReference(nic.lan, lans, `${prefix}lan`);
  const errors = lan && referenceErrors.length === 0 ? validateNicOnLan(nic, lan, ipBlocks, prefix) : referenceErrors;
  if (errors.length > 0) return errors;
  const managedNics = listServers(snapshot).flatMap((server) => [...server.managedNics.values()]);
  const floatingIp = resolveFloatingIps(snapshot, nic).find((ip) => managedNics.some(({ ips }) => ips.includes(ip)));
  const holder = managedNics.find(({ ips }) => floatingIp && ips.includes(floatingIp));
  return [
    ...errorIf(
      holder && holder.lan !== findNicLan(snapshot, nic)?.id,
      `${prefix}lan`,
      `the floating address ${floatingIp} is on LAN ${holder?.lan}, and cannot follow the replicas one at a time. Remove ${getFloatingField(nic)} for this run, and add it again afterwards.`,
    ),
    ...validateAddresses(
      nic,
      ipBlocks,
      prefix,
      (ip, block) => block && validateReservation(persisted, managedNics, ip, block),
    ),
  ];
}

function validateLans({ config, network }: SetSnapshot): ValidationError[] {
  const fix =
    "Restore the argument, or give the LAN a new name: the set then creates another, and moves the NICs replica by replica.";
  return config.spec.lans.flatMap((spec, i) => {
    const lan = network.managedLans.get(spec.name);
    const block = lan?.ipv6CidrBlock;
    const isSameBlock =
      spec.ipv6CidrBlock === "AUTO" || normalizeAddress(spec.ipv6CidrBlock ?? "") === normalizeAddress(block ?? "");
    return [
      ...errorIf(
        lan && lan.public !== spec.public,
        `lans[${i}].public`,
        `is ${lan?.public} in IONOS, and changing it would disconnect all replicas at once. ${fix}`,
      ),
      ...errorIf(
        block && !isSameBlock,
        `lans[${i}].ipv6CidrBlock`,
        `is ${block} in IONOS, and changing it would renumber all replicas at once. ${fix}`,
      ),
    ];
  });
}

/** Two replicas cannot exchange addresses one at a time. */
function validateAddressMoves(snapshot: SetSnapshot, diffs: readonly ReplicaDiff[]): ValidationError[] {
  const holders = new Map<string, string>();
  for (const { index, managedNics } of listServers(snapshot)) {
    for (const [name, { lan, ips }] of managedNics)
      for (const ip of ips)
        holders.set(`${lan}/${ip}`, `NIC ${name} of ${getReplicaName(snapshot.config.persisted, index)}`);
  }
  return diffs.flatMap(({ desired }) =>
    desired.nics.flatMap(({ name, lan, ips = [] }, i) =>
      ips.flatMap((ip) => {
        const holder = holders.get(`${lan}/${ip}`);
        const reason = `${ip} is still held by ${holder}. Give that NIC another address, or remove it, in a separate run first.`;
        return errorIf(
          holder && holder !== `NIC ${name} of ${desired.name}`,
          `nics[${i}].ips[${desired.index}]`,
          reason,
        );
      }),
    ),
  );
}

/** A replica's old server exists beside its new one, and IONOS does not document what a duplicate MAC address does. */
function validateMacs(snapshot: SetSnapshot, diff: ReplicaDiff): ValidationError[] {
  const { desired, targetServer } = diff;
  return desired.nics.flatMap(({ name, mac }, i) => {
    if (!mac) return [];
    const nic = targetServer?.managedNics.get(name);
    const holder = listServers(snapshot).find(
      (server) => server.nics.some((other) => other.mac === mac) && !listBlockingServers(diff).includes(server),
    );
    const reason = nic
      ? `the NIC has ${nic.mac}, and IONOS cannot change that. Give that address, or give the NIC another name, which creates a new one.`
      : `${mac} is still held by a NIC of ${holder?.name}, which exists until the new NIC is in service. Give another address, or remove macs.`;
    return errorIf(nic ? nic.mac && nic.mac !== mac : holder, `nics[${i}].macs[${desired.index}]`, reason);
  });
}

export function validateNetwork(snapshot: SetSnapshot, diffs: readonly ReplicaDiff[]): ValidationError[] {
  const { nics, loadBalancers } = snapshot.config.spec;
  return [
    ...nics.flatMap((nic, i) => validateNic(snapshot, nic, `nics[${i}].`)),
    ...validateLans(snapshot),
    ...validateAddressMoves(snapshot, diffs),
    ...diffs.flatMap((diff) => validateMacs(snapshot, diff)),
    ...loadBalancers.flatMap((balancer, i) =>
      errorIf(
        !snapshot.inventory.targets.has(getBalancerId(balancer)),
        `loadBalancers[${i}]`,
        `the ${formatBalancer(balancer)} does not exist. Correct the id, or remove the entry.`,
      ),
    ),
  ];
}
