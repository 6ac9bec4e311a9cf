import { readFileSync } from "node:fs";
import { expect } from "chai";
import { IonosClient } from "../../provider/clients/ionos/client";
import { ClusterClient } from "../../provider/clients/ionos/clusters";
import { DatacenterClient } from "../../provider/clients/ionos/datacenter";
import { getSharedPath, requireShared } from "../support/shared";

const TIMEOUTS = { createSeconds: 60, updateSeconds: 60, deleteSeconds: 60, apiSeconds: 60 };

/** Restores the wire spelling of the keys, which the Python SDK converts to snake_case. */
function readReply(path: string) {
  const text = readFileSync(getSharedPath("ionos", "recorded-elsewhere", `${path}.json`), "utf8");
  return JSON.parse(
    text.replace(/"\w+":/g, (key) => key.replace(/(?<=\w)_(\w)/g, (_, letter) => letter.toUpperCase())),
  );
}

/** Each call gets the next reply of the list for the last segment of its path. The last reply repeats. */
function createClients(replies: Record<string, unknown[]>) {
  const connection = { baseUrl: "http://127.0.0.1", headers: {}, insecure: false, renewalHint: "" };
  const client = new IonosClient(
    () => connection,
    async ({ url }) => {
      const bodies = replies[String(new URL(url).pathname.split("/").at(-1))];
      return { status: bodies ? 200 : 400, headers: {}, body: bodies?.length > 1 ? bodies.shift() : bodies?.[0] };
    },
  );
  return {
    datacenter: new DatacenterClient(client, "1", "db", TIMEOUTS),
    clusters: new ClusterClient(client.api, "k8s", 60),
  };
}

describe("Replies that other projects recorded from IONOS", () => {
  before(function () {
    requireShared(this);
  });

  it("decodes a server list with unnamed NICs and no boot volume", async () => {
    const servers = await createClients({ servers: [readReply("prometheus/servers")] }).datacenter.listServers();
    expect(servers.map(({ name, volumes, nics }) => [name, volumes.length, nics.length])).to.deep.equal([
      ["prometheus-3", 0, 0],
      ["prometheus-2", 1, 3],
      ["prometheus-1", 1, 1],
    ]);
    const server = servers[2];
    expect(server).to.include({
      running: true,
      busy: false,
      ram: 1024,
      availabilityZone: "ZONE_1",
      bootVolumeId: undefined,
    });
    expect(server.volumes[0]).to.include({ size: 10, pciSlot: 6, serverId: server.id });
    expect(server.nics[0]).to.deep.include({ name: "", lan: 1, pciSlot: 5, firewallActive: false, rules: [] });
  });

  it("decodes a Cube server, and a server whose collections have no items", async () => {
    const { datacenter } = createClients({
      cube: readReply("module-ansible/cube_server").machines,
      shallow: [readReply("profitbricks-sdk-go/server_get")],
    });
    const cube = await datacenter.getServer("cube");
    expect(cube).to.include({
      type: "CUBE",
      bootVolumeId: cube?.volumes[0].id,
      createdAtMs: Date.UTC(2023, 5, 6, 13, 38, 37),
    });
    expect(cube?.volumes[0]).to.include({ type: "DAS", size: 30, nicHotPlug: true });
    expect(cube?.nics[0]).to.deep.include({ pciSlot: 6, rules: [], ipv6Ips: [] });
    expect(await datacenter.getServer("shallow")).to.deep.include({
      type: "ENTERPRISE",
      ram: 512,
      volumes: [],
      nics: [],
    });
  });

  it("decodes images and snapshots", async () => {
    const { images } = readReply("module-ansible/image_info");
    const snapshots = [
      ...readReply("module-ansible/snapshot_info").snapshots,
      ...readReply("profitbricks-sdk-go/list_snapshots").items,
    ];
    const decoded = await createClients({
      images: [{ items: images }],
      snapshots: [{ items: snapshots }],
    }).datacenter.listImages();
    expect(decoded[0]).to.deep.include({
      kind: "cdrom",
      aliases: ["debian:10_iso"],
      location: "de/fkb",
      cloudInit: false,
    });
    expect(decoded[images.length]).to.deep.include({ location: "gb/lhr", size: 10, aliases: [], cloudInit: undefined });
    expect(decoded.filter(({ kind }) => kind === "snapshot")).to.have.length(snapshots.length);
  });

  it("decodes Kubernetes clusters and node pools", async () => {
    const list = readReply("profitbricks-sdk-go/get_kubernetes_clusters");
    const items = [
      ...readReply("profitbricks-sdk-go/get_kubernetes_nodepools").items,
      ...readReply("module-ansible/k8s_nodepool_info").nodepools,
    ];
    const { clusters } = createClients({ k8s: [list], id: [list.items[1]], nodepools: [{ items }] });
    expect((await clusters.listClusters()).map(({ state }) => state)).to.deep.equal(["ACTIVE", "ACTIVE"]);
    const pools = (await clusters.getCluster("id"))?.pools;
    expect(pools?.[0]).to.deep.include({ nodeCount: 3, autoScaling: undefined, labels: {}, lans: [] });
    expect(pools?.[1]).to.deep.include({
      state: "DEPLOYING",
      autoScaling: { minNodeCount: 1, maxNodeCount: 3 },
      lans: [{ id: 1, dhcp: false, routes: undefined }],
    });
  });

  it("decodes a request list, and polls a status from QUEUED to DONE", async () => {
    const status = ["queued", "done"].map((name) => readReply(`profitbricks-sdk-go/request_${name}`));
    const requests = [readReply("profitbricks-sdk-go/request_request_till_no_request_matches_01")];
    const { datacenter } = createClients({ requests, status });
    const [request] = await datacenter.listPendingRequests();
    expect(request).to.include({ method: "DELETE", body: "", createdAtMs: Date.UTC(2019, 6, 9, 14, 41, 37) });
    expect(await datacenter.waitForRequest(request, expect.fail)).to.equal(true);
    expect(status).to.have.length(1);
  });
});
