import type { LabelWrite, Write } from "../../model/writes";
import { addQuery, type SdkCall, sdk } from "./sdk";

/** The SDK's body types require fields that a PATCH omits, and misname others. It sends a body unchanged. */
export function toBody(value: object): never {
  return value as never;
}

export async function buildWriteCall(datacenterId: string, write: Exclude<Write, LabelWrite>): Promise<SdkCall> {
  const { servers, volumes, nics, rules, lans } = sdk;
  switch (write.kind) {
    case "createServer":
      // At this depth the 202 includes the nested volumes and NICs.
      return addQuery(await servers.datacentersServersPost(datacenterId, toBody(write.body)), { depth: 2 });
    case "patchServer":
      return servers.datacentersServersPatch(datacenterId, write.serverId, toBody(write.properties));
    case "start":
      return servers.datacentersServersStartPost(datacenterId, write.serverId);
    case "stop":
      return servers.datacentersServersStopPost(datacenterId, write.serverId);
    case "resume":
      return servers.datacentersServersResumePost(datacenterId, write.serverId);
    case "suspend":
      return servers.datacentersServersSuspendPost(datacenterId, write.serverId);
    case "reboot":
      return servers.datacentersServersRebootPost(datacenterId, write.serverId);
    case "deleteServer":
      // `true` would delete every attached volume, including unmanaged ones.
      return addQuery(await servers.datacentersServersDelete(datacenterId, write.serverId), { deleteVolumes: "false" });
    case "createVolume":
      return volumes.datacentersVolumesPost(datacenterId, toBody({ properties: write.properties }));
    case "patchVolume":
      return volumes.datacentersVolumesPatch(datacenterId, write.volumeId, toBody(write.properties));
    case "deleteVolume":
      return volumes.datacentersVolumesDelete(datacenterId, write.volumeId);
    case "createSnapshot": {
      const body = toBody({ properties: { name: write.name } });
      return volumes.datacentersVolumesCreateSnapshotPost(
        datacenterId,
        write.volumeId,
        undefined,
        undefined,
        undefined,
        body,
      );
    }
    case "deleteSnapshot":
      return sdk.snapshots.snapshotsDelete(write.snapshotId);
    case "attach":
      return servers.datacentersServersVolumesPost(datacenterId, write.serverId, toBody({ id: write.volumeId }));
    case "detach":
      return servers.datacentersServersVolumesDelete(datacenterId, write.serverId, write.volumeId);
    case "createNic":
      return nics.datacentersServersNicsPost(datacenterId, write.serverId, toBody(write.body));
    case "patchNic":
      return nics.datacentersServersNicsPatch(datacenterId, write.serverId, write.nicId, toBody(write.properties));
    case "deleteNic":
      return nics.datacentersServersNicsDelete(datacenterId, write.serverId, write.nicId);
    case "createRule":
      return rules.datacentersServersNicsFirewallrulesPost(
        datacenterId,
        write.serverId,
        write.nicId,
        toBody({ properties: write.properties }),
      );
    case "patchRule":
      return rules.datacentersServersNicsFirewallrulesPatch(
        datacenterId,
        write.serverId,
        write.nicId,
        write.ruleId,
        toBody(write.properties),
      );
    case "deleteRule":
      return rules.datacentersServersNicsFirewallrulesDelete(datacenterId, write.serverId, write.nicId, write.ruleId);
    case "setSecurityGroups":
      return write.nicId
        ? sdk.securityGroups.datacentersServersNicsSecuritygroupsPut(datacenterId, write.serverId, write.nicId, {
            ids: write.ids,
          })
        : sdk.securityGroups.datacentersServersSecuritygroupsPut(datacenterId, write.serverId, { ids: write.ids });
    case "createLan":
      return lans.datacentersLansPost(datacenterId, toBody({ properties: write.properties }));
    case "patchLan":
      return lans.datacentersLansPatch(datacenterId, String(write.lanId), toBody(write.properties));
    case "deleteLan":
      return lans.datacentersLansDelete(datacenterId, String(write.lanId));
    case "createIpBlock":
      return sdk.ipBlocks.ipblocksPost(toBody({ properties: write.properties }));
    case "patchIpBlock":
      return sdk.ipBlocks.ipblocksPatch(write.ipBlockId, toBody(write.properties));
    case "deleteIpBlock":
      return sdk.ipBlocks.ipblocksDelete(write.ipBlockId);
    case "setTargets": {
      const { targetGroupId, networkLoadBalancerId = "", forwardingRuleId = "" } = write.balancer;
      const targets = toBody({ targets: write.targets });
      const patchRule = sdk.networkLoadBalancers.datacentersNetworkloadbalancersForwardingrulesPatch;
      return targetGroupId
        ? sdk.targetGroups.targetgroupsPatch(targetGroupId, targets)
        : patchRule(datacenterId, networkLoadBalancerId, forwardingRuleId, targets);
    }
  }
}
