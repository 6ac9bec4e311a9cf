import type { BenchEnvironment, Workload } from "../job";
import { PASSWORD, RULES, USER_DATA } from "../workload";

export const COMPUTE = "compute.ionoscloud.crossplane.io/v1alpha1";

const datacenterConfig = { datacenterIdRef: { name: "bench" } };

function buildExistingObject(kind: string, name: string, id: string, forProvider: object): object {
  const metadata = { name, annotations: { "crossplane.io/external-name": id } };
  return { apiVersion: COMPUTE, kind, metadata, spec: { forProvider } };
}

/** The credentials, the identity ConfigMap, and objects for the existing datacenter and LANs. */
export function buildPrerequisiteManifests({ sim, datacenterId }: BenchEnvironment): object[] {
  const secretRef = { namespace: "default", name: "ionos", key: "credentials" };
  const credentials = JSON.stringify({ token: sim.env.IONOS_TOKEN, host_url: sim.url });
  return [
    { apiVersion: "v1", kind: "Secret", metadata: { name: secretRef.name }, stringData: { credentials } },
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "lease" }, data: { identity: "web-0-0" } },
    {
      apiVersion: "ionoscloud.crossplane.io/v1alpha1",
      kind: "ProviderConfig",
      metadata: { name: "default" },
      spec: { credentials: { source: "Secret", secretRef } },
    },
    buildExistingObject("Datacenter", "bench", datacenterId, { name: "simulated", location: "de/fra" }),
    buildExistingObject("Lan", "public", "1", { name: "public", public: true, datacenterConfig }),
    buildExistingObject("Lan", "private", "2", { name: "private", public: false, datacenterConfig }),
  ];
}

export function buildSetManifest({ replicas, image, ram }: Workload, name: string = "web"): object {
  const nics = [
    { name: "front", lanReference: "public", dhcp: true, firewallActive: true, firewallRules: RULES },
    { name: "back", lanReference: "private", dhcp: true },
  ];
  const bootVolume = {
    image,
    size: 20,
    type: "SSD Standard",
    imagePassword: PASSWORD,
    userData: Buffer.from(USER_DATA).toString("base64"),
    updateStrategy: { type: "createBeforeDestroyBootVolume" },
  };
  const forProvider = {
    replicas,
    datacenterConfig,
    identityConfigMap: { namespace: "default", name: "lease", keyName: "identity" },
    template: { metadata: { name }, spec: { cores: 2, ram, nics } },
    bootVolumeTemplate: { metadata: { name: "boot" }, spec: bootVolume },
  };
  return { apiVersion: COMPUTE, kind: "ServerSet", metadata: { name }, spec: { forProvider } };
}
