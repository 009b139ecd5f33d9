"""The service that the tests move. It keeps orders in SQLite, and takes its socket from systemd if given."""
import json
import os
import socket
import sqlite3
from http.server import BaseHTTPRequestHandler, HTTPServer

FIRST_PASSED_FD = 3


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = json.dumps([n for (n, ) in db.execute("SELECT n FROM orders")]).encode()
        self.send_response(500 if os.path.exists("/etc/shop-is-sick") else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self) -> None:
        db.execute("INSERT INTO orders VALUES(?)", (int(self.path[1:]), ))
        with open(f"/var/lib/shop/receipt-{self.path[1:]}", "w") as receipt:
            receipt.write("paid")
        self.do_GET()

    def log_message(self, format: str, *args: object) -> None:
        pass


db = sqlite3.connect("/var/lib/shop/shop.db", isolation_level=None)
db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE IF NOT EXISTS orders(n)")
is_activated = "LISTEN_FDS" in os.environ
server = HTTPServer(("127.0.0.1", 8081), Handler, bind_and_activate=not is_activated)
if is_activated:
    server.socket = socket.socket(fileno=FIRST_PASSED_FD)
server.serve_forever()
