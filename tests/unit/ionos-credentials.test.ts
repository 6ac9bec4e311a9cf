import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "chai";
import { resolveConnection } from "../../provider/clients/ionos/credentials";

const CONFIG_FILE = `version: 1.0
currentProfile: Staging
profiles:
  - { name: staging, environment: test, credentials: { token: staging-token } }
  - { name: production, credentials: { username: admin, password: 0012 } }
environments:
  - name: test
    products:
      - { name: dns, endpoints: [{ name: "127.0.0.2" }] }
      - { name: cloud, endpoints: [{ name: "127.0.0.3", skipTlsVerify: true }] }
`;

describe("IONOS credentials", () => {
  const getConnection = (env: NodeJS.ProcessEnv, config: Record<string, string> = {}) =>
    resolveConnection((key) => config[key], env);
  const login = { IONOS_USERNAME: "user", IONOS_PASSWORD: "pass" };

  it("prefers a token to a password, and the stack's config to the environment", () => {
    expect(getConnection(login).headers).to.deep.equal({ Authorization: `Basic ${btoa("user:pass")}` });
    expect(getConnection({ ...login, IONOS_TOKEN: "a" }).headers.Authorization).to.equal("Bearer a");
    expect(getConnection({ IONOS_TOKEN: "a" }, { "ionoscloud:token": "b" }).headers.Authorization).to.equal("Bearer b");
  });

  it("trims a byte order mark and CRLF", () => {
    const clean = { IONOS_TOKEN: "a", IONOS_CONTRACT_NUMBER: "42", IONOS_API_URL: "http://127.0.0.1:1" };
    const withBomAndCrlf = Object.fromEntries(Object.entries(clean).map(([key, value]) => [key, `\uFEFF${value}\r\n`]));
    expect(getConnection(withBomAndCrlf)).to.deep.equal(getConnection(clean));
  });

  it("adds the scheme and the API's path to an endpoint that lacks them", () => {
    for (const IONOS_API_URL of ["127.0.0.1", "https://127.0.0.1/", "127.0.0.1/cloudapi/v6/"]) {
      expect(getConnection({ ...login, IONOS_API_URL }).baseUrl).to.equal("https://127.0.0.1/cloudapi/v6");
    }
  });

  it("names the settings when there are no credentials", () => {
    for (const env of [{}, { IONOS_TOKEN: " \n" }, { IONOS_USERNAME: "user" }]) {
      expect(() => getConnection(env)).to.throw(/No IONOS credentials.*IONOS_TOKEN.*ionoscloud:token/);
    }
  });

  it("refuses a malformed setting at once, by name and without its value", () => {
    const malformed = {
      IONOS_TOKEN: ["Bearer s3cret", "s3cret\ns3cret", '"s3cret"'],
      IONOS_CONTRACT_NUMBER: ['"42"', "s3cret"],
      IONOS_ALLOW_INSECURE: ["s3cret"],
      IONOS_API_URL: ["https://user:s3cret@127.0.0.1", "ftp://127.0.0.1/s3cret", "http://127.0.0.1:s3cret"],
    };
    for (const [variable, values] of Object.entries(malformed)) {
      for (const value of values) {
        expect(() => getConnection({ ...login, [variable]: value }))
          .to.throw(variable)
          .with.property("message")
          .not.include("s3cret");
      }
    }
  });

  it("disables certificate verification by IONOS_ALLOW_INSECURE, unless the stack's config overrides it", () => {
    const isInsecure = (value?: string, config = {}) =>
      getConnection({ ...login, IONOS_ALLOW_INSECURE: value }, config).insecure;
    expect(["true", "1", "TRUE", "false", "0", "", undefined].map((value) => isInsecure(value))).to.deep.equal([
      true,
      true,
      true,
      false,
      false,
      false,
      false,
    ]);
    expect(isInsecure("true", { "ionoscloud:insecure": "false" })).to.equal(false);
    expect(isInsecure(undefined, { "ionoscloud:insecure": "true" })).to.equal(true);
  });

  describe("in a configuration file", () => {
    let HOME: string;

    function writeConfigFile(name: string, content = CONFIG_FILE) {
      const path = join(HOME, ".ionos", name);
      writeFileSync(path, content);
      return path;
    }

    beforeEach(() => {
      HOME = mkdtempSync(join(tmpdir(), "ionos-home-"));
      mkdirSync(join(HOME, ".ionos"));
    });
    afterEach(() => rmSync(HOME, { recursive: true }));

    for (const name of ["config.yaml", "config"]) {
      it(`reads the current profile and its endpoint from ~/.ionos/${name}`, () => {
        const path = writeConfigFile(name);
        const { renewalHint, ...settings } = getConnection({ HOME });
        expect(settings).to.deep.equal({
          baseUrl: "https://127.0.0.3/cloudapi/v6",
          headers: { Authorization: "Bearer staging-token" },
          insecure: true,
        });
        expect(renewalHint).to.include(path);
      });
    }

    it("selects the file by IONOS_CONFIG_FILE and the profile by IONOS_CURRENT_PROFILE", () => {
      const env = { HOME, IONOS_CONFIG_FILE: writeConfigFile("other"), IONOS_CURRENT_PROFILE: "production" };
      expect(getConnection(env).headers.Authorization).to.equal(`Basic ${btoa("admin:0012")}`);
    });

    it("ignores the file when there are other credentials", () => {
      writeConfigFile("config.yaml");
      expect(getConnection({ HOME, ...login })).to.deep.equal(getConnection(login));
    });

    it("names a missing profile, a missing file and a malformed file, without quoting the file", () => {
      const path = writeConfigFile("config.yaml");
      expect(() => getConnection({ HOME, IONOS_CURRENT_PROFILE: "typo" })).to.throw(`${path} has no profile "typo"`);
      expect(() => getConnection({ IONOS_CONFIG_FILE: `${path}.missing` })).to.throw("ENOENT");
      for (const content of ["token: s3cret: x", "currentProfile: a\nprofiles: s3cret"]) {
        writeConfigFile("config.yaml", content);
        expect(() => getConnection({ HOME }))
          .to.throw(path)
          .with.property("message")
          .not.include("s3cret");
      }
    });
  });
});
