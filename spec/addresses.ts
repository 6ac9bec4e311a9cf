import ipaddr from "ipaddr.js";
import type { ReplicaNicSettings, Substitution } from "./network";

export function isAddressSubstitution({ type }: Substitution): boolean {
  return type === "ipv4Address" || type === "ipv6Address";
}

/** The canonical form of an address or a CIDR block, for string comparison. */
export function normalizeAddress(text: string): string {
  const [address = "", bits] = text.split("/");
  if (!ipaddr.isValid(address)) return text;
  const parsed = ipaddr.parse(address);
  const isHost = bits === undefined || Number(bits) === parsed.toByteArray().length * 8;
  return isHost ? parsed.toString() : `${parsed}/${bits}`;
}

/** The first `count` addresses of a block, or all that it has. */
function listFirstAddresses(cidr: string, count: number): string[] {
  const [base, bits] = ipaddr.parseCIDR(cidr);
  const length = base.toByteArray().length;
  const size = 1n << BigInt(length * 8 - bits);
  const network = (BigInt(`0x${Buffer.from(base.toByteArray()).toString("hex")}`) / size) * size;
  // IPv4 skips the network and broadcast addresses.
  const margin = base.kind() === "ipv4" ? 1n : 0n;
  return Array.from({ length: Math.min(count, Number(size - 2n * margin)) }, (_, i) => {
    const bytes = Buffer.from((network + margin + BigInt(i)).toString(16).padStart(length * 2, "0"), "hex");
    return ipaddr.fromByteArray([...bytes]).toString();
  });
}

/**
 * A substitution's addresses by replica index, fewer than `count` if they run out. They depend only on the
 * arguments, so a replica keeps its address through rebuilds and scale-in, and when `addresses` lists another replica's.
 */
export function listSubstitutionAddresses({ cidr, addresses = [] }: Substitution, count: number): string[] {
  const result = addresses.slice(0, count);
  const given = new Set(addresses.map(normalizeAddress));
  const inOrder = (cidr ? listFirstAddresses(cidr, count) : []).map((address) =>
    given.has(address) ? undefined : address,
  );
  const skipped = inOrder.slice(0, addresses.length).filter((address) => address !== undefined);
  while (result.length < count) {
    const address = inOrder[result.length] ?? skipped.shift();
    if (address === undefined) break;
    result.push(address);
  }
  return result;
}

type FloatingSettings = Pick<ReplicaNicSettings, "floatingIp" | "floatingIps">;

/** Each entry is an address, or for `AUTO` the owner in the name of its IP block: `floating`, `floating2` and so on. */
export function listFloatingEntries({ floatingIp, floatingIps }: FloatingSettings): string[] {
  let autoCount = 0;
  const getOwner = (): string => (++autoCount > 1 ? `floating${autoCount}` : "floating");
  return (floatingIps ?? (floatingIp ? [floatingIp] : [])).map((entry) => (entry === "AUTO" ? getOwner() : entry));
}

export function listFloatingOwners(nic: FloatingSettings): string[] {
  return listFloatingEntries(nic).filter((entry) => entry.startsWith("floating"));
}

export function listGivenFloatingIps(nic: FloatingSettings): string[] {
  return listFloatingEntries(nic).filter((entry) => !entry.startsWith("floating"));
}

export function getFloatingField(nic: FloatingSettings): keyof FloatingSettings {
  return nic.floatingIps ? "floatingIps" : "floatingIp";
}
