import { execFileSync } from "node:child_process";

/** A self-signed certificate for 127.0.0.1 and `db.test`. It has no common name, which etcd's gateway would refuse. */
export function createCertificate(): { cert: string; key: string } {
  const args = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /O=tests -keyout -".split(
    " ",
  );
  const pem = execFileSync("openssl", [...args, "-addext", "subjectAltName=IP:127.0.0.1,DNS:db.test"], {
    encoding: "utf8",
    stdio: "pipe",
  });
  const [key, cert] = pem.split(/(?=-----BEGIN CERTIFICATE)/);
  return { cert, key };
}
