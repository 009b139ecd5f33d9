#!/usr/bin/env python3
"""A small app to move, and a client that measures what a move costs it.

Run as a program, it serves ./app.db and ./files on 127.0.0.1:$PORT:
  GET /healthz     200 once the database is open, unless there is a file $WITNESS/sick-$PORT
  GET /env         its environment, as JSON
  POST /write/N    commits entry N, updates one scattered row, and writes a file for every 50th N
  POST /timer/...  commits the timer's firing; /timer/gated first waits for the file $WITNESS/gate
  POST /sql        runs the statement in the header Sql
  POST /map/N      writes N into files/mapped through a mapping that it keeps

With $ALSO_OPEN, it keeps that database open too.
$WITNESS is a folder that all boxes share. A copy that starts while another runs says so there.
With a file $WITNESS/only-HOST, it exits at once on any port but the one in that file.
"""
import fcntl
import http.client
import http.server
import json
import mmap
import os
import signal
import sqlite3
import threading
import time
from pathlib import Path


def be_the_only_writer(witness):
    lock = open(witness / (os.environ["REHOME_HOST"] + ".lock"), "a")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        (witness / "two-writers").write_text(os.getcwd())
    return lock


def serve(witness):
    only = witness / f"only-{os.environ['REHOME_HOST']}"
    if only.exists() and only.read_text() != os.environ["PORT"]:
        raise SystemExit("not here")
    db = sqlite3.connect("app.db", isolation_level=None)
    db.execute("PRAGMA journal_mode=" + os.environ.get("JOURNAL_MODE", "WAL"))
    db.execute("CREATE TABLE IF NOT EXISTS ledger(n INTEGER PRIMARY KEY)")
    db.execute("CREATE TABLE IF NOT EXISTS events(id INTEGER PRIMARY KEY, token TEXT)")
    db.execute("CREATE TABLE IF NOT EXISTS firings(timer TEXT, due TEXT, port INT)")
    rows = db.execute("SELECT max(id) FROM events").fetchone()[0] or 1
    Path("files").mkdir(exist_ok=True)
    kept = {}
    if "ALSO_OPEN" in os.environ:
        kept["db"] = sqlite3.connect(os.environ["ALSO_OPEN"])
        kept["db"].execute("CREATE TABLE IF NOT EXISTS other(n)")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps(dict(os.environ)).encode() if self.path == "/env" else b""
            is_sick = self.path == "/healthz" and (witness / f"sick-{os.environ['PORT']}").exists()
            self.send_response(503 if is_sick else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            if self.path.startswith("/timer/"):
                self.fire()
            elif self.path == "/sql":
                db.execute(self.headers["Sql"])
            elif self.path.startswith("/map/"):
                self.map(int(self.path.rsplit("/", 1)[1]))
            else:
                self.write(int(self.path.rsplit("/", 1)[1]))
            self.do_GET()

        def fire(self):
            if self.path == "/timer/gated":
                (witness / "at-gate").touch()
                while not (witness / "gate").exists():
                    time.sleep(0.01)
            firing = (self.headers["Rehome-Timer"], self.headers["Rehome-Due"], int(os.environ["PORT"]))
            db.execute("INSERT INTO firings VALUES(?, ?, ?)", firing)

        def map(self, n):
            if "map" not in kept:
                with open("files/mapped", "w+b") as file:
                    file.truncate(8)
                    kept["map"] = mmap.mmap(file.fileno(), 8)
            kept["map"][:] = b"%08d" % n

        def write(self, n):
            if n % 50 == 0:
                Path(f"files/upload-{n}").write_bytes(os.urandom(20000))
            db.execute("BEGIN IMMEDIATE")
            db.execute("INSERT OR IGNORE INTO ledger VALUES(?)", (n, ))
            db.execute("UPDATE events SET token=? WHERE id=?",
                       (os.urandom(16).hex(), n * 2654435761 % rows + 1))
            db.execute("COMMIT")

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # leaves commits in the WAL, as many apps do
    server.serve_forever()


def ask(port, method, path, **headers):
    """The body of a 200, or None."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.read() if response.status == 200 else None
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()


def query(directory, sql):
    db = sqlite3.connect(f"file:{directory}/app.db?mode=ro", uri=True, timeout=30)
    try:
        return db.execute(sql).fetchall()
    finally:
        db.close()


class Load(threading.Thread):
    """Writes at a steady rate to whichever port answers, for at most `seconds`.

    After a refusal it tries the next port in `retry` seconds, or else at the same rate.
    """
    def __init__(self, ports, rate=100, seconds=1800, first=1, retry=None):
        super().__init__(daemon=True)
        self.ports, self.rate, self.until = list(ports), rate, time.monotonic() + seconds
        self.first, self.retry = first, retry or 1 / rate
        self.acked = []  # (entry, time, port)

    def run(self):
        while time.monotonic() < self.until:
            n, port = self.first + len(self.acked), self.ports[0]
            if ask(port, "POST", f"/write/{n}") is not None:
                self.acked.append((n, time.monotonic(), port))
                time.sleep(1 / self.rate)
            else:
                self.ports.append(self.ports.pop(0))
                time.sleep(self.retry)

    def stop(self):
        self.until = 0
        self.join()

    def pause(self):
        """The longest time between two acknowledged writes, in seconds."""
        times = [at for _, at, _ in self.acked]
        return max(b - a for a, b in zip(times, times[1:]))

    def lost(self, directory):
        """The acknowledged entries that `directory` does not hold."""
        acked = [n for n, _, _ in self.acked]
        held = {n for (n, ) in query(directory, "SELECT n FROM ledger")}
        return [
            n for n in acked
            if n not in held or (n % 50 == 0 and not Path(directory, f"files/upload-{n}").exists())
        ]


if __name__ == "__main__":
    shared = Path(os.environ["WITNESS"])
    with be_the_only_writer(shared):
        serve(shared)
