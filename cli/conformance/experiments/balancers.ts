// A forwarding rule of a load balancer between two private LANs. No traffic is sent.
import { toBody } from "../../../provider/clients/ionos/endpoints";
import { sdk } from "../../../provider/clients/ionos/sdk";
import type { Target } from "../../../provider/model/cloud";
import type { Environment, Experiment } from "../environment";
import { type ExperimentWrite, isAccepted } from "../experiment-client";
import { NAME_PREFIX } from "../sandbox";

const LISTENER_IP = "10.250.1.10";

function buildTargets(weight: number): Target[] {
  return [{ ip: "10.250.2.10", port: 80, weight }];
}

async function testForwardingRule(environment: Environment): Promise<void> {
  const { client, recorder, sandbox } = environment;
  const calls = sdk.networkLoadBalancers;
  const balancerProperties = {
    name: NAME_PREFIX,
    listenerLan: await environment.getLanId("listener"),
    targetLan: await environment.getLanId("private"),
    ips: [LISTENER_IP],
    lbPrivateIps: ["10.250.2.2/24"],
  };
  const { id: networkLoadBalancerId } = await client.performWrite(
    calls.datacentersNetworkloadbalancersPost(sandbox.id, toBody({ properties: balancerProperties })),
  );
  const listener = { listenerIp: LISTENER_IP, listenerPort: 80 };
  const properties = {
    name: NAME_PREFIX,
    algorithm: "ROUND_ROBIN",
    protocol: "TCP",
    ...listener,
    targets: buildTargets(1),
  };
  const { id: forwardingRuleId } = await client.performWrite(
    calls.datacentersNetworkloadbalancersForwardingrulesPost(sandbox.id, networkLoadBalancerId, toBody({ properties })),
  );
  const balancer = { networkLoadBalancerId, forwardingRuleId };
  const buildUpdate = (targets: Target[]): ExperimentWrite => ({ kind: "setTargets", balancer, targets });
  const tryUpdate = async (targets: Target[]): Promise<string> => {
    if (!(await isAccepted(client.performWrite(buildUpdate(targets))))) return "refused";
    const stored = (await sandbox.datacenter.getTargets(balancer))?.targets;
    return stored?.[0]?.weight === targets[0]?.weight ? "accepted" : "ignored";
  };

  const update = await client.submitWrite(buildUpdate(buildTargets(2)));
  recorder.recordAnswer("targetUpdateHasLocation", update.requestId !== undefined);
  await client.waitForRequest(update);
  recorder.recordAnswer("zeroTargetWeight", await tryUpdate(buildTargets(0)));
  recorder.recordAnswer("emptyTargetList", await tryUpdate([]));
  await client.performWrite(calls.datacentersNetworkloadbalancersDelete(sandbox.id, networkLoadBalancerId));
}

export const balancerExperiments: Experiment[] = [
  { questions: ["targetUpdateHasLocation", "zeroTargetWeight", "emptyTargetList"], run: testForwardingRule },
];
