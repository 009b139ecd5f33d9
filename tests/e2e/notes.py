#!/usr/bin/env python3
"""An app that finds its data as real ones do, by a config file that is each box's own: notes.py CONFIG.

The config is JSON. Variables named DB and UPLOADS win over it.
  db       the database's path; with none, notes are kept in memory
  opens    "before listening", "after listening", "on the first request" or "for each request"
  forks    whether each request is served by a process of its own
  checks   whether the health check uses the database
  uploads  a folder that gets a file for each note
  also     files that it appends to for each note

POST /write/N adds note N, and GET /notes lists them.
"""
import contextlib
import http.server
import json
import os
import socketserver
import sqlite3
import sys
from pathlib import Path

config = json.loads(Path(sys.argv[1]).read_text())
config.update({name.lower(): os.environ[name] for name in ("DB", "UPLOADS") if name in os.environ})
kept = []


def connect():
    db = sqlite3.connect(config.get("db") or ":memory:", isolation_level=None)
    db.execute("CREATE TABLE IF NOT EXISTS notes(n)")
    return db


def run(sql, *parameters):
    if config["opens"] == "for each request":
        with contextlib.closing(connect()) as db:
            return db.execute(sql, parameters).fetchall()
    if not kept:
        kept.append(connect())
    return kept[0].execute(sql, parameters).fetchall()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        reads = self.path == "/notes" or config.get("checks")
        body = json.dumps([n for (n, ) in run("SELECT n FROM notes")] if reads else None).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        n = int(self.path.rsplit("/", 1)[1])
        run("INSERT INTO notes VALUES(?)", n)
        if "uploads" in config:
            Path(config["uploads"], f"upload-{n}").write_text("uploaded")
        for path in config.get("also", []):
            with open(path, "a") as file:
                print(n, file=file)
        self.do_GET()

    def log_message(self, *_):
        pass


class ForkingServer(socketserver.ForkingMixIn, http.server.HTTPServer):
    pass


if config["opens"] == "before listening":
    run("SELECT 1")
kind = ForkingServer if config.get("forks") else http.server.HTTPServer
server = kind(("127.0.0.1", int(os.environ["PORT"])), Handler)
if config["opens"] == "after listening":
    run("SELECT 1")
server.serve_forever()
