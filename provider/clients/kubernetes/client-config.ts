// What kubectl does with a context and the client library does not.
import { readFileSync } from "node:fs";
import { getCACertificates } from "node:tls";
import { type ClusterContext, ClusterError, type Fields, parseFields, toFields, toList } from "./kubeconfig";
import { getProxyUrl } from "./proxy";

/** A kubeconfig with that one context, for the library. */
export function buildClientConfig(context: ClusterContext): string {
  const url = new URL(context.cluster.server);
  const isPlainHttp = url.protocol === "http:";
  const cluster = {
    ...context.cluster,
    "proxy-url": context.cluster["proxy-url"] || getProxyUrl(url, process.env),
    // Without a TLS option the library refuses http://, and uses the global dispatcher for https://.
    ...(isPlainHttp && { "insecure-skip-tls-verify": true }),
    "certificate-authority-data": readCertificateAuthority(context.cluster) ?? btoa(getCACertificates().join("\n")),
  };
  const name = "selected";
  return JSON.stringify({
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster }],
    // Credentials are never sent unencrypted.
    users: [{ name, user: isPlainHttp ? {} : buildUser(context) }],
  });
}

/** The library sends only Impersonate-User. */
export function getImpersonationHeaders({ user }: ClusterContext): Fields {
  const extras = Object.entries(toFields(user["as-user-extra"]));
  return {
    "Impersonate-Uid": user["as-uid"],
    "Impersonate-Group": user["as-groups"],
    ...Object.fromEntries(extras.map(([key, values]) => [`Impersonate-Extra-${encodeURIComponent(key)}`, values])),
  };
}

function readCertificateAuthority(cluster: Fields): unknown {
  const path = cluster["certificate-authority"];
  return cluster["certificate-authority-data"] || (path ? readFileSync(String(path), "base64") : undefined);
}

function buildUser({ cluster, user }: ClusterContext): Fields {
  // The library cannot save a refreshed token, and a refresh may invalidate the refresh-token that kubectl holds.
  const idToken = toFields(toFields(user["auth-provider"]).config)["id-token"];
  const { exp: expiresAtSeconds } = parseFields(Buffer.from(String(idToken).split(".")[1] ?? "", "base64url"));
  if (Number(expiresAtSeconds) * 1000 <= Date.now()) {
    throw new ClusterError("the kubeconfig's OIDC id-token has expired; run any kubectl command to refresh it");
  }
  const token = user.tokenFile ? readFileSync(String(user.tokenFile), "utf8").trim() : user.token;
  return { ...user, token, exec: user.exec && addExecInfo(toFields(user.exec), cluster) };
}

/** Passes the credential plugin its ExecCredential request. */
function addExecInfo(exec: Fields, { extensions, "certificate-authority": path, ...fields }: Fields): Fields {
  const config = toList(extensions)
    .map(toFields)
    .find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension;
  const authority = readCertificateAuthority({ ...fields, "certificate-authority": path });
  const cluster = exec.provideClusterInfo ? { ...fields, "certificate-authority-data": authority, config } : undefined;
  const request = { apiVersion: exec.apiVersion, kind: "ExecCredential", spec: { interactive: false, cluster } };
  return { ...exec, env: [{ name: "KUBERNETES_EXEC_INFO", value: JSON.stringify(request) }, ...toList(exec.env)] };
}
