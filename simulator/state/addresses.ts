import { ApiError } from "../api/errors";
import type { IpBlock, Nic } from "./model";

/** The first third-octet value of each pool. Values below 64 are free for static addresses. */
const pools = { private: 64, public: 128, reserved: 192 };
const hostsPerOctet = 254;

/** Allocates IPv4 addresses in 127.N.0.0/16 without reuse, and indexes NICs by address. */
export class Addresses {
  secondOctet = 1;
  readonly reserved = new Map<string, IpBlock>();
  private readonly nicsByIp = new Map<string, Set<Nic>>();
  private readonly allocatedCounts = { private: 0, public: 0, reserved: 0 };

  get prefix(): string {
    return `127.${this.secondOctet}`;
  }

  get hasAllocations(): boolean {
    return Object.values(this.allocatedCounts).some((count) => count > 0);
  }

  allocateIp(pool: keyof typeof pools): string {
    while (this.allocatedCounts[pool] < 64 * hostsPerOctet) {
      const index = this.allocatedCounts[pool]++;
      const ip = `${this.prefix}.${pools[pool] + Math.floor(index / hostsPerOctet)}.${(index % hostsPerOctet) + 1}`;
      if (!this.nicsByIp.has(ip)) return ip;
    }
    throw new ApiError(500, [{ errorCode: "500", message: `The simulator has exhausted its ${pool} address pool` }]);
  }

  getNicsWithIp(ip: string): Nic[] {
    return [...(this.nicsByIp.get(ip) ?? [])];
  }

  /** Replaces the addresses of `nic` with `ips`. */
  assignIps(nic: Nic, ips: string[]): void {
    for (const ip of nic.properties.ips) this.nicsByIp.get(ip)?.delete(nic);
    nic.properties.ips = ips;
    for (const ip of ips) this.nicsByIp.getOrInsert(ip, new Set()).add(nic);
  }
}
