import { expect } from "chai";
import type { SetSpec } from "../../spec/resolved";
import { validateSetRules } from "../../spec/set-rules";
import { UNKNOWN } from "../../spec/unknown";
import { formatValidationErrors, validate } from "../../spec/validate";
import { buildSetArgs } from "../support/args";
import { createCertificate } from "../support/certificates";

const { cert: PEM, key: KEY } = createCertificate();
const buildTlsArgs = (settings: object) => ({ workload: { etcd: { scheme: "https", ...settings } } });
const toWindowsText = (text: string) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
const patroni = { workload: { patroni: {} } };

function listErrors(overrides: object) {
  const args = buildSetArgs("00000000-0000-4000-8000-000000000001", overrides);
  const { value, errors } = validate<SetSpec>("ServerSet", args);
  return validateSetRules(value, errors);
}

describe("the arguments of workloads", () => {
  const invalidCases: [object, string][] = [
    [{ workload: {} }, "workload: needs patroni, etcd or exec"],
    [{ workload: { patroni: {}, etcd: {} } }, "workload.etcd: cannot be used with workload.patroni"],
    [{ ...patroni, identityConfigMap: {} }, "identityConfigMap: cannot be used with workload.patroni"],
    [{ identityLease: { name: "db" }, identityConfigMap: {} }, "identityConfigMap: cannot be used with identityLease"],
    [{ ...patroni, nics: [], healthCheck: undefined }, "workload.patroni: needs a NIC"],
    [{ ...patroni, updatePolicy: { maxSurge: "50%" } }, "updatePolicy.maxSurge: must be 0 with workload.patroni"],
    [{ workload: { patroni: { nic: "other" } } }, "workload.patroni.nic: must be one of data"],
    [{ workload: { patroni: { maxLagBytes: -1 } } }, "workload.patroni.maxLagBytes: must be"],
    [{ workload: { patroni: { password: "s3cret" } } }, "workload.patroni.password: goes together with username"],
    [{ workload: { etcd: { caCertificate: PEM } } }, 'workload.etcd.scheme: must be "https"'],
    [{ workload: { etcd: { scheme: "https", clientCertificate: PEM } } }, "workload.etcd.clientKey: goes together"],
    [{ workload: { etcd: { clientKey: "/etc/s3cret.key" } } }, "workload.etcd.clientKey: must be PEM text"],
    [buildTlsArgs({ caCertificate: PEM.replaceAll("\n", "") }), "caCertificate: must be a certificate in PEM"],
    [buildTlsArgs({ clientCertificate: PEM, clientKey: createCertificate().key }), "must be the unencrypted key of"],
    [{ workload: { exec: {} } }, "workload.exec: needs getRole, checkReady or switchOver"],
    [{ workload: { exec: { checkReady: "pg_isready -q" } } }, "workload.exec.checkReady: must be"],
    [{ workload: { exec: { checkReady: [""] } } }, "workload.exec.checkReady[0]: must be the name or the path"],
    [{ workload: { exec: { switchOver: ["true"] } } }, "workload.exec.switchOver: waits for the ACTIVE role to move"],
    [
      { workload: { patroni: {}, exec: { switchOver: ["true"] } }, switchover: { type: "wait" } },
      "switchover.type: would replace workload.exec.switchOver",
    ],
    [{ guestProxy: "https://ci:s3cret@proxy.test" }, "guestProxy: must be a socks5:// or http:// URL"],
    [{ guestProxy: "http://ci:s3cret@proxy.test/path" }, "guestProxy: must be"],
    [{ guestProxy: "socks5://ci:s3cret@proxy.test:99999" }, "guestProxy: must be a URL with a valid host and port"],
    [{ guestProxy: "socks5://ci:s3cret%@proxy.test" }, "Percent-encode"],
  ];
  for (const [overrides, expected] of invalidCases)
    it(`are refused with "${expected}"`, () => {
      const errors = listErrors(overrides);
      expect(formatValidationErrors(errors)).to.include(expected).and.not.include("s3cret");
      expect(errors).to.have.length(1);
    });

  const validCases: [string, object][] = [
    ["a command beside Patroni", { workload: { patroni: {}, exec: { switchOver: ["true"] } } }],
    ["a command beside a Lease", { workload: { exec: { switchOver: ["true"] } }, identityLease: { name: "db" } }],
    ["auto-healing by the workload's check", { ...patroni, healthCheck: undefined, autoHealing: {} }],
    ["a wait for the workload's role", { ...patroni, switchover: { type: "wait" } }],
    [
      "PEM text from Windows",
      buildTlsArgs({
        caCertificate: toWindowsText(PEM),
        clientCertificate: toWindowsText(PEM),
        clientKey: toWindowsText(KEY),
      }),
    ],
    ["an unknown workload", { workload: UNKNOWN, switchover: { type: "wait" } }],
    [
      "an unknown password and proxy",
      { workload: { etcd: { username: "root", password: UNKNOWN } }, guestProxy: UNKNOWN },
    ],
    ["an unknown surge", { ...patroni, updatePolicy: { maxSurge: UNKNOWN } }],
  ];
  for (const [description, overrides] of validCases)
    it(`may be ${description}`, () => expect(listErrors(overrides)).to.eql([]));
});
