#!/bin/sh
# Writes a certificate authority, the members' certificate and a client's into the current directory.
# Usage: create-certificates.sh MEMBER_ADDRESS...
set -eu
umask 077

create_certificate() {
  name=$1
  shift
  openssl req -x509 -noenc -days 3650 -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
    -subj "/CN=etcd-$name" -keyout "$name.key" -out "$name.crt" "$@"
}

sign_certificate() {
  create_certificate "$@" -CA ca.crt -CAkey ca.key -addext basicConstraints=critical,CA:FALSE
}

create_certificate ca -addext keyUsage=critical,keyCertSign
sign_certificate member -addext extendedKeyUsage=serverAuth,clientAuth \
  -addext "subjectAltName=$(printf 'IP:%s,' "$@")IP:127.0.0.1"
sign_certificate client -addext extendedKeyUsage=clientAuth
