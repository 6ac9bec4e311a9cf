import { type Clock, install } from "@sinonjs/fake-timers";
import { expect } from "chai";
import { Simulator, type SimulatorOptions, templateIds } from "../../simulator";

export const systemDisk = { name: "boot", size: 20, type: "SSD", imageAlias: "ubuntu:24.04", sshKeys: ["key"] };
export const blankDisk = { name: "data", size: 10, type: "HDD", licenceType: "OTHER" };
export const sshRule = { name: "ssh", protocol: "TCP", portRangeStart: 22, portRangeEnd: 22 };

export function toCollection(...propertiesList: object[]) {
  return { items: propertiesList.map((properties) => ({ properties })) };
}

export function serverBody(disk: object = {}, nic: object = {}, rules: object[] = []) {
  return {
    properties: { name: "db", cores: 2, ram: 4096 },
    entities: {
      volumes: toCollection({ ...systemDisk, ...disk }),
      nics: {
        items: [{ properties: { name: "data", lan: 2, ...nic }, entities: { firewallrules: toCollection(...rules) } }],
      },
    },
  };
}

export function buildCubeBody(server: object = {}, volume: object = {}) {
  const { entities } = serverBody({ type: "DAS", size: undefined, ...volume }, { lan: 1 });
  return { properties: { name: "cube", type: "CUBE", templateUuid: templateIds.basicS, ...server }, entities };
}

/** A simulator with one datacenter, called in process. */
export function createSimulatorFixture(options: SimulatorOptions = {}) {
  const sim = new Simulator(options);
  const dc = `/datacenters/${sim.createDatacenter().id}`;
  const callApi = (method: string, url: string, body?: unknown): Promise<{ status: number; headers: any; body: any }> =>
    sim.handle({ method, url, body, headers: { Authorization: `Bearer ${sim.auth.token}` } });
  const getRequestStatus = async (response: { headers: any }) =>
    (await callApi("GET", response.headers.location)).body.metadata;
  /** Sends a write, waits for its request, and returns the final status. */
  const writeAndWait = async (method: string, url: string, body?: unknown) => {
    const response = await callApi(method, url, body);
    expect(response.status, JSON.stringify(response.body)).to.equal(202);
    await sim.idle();
    return { ...(await getRequestStatus(response)), id: response.body?.id };
  };
  const getErrorText = async (method: string, url: string, body?: unknown) => {
    const { status, body: error } = await callApi(method, url, body);
    return `${status}/${error?.messages?.[0].errorCode} ${error?.messages?.[0].message}`;
  };
  const getServerView = (id: string) => sim.servers().find((server) => server.id === id) as any;
  const addServer = (...args: Parameters<typeof serverBody>) =>
    getServerView(sim.byHand("POST", `${dc}/servers`, serverBody(...args)).id);
  return { sim, dc, callApi, getRequestStatus, writeAndWait, getErrorText, getServerView, addServer };
}

export function useFakeTimers(): () => Clock {
  let clock: Clock;
  beforeEach(() => {
    clock = install({ now: Date.UTC(2026, 0, 1), toFake: ["setTimeout", "clearTimeout", "Date"] });
  });
  afterEach(() => {
    clock.uninstall();
  });
  return () => clock;
}
