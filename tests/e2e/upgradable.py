"""An app whose builds differ by $BUILD. Each POST stores its number, and each answer names the build.

A build other than v1 renames the table as it starts, so v1 cannot use its data. What follows the dash in a
build's name says how it goes wrong.
"""
import contextlib
import http.server
import os
import sqlite3
import threading

BUILD = os.environ.get("BUILD", "v1")
TABLE = "orders" if BUILD == "v1" else "purchases"
FAULT = BUILD.partition("-")[2]


def execute(sql, *parameters):
    with contextlib.closing(sqlite3.connect("shop.db", timeout=60)) as db, db:
        return db.execute(sql, parameters).fetchall()


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, status=200):
        self.send_response(status)
        self.send_header("Content-Length", str(len(BUILD)))
        self.end_headers()
        self.wfile.write(BUILD.encode())

    def do_GET(self):
        self.answer(500 if FAULT == "unhealthy" else 200)

    def do_POST(self):
        execute(f"INSERT INTO {TABLE} VALUES (?)", int(self.path[1:]))
        self.answer()
        if FAULT == "crashes.when.used" and not os.path.exists("crashed"):
            open("crashed", "w").close()
            os._exit(3)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    if BUILD != "v1" and execute("SELECT 1 FROM sqlite_schema WHERE name = 'orders'"):
        execute("ALTER TABLE orders RENAME TO purchases")
    if not execute("SELECT 1 FROM sqlite_schema"):
        execute(f"CREATE TABLE {TABLE} (n)")
    execute(f"SELECT count(*) FROM {TABLE}")
    if FAULT == "crashes":
        os._exit(3)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
    if FAULT == "listens.elsewhere":
        server = http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["OTHER_PORT"])), Handler)
    if FAULT == "crashes.soon":
        threading.Timer(0.3, os._exit, [3]).start()
    server.serve_forever()
