#!/usr/bin/env python3
"""Stands in for `fluxmq --config FILE`: its start, reload, quorum and queues.

It keeps messages in memory, and neither delivers nor deletes any. Its MQTT listeners only apply the limits.

test_contract.py holds it to the real broker.
"""

import copy
import json
import os
import signal
import socket
import socketserver
import sys
import threading
import time
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml

SECTIONS = [
    "auth",
    "broker",
    "cluster",
    "hooks",
    "log",
    "queue_manager",
    "queues",
    "ratelimit",
    "server",
    "session",
    "storage",
    "webhook",
]
SERVICE_FIELDS = {
    "cert_file": "CertFile",
    "key_file": "KeyFile",
    "ca_file": "ClientCAFile",
    "server_ca_file": "ServerCAFile",
}
SECOND = 10**9
HOUR = 3600 * SECOND
RATES = {"connection": (100 / 60, 20), "message": (1000, 100), "subscribe": (100, 10)}


class RefusedError(Exception):
    pass


def at(tree, path, default=None):
    for part in path.split("."):
        tree = (tree or {}).get(part)
    return default if tree is None else tree


def load(path):
    config = yaml.load(Path(path).read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    for name in config.keys() - set(SECTIONS):
        raise RefusedError(f"failed to parse config file: field {name} not found in type config.Config")
    return config


def read_files(paths):
    for path in filter(None, paths):
        if not Path(path).exists():
            raise RefusedError(f"open {path}: no such file or directory")


def read_principals(config):
    read_files(principal["current_secret_file"] for principal in at(config, "auth.local_principals", []))


def new_queue(name, topics):
    return {
        "Name": name,
        "Topics": topics,
        "Reserved": False,
        "Type": "classic",
        "PrimaryGroup": "",
        "Durable": True,
        "AckDurability": "",
        "RetryPolicy": {
            "MaxRetries": 10,
            "InitialBackoff": 5 * SECOND,
            "MaxBackoff": 300 * SECOND,
            "BackoffMultiplier": 2,
        },
        "DLQConfig": {"Enabled": True, "Topic": ""},
        "Replication": {"Enabled": False},
        "Retention": {"RetentionTime": 0, "RetentionBytes": 0, "RetentionMessages": 0},
        "MaxMessageSize": 10 * 2**20,
        "MaxDepth": 100_000,
        "MessageTTL": 168 * HOUR,
    }


class Queues:
    def __init__(self, config):
        self.lock = threading.Lock()
        self.logs, self.groups = {}, {}
        self.path = Path(at(config, "storage.badger_dir"), "queue/config/queues.json")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        stored = json.loads(self.path.read_text())["configs"] if self.path.exists() else []
        self.by_name = {queue["Name"]: queue for queue in stored}
        # A stored queue keeps its settings, whatever the file says.
        for declared in config.get("queues") or [{"name": "mqtt", "topics": ["$queue/#"]}]:
            if declared["name"] not in self.by_name:
                queue = self.by_name[declared["name"]] = new_queue(declared["name"], declared["topics"])
                queue["AckDurability"] = declared.get("ack_durability", "")
                queue["Type"] = declared.get("type", "classic")
                queue["DLQConfig"]["Enabled"] = at(declared, "dlq.enabled", False)
                queue["Retention"]["RetentionTime"] = int(at(declared, "retention.max_age", "0h")[:-1]) * HOUR
                self.save()

    def save(self):
        draft = self.path.with_suffix(".tmp")
        draft.write_text(json.dumps({"version": 2, "configs": list(self.by_name.values())}, indent=2))
        draft.rename(self.path)

    def call(self, method, body):
        name = body.get("name")
        if "queueName" in body:
            return self.call_on_log(method, body["queueName"], body)
        if method == "ListQueues":
            return 200, {"queues": [self.shown(self.by_name[name]) for name in sorted(self.by_name)]}
        if method == "CreateQueue" and name in self.by_name:
            return 409, {"code": "already_exists", "message": "queue already exists"}
        if method != "CreateQueue" and name not in self.by_name:
            return 404, {"code": "not_found", "message": "queue not found"}
        if method == "DeleteQueue":
            for by_name in (self.by_name, self.logs, self.groups):
                by_name.pop(name, None)
        else:
            queue = copy.deepcopy(self.by_name.get(name)) or new_queue(name, body.get("topics") or [name])
            self.by_name[name] = self.updated(queue, body.get("config", {}))
        self.save()
        return 200, {}

    def call_on_log(self, method, name, body):
        if method == "Append":
            name = name.split("/")[1]  # the broker routes it as a topic
        if name not in self.by_name:
            return 500, {"code": "internal", "message": "queue not found"}
        log, groups = self.logs.setdefault(name, []), self.groups.setdefault(name, [])
        start = body.get("offset", body.get("startOffset", 0))
        if method == "Append":
            offset = {"offset": str(len(log))} if log else {}
            log.append({"timestamp": datetime.now(UTC).isoformat(), "value": body["value"], **offset})
        elif method == "CreateConsumerGroup":
            groups.append({"groupId": body["groupId"], "cursor": {}})
        elif method == "Read" and start >= len(log):
            return 400, {"code": "out_of_range", "message": "offset out of range"}
        replies = {
            "GetQueueInfo": lambda: {"tailOffset": str(len(log))} if log else {},
            "ListConsumerGroups": lambda: {"groups": groups} if groups else {},
            "Read": lambda: log[start],
            "ReadBatch": lambda: {"messages": log[start : start + body.get("limit", 100)]},
        }
        return 200, replies.get(method, dict)()

    def updated(self, queue, config):
        if age := at(config, "retention.maxAge"):
            queue["MessageTTL"] = queue["Retention"]["RetentionTime"] = int(Decimal(age[:-1]) * SECOND)
        for field, stored in (("maxBytes", "RetentionBytes"), ("minMessages", "RetentionMessages")):
            if limit := int(at(config, f"retention.{field}", 0)):
                queue["Retention"][stored] = limit
        queue["MaxMessageSize"] = config.get("maxMessageSize") or queue["MaxMessageSize"]
        return queue

    def shown(self, queue):
        kept = queue["Retention"]
        retention = {
            "maxAge": f"{Decimal(kept['RetentionTime'] or queue['MessageTTL']) / SECOND:f}s",
            "maxBytes": str(kept["RetentionBytes"]),
            "minMessages": str(kept["RetentionMessages"]),
        }
        replication = {"mode": "REPLICATION_MODE_SYNC", "minInSyncReplicas": 2, "ackTimeout": "5s"}
        config = {
            "retention": retention,
            "maxMessageSize": queue["MaxMessageSize"],
            "replication": replication,
        }
        return {"name": queue["Name"], "topics": queue["Topics"], "config": config}


class Limits:
    """The live keys that decide whether a client is served. A change refills every bucket."""

    def __init__(self, config):
        self.config, self.buckets = config, {}

    def allows(self, kind, client=""):
        if not at(self.config, "ratelimit.enabled") or not at(self.config, f"ratelimit.{kind}.enabled", True):
            return True
        rate = at(self.config, f"ratelimit.{kind}.rate", RATES[kind][0])
        burst = at(self.config, f"ratelimit.{kind}.burst", RATES[kind][1])
        tokens, then = self.buckets.get((kind, client), (burst, time.monotonic()))
        tokens = min(burst, tokens + (time.monotonic() - then) * rate)
        self.buckets[kind, client] = tokens - (tokens >= 1), time.monotonic()
        return tokens >= 1


def listen_for_mqtt(broker, version):
    is_v5 = version == "v5"

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            if not broker.limits.allows("connection"):
                return
            while header := self.rfile.read(2):
                answer = self.answer(header[0] >> 4, self.rfile.read(header[1]))
                if answer is None:
                    return
                self.wfile.write(bytes([answer[0], len(answer) - 1, *answer[1:]]))

        def answer(self, kind, body):
            limits, properties = broker.limits, [0] * is_v5
            if kind == 1:
                code = (0x86 if is_v5 else 4) if at(broker.config, "auth.external.url") else 0
                return [0x20, 0, code, *properties]
            if kind == 8:
                code = 0 if limits.allows("subscribe", self.client_address) else 0x97 if is_v5 else 0x80
                return [0x90, *body[:2], *properties, code]
            if kind == 3 and at(limits.config, "broker.max_qos", 2):
                packet_id = body[2 + body[1] :][:2]
                if limits.allows("message", self.client_address):
                    return [0x40, *packet_id]
                return [0x40, *packet_id, 0x97] if is_v5 else None
            return None

    host, _, port = at(broker.config, f"server.mqtt.tcp.{version}.addr", "").rpartition(":")
    if port:
        socketserver.ThreadingTCPServer.allow_reuse_address = True
        server = socketserver.ThreadingTCPServer((host, int(port)), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()


class Broker:
    def __init__(self, path):
        self.path, self.config = path, load(path)
        self.name = at(self.config, "cluster.node_id")
        members = at(self.config, "cluster.etcd.initial_cluster") if self.is_clustered else f"{self.name}="
        self.members = dict(member.split("=") for member in members.replace("http://", "").split(","))
        self.reached = []
        self.limits, self.started = Limits(self.config), time.monotonic()

    @property
    def is_clustered(self):
        return at(self.config, "cluster.enabled", True)

    @property
    def has_quorum(self):
        return len(self.reached) > len(self.members) // 2

    def run(self):
        read_principals(self.config)
        read_files(
            [at(self.config, "server.mqtt.tcp.tls.addr") and at(self.config, "server.mqtt.tcp.tls.cert_file")]
        )
        print('level=INFO msg="Using BadgerDB persistent storage"', flush=True)
        if self.is_clustered:
            Path(at(self.config, "cluster.etcd.data_dir"), "member").mkdir(parents=True, exist_ok=True)
            serve(at(self.config, "cluster.etcd.bind_addr"), lambda path, body: (200, {}))
        while not self.look_for_peers():
            time.sleep(0.1)
        print('level=INFO msg="Running in cluster mode"', flush=True)
        self.queues = Queues(self.config)
        if self.is_clustered:
            serve(
                at(self.config, "cluster.etcd.client_addr"), lambda *_: (200 if self.has_quorum else 503, {})
            )
        for version in ("v3", "v5"):
            listen_for_mqtt(self, version)
        serve(at(self.config, "server.health_addr", ":8081"), lambda *_: (200, {"status": "ready"}))
        serve(at(self.config, "server.admin_api_addr", ":8082"), self.answer)
        while True:
            time.sleep(0.5)
            self.look_for_peers()

    def look_for_peers(self):
        self.reached = [
            name for name, address in self.members.items() if name == self.name or is_open(address)
        ]
        return self.has_quorum

    def answer(self, path, body):
        if path == "/api/v1/cluster":
            leads = self.has_quorum and self.name == min(self.reached)
            return 200, {"node_id": self.name, "is_leader": leads, "nodes": [{"id": n} for n in self.members]}
        if path.startswith("/api/v1/sessions?"):
            return 200, {"sessions": []}
        if path == "/api/v1/stats":
            return 200, {"uptime_seconds": time.monotonic() - self.started}
        if path == "/api/v1/reload":
            return self.reload()
        with self.queues.lock:
            return self.queues.call(path.rpartition("/")[2], body)

    def reload(self):
        try:
            config = load(self.path)
        except RefusedError as error:
            return 400, {"error": f"reload failed: {error}"}
        changes = []
        for key, field in SERVICE_FIELDS.items():
            old, new = (at(version, f"server.amqp091.service.{key}", "") for version in (self.config, config))
            if old != new:
                changes.append(
                    {"Path": f"Server.AMQP091.Service.TLS.{field}", "OldValue": old, "NewValue": new}
                )
        try:
            read_principals(config)
        except RefusedError as error:
            result = {"restart_required": changes, "errors": [f"Auth.LocalPrincipals: {error}"]}
            return 400, {"error": "reload partially failed: 1 errors", "result": result}
        if any(config.get(name) != self.limits.config.get(name) for name in ("ratelimit", "broker")):
            self.limits = Limits(config)
        print('level=INFO msg="config reload completed"', flush=True)
        return 200, {"restart_required": changes}


def is_open(address):
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host, int(port)), timeout=0.5).close()
    except OSError:
        return False
    return True


def serve(address, answer):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = answer(self.path, json.loads(body or "{}"))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    host, _, port = address.rpartition(":")
    socket.getfqdn = str  # the server would look its own name up, which can take seconds
    threading.Thread(
        target=ThreadingHTTPServer((host, int(port)), Handler).serve_forever, daemon=True
    ).start()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    try:
        Broker(sys.argv[2]).run()
    except RefusedError as error:
        print(f'level=ERROR msg="Failed to start" error="{error}"', flush=True)
        sys.exit(1)
