import ipaddr from "ipaddr.js";

/** The proxy that kubectl takes from the environment. Unlike Node's own rules, NO_PROXY may list CIDR ranges. */
export function getProxyUrl({ protocol, hostname, port }: URL, env: NodeJS.ProcessEnv): string | undefined {
  const getVariable = (name: string): string => env[name] || env[name.toLowerCase()] || "";
  const proxy = getVariable(protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY");
  const host = hostname.replace(/^\[|\]$/g, "");
  const address = ipaddr.isValid(host) ? ipaddr.parse(host) : undefined;
  const matchesHost = (pattern: string): boolean => {
    if (address && ipaddr.isValidCIDR(pattern))
      return ipaddr.subnetMatch(address, { match: ipaddr.parseCIDR(pattern) }) === "match";
    const suffix = pattern.replace(/^\*?\.?/, ".");
    const names = [host, `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`];
    return pattern === "*" || names.some((name) => name === pattern || name.endsWith(suffix));
  };
  const isLoopback = host === "localhost" || address?.range() === "loopback";
  if (
    !proxy ||
    isLoopback ||
    getVariable("NO_PROXY")
      .toLowerCase()
      .match(/[^\s,]+/g)
      ?.some(matchesHost)
  )
    return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}
