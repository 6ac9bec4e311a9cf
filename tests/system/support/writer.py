"""Writes the keys 0, 1, 2 and so on until standard input closes, and prints one JSON line for each.

A failed write is never repeated: the next key goes to a new connection. It is Python for the sake of libpq, whose
choice among several hosts is what the examples recommend.

Usage: writer.py postgres URL | writer.py etcd CERTIFICATE_DIRECTORY ADDRESS...
"""

import base64
import http.client
import itertools
import json
import select
import ssl
import sys
import time

import psycopg2

INTERVAL_SECONDS = 0.02
ETCD_TIMEOUT_SECONDS = 2


def connect_to_postgres(url):
    connection = psycopg2.connect(url)
    connection.autocommit = True
    return lambda key: connection.cursor().execute("INSERT INTO writes VALUES (%s)", [key])


def connect_to_etcd(directory, *addresses):
    context = ssl.create_default_context(cafile=f"{directory}/ca.crt")
    context.load_cert_chain(f"{directory}/client.crt", f"{directory}/client.key")
    for address in addresses:
        connection = http.client.HTTPSConnection(address, 2379, context=context, timeout=ETCD_TIMEOUT_SECONDS)
        try:
            send_etcd_request(connection, "/v3/kv/range", "writes/")
            return lambda key: send_etcd_request(connection, "/v3/kv/put", f"writes/{key}")
        except OSError:
            continue
    raise OSError(f"no member of {addresses} has a quorum")


def send_etcd_request(connection, path, key):
    connection.request("POST", path, json.dumps({"key": base64.b64encode(key.encode()).decode()}))
    response = connection.getresponse()
    body = response.read()
    if response.status != 200:
        raise OSError(f"status {response.status}: {body}")


def run_writer(database, *arguments):
    connect = {"postgres": connect_to_postgres, "etcd": connect_to_etcd}[database]
    write_key = None
    for key in itertools.count():
        error = None
        try:
            write_key = write_key or connect(*arguments)
            write_key(key)
        except (OSError, http.client.HTTPException, psycopg2.Error) as cause:
            write_key, error = None, repr(cause)
        print(json.dumps({"key": key, "seconds": time.monotonic(), "error": error}), flush=True)
        if select.select([sys.stdin], [], [], INTERVAL_SECONDS)[0]:
            return


run_writer(*sys.argv[1:])
