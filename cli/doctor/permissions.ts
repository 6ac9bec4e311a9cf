// Reads are tried. Writes cannot be, so they are checked against the role and the privileges in the token.
import type { Api } from "../../provider/clients/ionos/api";
import type { DatacenterClient } from "../../provider/clients/ionos/datacenter";
import { hasStatus } from "../../provider/clients/ionos/errors";
import { type SdkCall, sdk } from "../../provider/clients/ionos/sdk";
import type { SetConfig } from "../../provider/model/config";
import type { SetSnapshot } from "../../provider/model/snapshot";
import { listBalancers } from "../../provider/planning/balancers";
import { listDesiredIpBlocks } from "../../provider/planning/desired";
import { formatBalancer } from "../../provider/report/reasons";
import { READ_OPTIONS, type TokenClaims } from "./credentials";
import { createFinding, createOkFinding, type Finding } from "./finding";

interface ReadPermission {
  subject: string;
  read(): Promise<unknown>;
  fix: string;
  /** What is lost without it. Absent if no run works without it. */
  consequence?: string;
}

interface Privilege {
  /** Its name in a group of the Data Center Designer. */
  title: string;
  /** Matches its name in a token. */
  pattern: RegExp;
  /** The resources that need it, and whether each exists. */
  existence: boolean[];
}

const ADMINISTRATOR_ROLES = ["owner", "admin"];
const ADMINISTRATOR_FIX = "Ask an administrator of the contract for access, or use an administrator's token.";

function formatGrantFix(title: string): string {
  return `Give one of the user's groups the privilege "${title}", and generate a new token.`;
}

function formatShareFix(datacenterId: string): string {
  return `Share the datacenter ${datacenterId} with one of the user's groups, with the Edit permission.`;
}

function listReadPermissions(api: Api, datacenter: DatacenterClient, config: SetConfig): ReadPermission[] {
  const definePermission = (
    subject: string,
    call: Promise<SdkCall>,
    fix: string,
    consequence?: string,
  ): ReadPermission => ({
    subject,
    read: () => api.get(call, READ_OPTIONS, { limit: 1 }),
    fix,
    consequence,
  });
  const { id } = datacenter;
  const shareFix = formatShareFix(id);
  const reservesAddresses = config.spec.nics.some((nic) => nic.reservePublicIp || nic.floatingIp === "AUTO");
  return [
    definePermission("servers", sdk.servers.datacentersServersGet(id), shareFix),
    definePermission("volumes", sdk.volumes.datacentersVolumesGet(id), shareFix),
    definePermission("LANs", sdk.lans.datacentersLansGet(id), shareFix),
    definePermission("labels", sdk.labels.labelsGet(), ADMINISTRATOR_FIX),
    definePermission("images", sdk.images.imagesGet(), ADMINISTRATOR_FIX, "no boot volume can be created"),
    definePermission(
      "requests",
      sdk.requests.requestsGet(),
      ADMINISTRATOR_FIX,
      "a run needs more calls, and takes longer to recover from a lost reply",
    ),
    ...(reservesAddresses
      ? [definePermission("IP blocks", sdk.ipBlocks.ipblocksGet(), formatGrantFix("Reserve IP Blocks"))]
      : []),
    ...listBalancers(config).map((balancer) => ({
      subject: formatBalancer(balancer),
      read: () => datacenter.getTargets(balancer),
      fix: balancer.targetGroupId ? ADMINISTRATOR_FIX : shareFix,
    })),
  ];
}

export async function checkReadPermissions(
  api: Api,
  datacenter: DatacenterClient,
  config: SetConfig,
): Promise<Finding[]> {
  const permissions = listReadPermissions(api, datacenter, config);
  const results = await Promise.allSettled(permissions.map(({ read }) => read()));
  const errors = results.map((result) => (result.status === "rejected" ? result.reason : undefined));
  if (hasStatus(errors[0], 404)) {
    const { contractNumber } = config.persisted;
    const contract = contractNumber ? `the contract ${contractNumber}` : "the contract that holds it";
    const fix = `Use credentials of ${contract}. ${formatShareFix(datacenter.id)} If it was deleted, give the set another datacenterId.`;
    return [
      createFinding("permissions", "error", `IONOS has no datacenter ${datacenter.id} for these credentials.`, fix),
    ];
  }
  const otherError = errors.find((error) => error && !hasStatus(error, 403));
  if (otherError) throw otherError;
  const readable = permissions.filter((_, index) => !errors[index]).map(({ subject }) => subject);
  return [
    ...(readable.length > 0 ? [createOkFinding("permissions", `The user may read ${readable.join(", ")}.`)] : []),
    ...permissions
      .filter((_, index) => errors[index])
      .map(({ subject, fix, consequence }) =>
        consequence
          ? createFinding("permissions", "warning", `The user may not read ${subject}, so ${consequence}.`, fix)
          : createFinding("permissions", "error", `The user may not read ${subject}.`, fix),
      ),
  ];
}

function listPrivileges(snapshot: SetSnapshot): Privilege[] {
  const { managedIpBlocks, managedLans } = snapshot.network;
  return [
    {
      title: "Reserve IP Blocks",
      pattern: /IP_BLOCK/,
      existence: listDesiredIpBlocks(snapshot).map((name) => managedIpBlocks.has(name)),
    },
    {
      title: "Create Internet Access",
      pattern: /INTERNET/,
      existence: snapshot.config.spec.lans.filter((lan) => lan.public).map(({ name }) => managedLans.has(name)),
    },
  ].filter(({ existence }) => existence.length > 0);
}

function checkPrivilege({ title, pattern, existence }: Privilege, grantedNames: string[] | undefined): Finding {
  const fix = formatGrantFix(title);
  if (!grantedNames)
    return createFinding(
      "permissions",
      "unverified",
      `The set needs "${title}", and the credentials list no privileges.`,
      fix,
    );
  if (grantedNames.some((name) => pattern.test(name)))
    return createOkFinding("permissions", `The token has "${title}".`);
  return existence.includes(false)
    ? createFinding("permissions", "error", `The next run needs "${title}", which the token lacks.`, fix)
    : createFinding(
        "permissions",
        "warning",
        `The token lacks "${title}", which a scale-out or a destroy may need.`,
        fix,
      );
}

export function checkWritePermissions(snapshot: SetSnapshot, { identity }: TokenClaims): Finding[] {
  const { spec, persisted } = snapshot.config;
  if (spec.observeOnly) return [];
  if (ADMINISTRATOR_ROLES.includes(identity?.role ?? ""))
    return [createOkFinding("permissions", `The token has the role ${identity?.role}, which may write.`)];
  const message = "Only a write shows whether the user may edit the datacenter.";
  return [
    createFinding("permissions", "unverified", message, formatShareFix(persisted.datacenterId)),
    ...listPrivileges(snapshot).map((privilege) => checkPrivilege(privilege, identity?.privileges)),
  ];
}
