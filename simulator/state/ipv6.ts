import { IPv6 } from "ipaddr.js";
import { ApiError } from "../api/errors";
import type { Input } from "../api/schemas";
import type { Cloud } from "./cloud";
import type { Datacenter, Lan, Nic } from "./model";

export function getDatacenterBlock(datacenter: Datacenter): string {
  return `2001:db8:${datacenter.number.toString(16)}::/56`;
}

/** Resolves `AUTO`, or validates an explicit /64. */
export function resolveLanBlock(datacenter: Datacenter, requestedBlock: string, lan?: Lan): string {
  const parent = getDatacenterBlock(datacenter);
  const usedBlocks = [...datacenter.lans.values()]
    .filter((other) => other !== lan)
    .map((other) => other.properties.ipv6CidrBlock);
  if (requestedBlock === "AUTO") {
    const blocks = Array.from({ length: 256 }, (_, index) => `${replaceHextet(parent, 3, index)}/64`);
    const freeBlock = lan?.properties.ipv6CidrBlock ?? blocks.find((block) => !usedBlocks.includes(block));
    if (!freeBlock) throw ApiError.createInvalidProperty("ipv6CidrBlock", `No /64 of ${parent} is free`);
    return freeBlock;
  }
  if (!isBlockOf(requestedBlock, 64, parent) || usedBlocks.includes(requestedBlock)) {
    throw ApiError.createInvalidProperty("ipv6CidrBlock", `Must be AUTO or an unused /64 inside ${parent}`);
  }
  return requestedBlock;
}

export function checkIpv6(lan: Lan | undefined, input: Input<"nic">, currentBlock?: string): void {
  const parent = lan?.properties.ipv6CidrBlock;
  const { dhcpv6, ipv6CidrBlock, ipv6Ips = [] } = input;
  if (!parent) {
    const key = (dhcpv6 !== undefined && "dhcpv6") || (ipv6CidrBlock && "ipv6CidrBlock") || (ipv6Ips[0] && "ipv6Ips");
    if (key) throw ApiError.createInvalidProperty(key, "Attribute can be set only on a LAN with IPv6 enabled");
    return;
  }
  if (ipv6CidrBlock && !isBlockOf(ipv6CidrBlock, 80, parent)) {
    throw ApiError.createInvalidProperty("ipv6CidrBlock", `Must be a /80 inside ${parent}`);
  }
  const block = ipv6CidrBlock ?? currentBlock;
  if (ipv6Ips.some((ip) => !block || !isBlockOf(`${ip}/128`, 128, block))) {
    throw ApiError.createInvalidProperty("ipv6Ips", "Addresses must be inside the NIC's ipv6CidrBlock");
  }
}

/** Assigns a block and an address of `lan` to the NIC, retaining those that are still valid. */
export function assignIpv6(cloud: Cloud, { properties }: Nic, lan: Lan | undefined): void {
  const parent = lan?.properties.ipv6CidrBlock;
  if (!parent) {
    properties.dhcpv6 = properties.ipv6CidrBlock = properties.ipv6Ips = undefined;
    return;
  }
  const currentBlock = properties.ipv6CidrBlock;
  const block =
    currentBlock && isBlockOf(currentBlock, 80, parent)
      ? currentBlock
      : `${replaceHextet(parent, 4, cloud.nextSerial() % 0x10000)}/80`;
  const ips = properties.ipv6Ips?.filter((ip) => isBlockOf(`${ip}/128`, 128, block));
  properties.ipv6CidrBlock = block;
  properties.ipv6Ips = ips?.length ? ips : [replaceHextet(block, 7, 1)];
  properties.dhcpv6 ??= true;
}

function isBlockOf(block: string, bits: number, parent: string): boolean {
  if (!IPv6.isValidCIDR(block)) return false;
  const [address, length] = IPv6.parseCIDR(block);
  return length === bits && address.match(IPv6.parseCIDR(parent));
}

function replaceHextet(block: string, index: number, value: number): string {
  return new IPv6(IPv6.parseCIDR(block)[0].parts.with(index, value)).toString();
}
