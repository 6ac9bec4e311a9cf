import { expect } from "chai";
import type { Simulator } from "../../simulator";
import { PORT } from "./args";
import { getPrimaryIp, recordSamples } from "./cloud";
import type { AnyFixture } from "./fixture";

/** An unmanaged forwarding rule or target group. */
export class Balancer {
  private constructor(
    private readonly sim: Simulator,
    readonly id: string,
    /** As an entry of `loadBalancers` names it. */
    readonly ids: Record<string, string>,
    readonly name: string,
  ) {}

  static createForwardingRule({ sim, datacenterId }: AnyFixture, targets: object[] = []): Balancer {
    const path = `/datacenters/${datacenterId}/networkloadbalancers`;
    const balancer = sim.byHand("POST", path, { properties: { name: "front", listenerLan: 1, targetLan: 2 } });
    const listener = { listenerIp: `${sim.addressPrefix}.0.1`, listenerPort: PORT };
    const { id } = sim.byHand("POST", `${path}/${balancer.id}/forwardingrules`, {
      properties: { name: "rule", algorithm: "ROUND_ROBIN", protocol: "TCP", ...listener, targets },
    });
    return new Balancer(sim, id, { networkLoadBalancerId: balancer.id, forwardingRuleId: id }, `forwarding rule ${id}`);
  }

  static createTargetGroup({ sim }: AnyFixture, targets: object[] = []): Balancer {
    const properties = { name: "group", algorithm: "ROUND_ROBIN", protocol: "HTTP", targets };
    const { id } = sim.byHand("POST", "/targetgroups", { properties });
    return new Balancer(sim, id, { targetGroupId: id }, `target group ${id}`);
  }

  get path(): string {
    return this.view.path;
  }

  get targets(): any[] {
    return this.view.targets;
  }

  set targets(targets: any[]) {
    this.sim.byHand("PATCH", this.path, { targets });
  }

  /** The addresses that get new connections. */
  get activeIps(): string[] {
    return this.targets.filter(({ weight }) => weight > 0).map(({ ip }) => ip);
  }

  private get view(): any {
    return this.sim.targets().find(({ id }) => id === this.id);
  }
}

export const UNMANAGED_TARGET = { ip: "127.0.0.9", port: PORT, weight: 7, proxyProtocol: "v2" };

export function buildBalancerArgs(balancers: Balancer[], entry: object = {}) {
  const loadBalancers = balancers.map(({ ids }) => ({ ...ids, port: "pg", drainSeconds: 0, ...entry }));
  return { namedPorts: { pg: PORT }, loadBalancers };
}

export function expectTargets({ sim }: AnyFixture, balancer: Balancer) {
  const managedTargets = sim.servers().map((server) => ({ ip: getPrimaryIp(server), port: PORT, weight: 1 }));
  expect(balancer.targets).to.have.deep.members([UNMANAGED_TARGET, ...managedTargets]);
}

/** The returned function gives the minimum count of active managed targets since now, and asserts that each was ready. */
export function watchActiveTargets({ sim }: AnyFixture, balancer: Balancer): () => number {
  const states = recordSamples(sim, (servers) =>
    balancer.activeIps
      .filter((ip) => ip !== UNMANAGED_TARGET.ip)
      .map((ip) => servers.some((server) => server.healthy && server.nics.some((nic) => nic.ips.includes(ip)))),
  );
  return () => {
    expect(states().flat(), "a target that was not ready").to.not.include(false);
    return Math.min(...states().map((targets) => targets.length));
  };
}
