"""An app that shows what a proxy does to requests. It serves HTTP/1.1 on 127.0.0.1:$PORT, with threads.

Each request's target is first appended to ./seen, which moves with the app. Then, by its path:
  /gated     waits for the file $WITNESS/gate, and goes on as any other
  /events    sends one server-sent event, and another once there is that file
  /duplex    sends each chunk of the body back as it comes
  /upgrade   switches protocols, echoes bytes, and says "bye" when the client has finished sending
  /early     answers 413 without reading the body
  /drop      closes the connection without an answer
  /raw/HEX   sends those bytes, and closes
  /healthz   is not logged, and gives 503 while there is a file $WITNESS/sick-$PORT
  any other  answers with JSON: the port, the host that it runs as, the headers, and the body's size and hash
"""
import hashlib
import http.server
import itertools
import json
import os
import time
from pathlib import Path

WITNESS, PORT = Path(os.environ["WITNESS"]), int(os.environ["PORT"])


def await_gate():
    (WITNESS / "at-gate").touch()
    while not (WITNESS / "gate").exists():
        time.sleep(0.005)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def pieces(self):
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        left = int(self.headers["Content-Length"] or 0)
        while left:
            piece = self.rfile.read(min(left, 65536))
            assert piece, "the body was cut short"
            left -= len(piece)
            yield piece

    def answer(self, status, body=b""):
        head = b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n" % (status, len(body))
        self.wfile.write(head + (b"" if self.command == "HEAD" else body))

    def stream(self, kind, pieces):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\nTransfer-Encoding: chunked\r\n\r\n" % kind)
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def events(self):
        yield b"data: first\n\n"
        await_gate()
        yield b"data: second\n\n"

    def upgrade(self):
        self.wfile.write(b"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        while piece := self.rfile.read1():
            self.wfile.write(piece)
        self.wfile.write(b"bye")

    def describe(self):
        digest, size = hashlib.sha256(), 0
        for piece in self.pieces():
            digest.update(piece)
            size += len(piece)
        self.answer(
            200,
            json.dumps({
                "port": PORT, "host": os.environ["REHOME_HOST"], "target": self.path, "size": size, "sha256":
                digest.hexdigest(), "headers": [[name.lower(), value] for name, value in self.headers.items()
                                                ], "connection": self.client_address[1],
                "accepted": self.server.accepted[self.client_address]}).encode())

    def serve(self):
        path = self.path.split("?")[0]
        if path == "/healthz":
            return self.answer(503 if (WITNESS / f"sick-{PORT}").exists() else 200)
        with open("seen", "a") as seen:
            seen.write(self.path + "\n")
        if path == "/gated":
            await_gate()
        if path.startswith("/raw/"):
            self.wfile.write(bytes.fromhex(path[5:]))
        elif path != "/drop":
            {"/events": lambda: self.stream(b"text/event-stream", self.events()),
             "/duplex": lambda: self.stream(b"text/plain", self.pieces()), "/upgrade": self.upgrade,
             "/early": lambda: self.answer(413)}.get(path, self.describe)()
        self.close_connection |= path.startswith(("/raw/", "/drop", "/upgrade", "/early"))

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128
    accepted = {}  # Each connection's place in the order of acceptance, by the client's address.
    counter = itertools.count()

    def process_request(self, request, client_address):
        self.accepted[client_address] = next(self.counter)
        super().process_request(request, client_address)


Server(("127.0.0.1", PORT), Handler).serve_forever()
