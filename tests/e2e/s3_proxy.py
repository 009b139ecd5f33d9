"""A loopback proxy before an S3 server, which counts requests and spoils some."""
import collections
import contextlib
import http.client
import http.server
import random
import re
import socket
import struct
import threading
import time
from urllib.parse import unquote

FAULTS = ["500", "503", "reset", "cut", "lost", "late"]

# A request that the server answered. Its times are the wall clock's, and the client has the answer only after
# `end`. `document` is the JSON object that was put or got, as bytes, and is empty for any other key.
Exchange = collections.namedtuple("Exchange", "method path status begin end document")


class Proxy(http.server.ThreadingHTTPServer):
    """Each request is delayed by `delay` seconds, and meets one of FAULTS with the chance `fault_rate`."""
    request_queue_size = 128

    def __init__(self, upstream, delay=0, fault_rate=0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream, self.delay, self.fault_rate = upstream, delay, fault_rate
        self.down = None  # Or how it is: "reset", "503" or "silent".
        self.conditions = "kept"  # Or "missing", or "ignored".
        self.requests, self.injected = [], collections.Counter()
        self.exchanges = []
        self.gate = lambda method, path, headers: None  # It may hold a request up.
        self.write_interval = 0  # Seconds within which a second write of one key gets 429, as on R2.
        self.read_lag = 0  # Seconds for which reads and listings do not show a new object that is `late`.
        self.late = lambda path: True
        self.written, self.lock = {}, threading.Lock()  # When each path was last written.
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05, ), daemon=True).start()

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def admits(self, method, path):
        """Counts every write, also one whose condition then fails."""
        with self.lock:
            if method == "GET":
                return True
            if self.age_of(path) < self.write_interval:
                return False
            self.written[path] = time.monotonic()
            return True

    def age_of(self, path):
        return time.monotonic() - self.written.get(path, float("-inf"))

    def hides(self, path):
        return self.age_of(path) < self.read_lag and self.late(path)

    def fault_for(self, method):
        """The rarest so far, so that a short test meets them all."""
        if self.down or random.random() >= self.fault_rate:
            return self.down
        unfit = {"GET": ["late"], "PUT": ["cut"], "DELETE": ["cut"]}[method]
        fault = min((each for each in FAULTS if each not in unfit), key=lambda each: self.injected[each])
        self.injected[fault] += 1
        return fault


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle(self):
        self.onward = self.server.upstream.connection()
        with contextlib.closing(self.onward), contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def relay(self):
        proxy, self.begin = self.server, time.time()
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        proxy.requests.append((self.command, self.path))
        proxy.gate(self.command, self.path, self.headers)
        proxy.closed.wait(proxy.delay)
        fault = proxy.fault_for(self.command)
        is_conditional = "if-match" in self.headers or "if-none-match" in self.headers
        if self.command == "PUT" and is_conditional and proxy.conditions == "missing":
            self.refuse(501, "NotImplemented")
        elif not proxy.admits(self.command, self.path):
            self.refuse(429, "ServiceUnavailable")
        elif self.command == "GET" and proxy.hides(self.path):
            proxy.injected["hidden"] += 1
            self.refuse(404, "NoSuchKey")
        elif fault in ("500", "503"):
            self.refuse(int(fault), "InternalError" if fault == "500" else "SlowDown")
        elif fault == "silent":
            while proxy.down and not proxy.closed.wait(0.1):
                pass
            self.reset()
        elif fault == "reset":
            self.reset()
        elif fault == "late":
            self.reset()
            proxy.closed.wait(random.uniform(0, 0.5))
            self.forward(body)
        elif fault == "lost":
            self.forward(body)
            self.reset()
        else:
            self.answer(*self.forward(body), is_cut=fault == "cut")

    do_GET = do_PUT = do_DELETE = relay

    def forward(self, body):
        self.onward.request(self.command, self.path, body or None, dict(self.headers))
        reply = self.onward.getresponse()
        whole = reply.status, reply.getheaders(), reply.read()
        if reply.status == 412:
            self.onward.close()
        document = (body or whole[2]) if self.path.endswith(".json") else b""
        exchange = Exchange(self.command, self.path, reply.status, self.begin, time.time(), document)
        self.server.exchanges.append(exchange)
        if reply.status == 412 and self.server.conditions == "ignored":
            return 200, [("ETag", '"0123abcd"')], b""
        if self.server.read_lag and "list-type" in self.path:
            return *whole[:2], re.sub(rb"<Contents><Key>(.*?)</Key>.*?</Contents>", self.as_listed, whole[2])
        return whole

    def as_listed(self, entry):
        bucket = self.path.partition("?")[0].rstrip("/")
        return b"" if self.server.hides(f"{bucket}/{unquote(entry[1].decode())}") else entry[0]

    def refuse(self, status, code):
        self.answer(status, [], f"<Error><Code>{code}</Code></Error>".encode())

    def answer(self, status, headers, body, is_cut=False):
        framing = ("content-length", "transfer-encoding", "connection")
        lines = [f"{name}: {value}\r\n" for name, value in headers if name.lower() not in framing]
        head = f"HTTP/1.1 {status} Relayed\r\n{''.join(lines)}content-length: {len(body)}\r\n\r\n".encode()
        self.wfile.write((head + body)[:len(head) + (len(body) - 1) // 2] if is_cut else head + body)
        self.close_connection = is_cut

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()
        self.close_connection = True
