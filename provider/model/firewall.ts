import type { FirewallRuleSettings } from "../../spec/network";

/** The rules that a change adds to a NIC and removes from it. */
export interface FirewallChange {
  /** The NIC's name. */
  name: string;
  added: FirewallRuleSettings[];
  removed: FirewallRuleSettings[];
}
