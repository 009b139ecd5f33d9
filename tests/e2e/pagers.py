"""Calls the bundled pagers, and runs services for them on loopback: real ones, and mocks of hosted ones."""
import asyncio
import base64
import contextlib
import email.header
import email.policy
import hmac
import http.client
import json
import re
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
import time
import urllib.request
from dataclasses import dataclass
from datetime import datetime, timezone

from aiosmtpd.smtp import SMTP, AuthResult

from harness import BUILD, HOST, PATIENCE, until

HTTP_PAGERS = ["pager-alertmanager", "pager-ntfy", "pager-pagerduty", "pager-slack", "pager-webhook"]
PAGERS = [*HTTP_PAGERS, "pager-smtp"]
COMMAND = f"rehome move status {HOST}"
SECRET = "whsec_" + base64.b64encode(b"a key that only these tests use").decode()
OUTCOMES = ["ok", "wait", "fail", "unknown"]
CANCELLED = 7


def stamp(seconds_ago=0):
    moment = datetime.fromtimestamp(time.time() - seconds_ago, timezone.utc)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def page(**changes):
    return {"level": "incident", "subject": f"{HOST}: the move is stuck",
            "body": f"It is stuck.\n\n{COMMAND}", "host": HOST, "move": "mv_1", "box": "ie-1",
            "rule": "stuck", "time": stamp(), "key": f"{HOST}/mv_1/stuck", "firing": True, **changes}


def config_for(name, port, origin="http://127.0.0.1", **changes):
    """The least that sends the pager to a port of loopback, and not to its default."""
    url = f"{origin}:{port}"
    least = {
        "pager-alertmanager": {"url": url},
        "pager-ntfy": {"url": url, "topic": "on-call"},
        "pager-pagerduty": {"url": f"{url}/v2/enqueue", "routing_key": "R" * 32},
        "pager-slack": {"url": f"{url}/services/T0/B0/hush"},
        "pager-webhook": {"url": f"{url}/hook", "secret": SECRET},
        "pager-smtp": {"host": origin.split("//")[1], "port": port, "tls": "none",
                       "from": "rehome@example.com", "to": ["oncall@example.com"]},
    }[name]
    return {key: value for key, value in {**least, "timeout": f"{PATIENCE}s", **changes}.items()
            if value is not None}


@dataclass
class Answer:
    outcome: str
    code: int
    result: object
    reason: str
    cause: str
    log: str


class Sending:
    """A call in the test kit, which shows more than a box does and resolves only names under .test."""
    def __init__(self, name, config, args=None, **options):
        self.process = subprocess.Popen([BUILD / "tests/pagers/send-page", BUILD / f"lib/rehome/{name}.so"],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)
        with contextlib.suppress(BrokenPipeError):
            for value in (config, args or page()):
                print(json.dumps(value, default=lambda raw: {"$bytes": raw.hex()}), file=self.process.stdin,
                      flush=True)

    def answer(self):
        try:
            printed, _ = self.process.communicate(timeout=PATIENCE / 2)
        finally:
            self.process.kill()
            self.process.wait()
        assert self.process.returncode == 0
        outcome, code, result, reason, cause, log, _ = printed.split("\0")
        return Answer(OUTCOMES[int(outcome)], int(code), json.loads(result), reason, cause, log)


def send(name, config, args=None, **options):
    return Sending(name, config, args, **options).answer()


def deliver(name, config, args=None, **options):
    answer = send(name, config, args, **options)
    assert answer.outcome == "ok", answer
    return answer


class Authority:
    """A private CA."""
    def __init__(self, folder):
        self.folder = folder
        self.file = str(self.make("ca", "-subj", "/CN=Test CA"))

    def make(self, name, *options):
        path = self.folder / f"{name}.pem"
        if not path.exists():
            subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                            "-nodes", "-days", "2", "-keyout", path.with_suffix(".key"), "-out", path,
                            *options], check=True, capture_output=True)
        return path

    def server(self, names="DNS:pager.test,IP:127.0.0.1"):
        """Its common name, which must count for nothing, is pager.test."""
        path = self.make("for-" + re.sub(r"\W", "-", names), "-subj", "/CN=pager.test", "-CA", self.file,
                         "-CAkey", self.folder / "ca.key", "-addext", f"subjectAltName={names}", "-addext",
                         "basicConstraints=CA:FALSE")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(path, path.with_suffix(".key"))
        return context


class Server(socketserver.ThreadingTCPServer):
    """Gives each connection to `converse`."""
    request_queue_size = 32

    def __init__(self, converse, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.tls, self.connections = self.server_address[1], tls, 0
        self.converse = converse
        self.closing = threading.Event()
        self.thread = threading.Thread(target=self.serve_forever, args=[0.01])
        self.thread.start()

    def finish_request(self, peer, _):
        self.connections += 1
        peer.settimeout(PATIENCE)
        with contextlib.suppress(OSError), self.tls.wrap_socket(peer, True) if self.tls else peer as peer:
            self.converse(self, peer)

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
        self.thread.join()


def hang(server, _):
    server.closing.wait()


def reset(_, peer):
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def dripping(beginning):
    """Never lets one read time out."""
    def drip(server, peer):
        peer.sendall(beginning)
        while not server.closing.wait(0.01):
            peer.sendall(b"x")

    return drip


def saying(words):
    return lambda _, peer: peer.sendall(words)


def status(code, body="", **headers):
    lines = [f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items()]
    return saying(f"HTTP/1.1 {code} So\r\nContent-Length: {len(body)}\r\n{''.join(lines)}\r\n{body}".encode())


@dataclass
class Request:
    target: str
    headers: email.message.Message
    body: bytes
    at: float

    def json(self):
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.body.decode())


def read_request(peer):
    with peer.makefile("rb") as stream:
        first = re.fullmatch(rb"POST (\S+) HTTP/1.1\r\n", stream.readline())
        if not first:
            raise ConnectionError("no request came")
        headers = http.client.parse_headers(stream)
        return Request(first[1].decode(), headers, stream.read(int(headers["Content-Length"])), time.time())


def signature_of(secret, id, timestamp, body):
    key = base64.b64decode(secret.removeprefix("whsec_"))
    return "v1," + base64.b64encode(hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")).decode()


# Each of these holds a request to what its service documents, and gives the subject and body that it shows.
def as_webhook(request):
    id, timestamp = request.headers["webhook-id"], int(request.headers["webhook-timestamp"])
    assert "." not in id and abs(timestamp - time.time()) < 300 and len(request.body) < 20_000
    signatures = request.headers["webhook-signature"].split(" ")
    assert signature_of(SECRET, id, timestamp, request.body) in signatures
    event = request.json()
    assert re.fullmatch(r"\w+(\.\w+)*", event["type"]) and event["timestamp"]
    return event["data"]["subject"], event["data"]["body"]


def as_pagerduty(request):
    event = request.json()
    assert request.target == "/v2/enqueue" and len(request.body) <= 512_000
    assert len(event["routing_key"]) == 32 and 0 < len(event["dedup_key"].encode()) <= 255
    if event["event_action"] == "resolve":
        return None
    payload = event["payload"]
    assert event["event_action"] == "trigger" and 0 < len(payload["summary"].encode()) <= 1024
    assert payload["source"] and payload["severity"] in ("critical", "error", "warning", "info")
    return payload["summary"], payload["custom_details"]["body"]


def as_slack(request):
    message = request.json()
    assert 0 < len(message["text"]) <= 4000 and not re.search("[<>]|&(?!amp;|lt;|gt;)", message["text"])
    return tuple(message["text"].split("\n", 1))


def as_ntfy(request):
    assert re.fullmatch(r"/[-\w]{1,64}", request.target) and len(request.body) < 4096
    assert 1 <= int(request.headers["X-Priority"]) <= 5
    title = email.header.make_header(email.header.decode_header(request.headers["X-Title"]))
    return str(title), request.body.decode()


def as_alertmanager(request):
    [alert] = request.json()
    assert request.target.endswith("/api/v2/alerts") and alert["labels"]["alertname"]
    assert alert["startsAt"] <= alert["endsAt"]
    return alert["annotations"]["summary"], alert["annotations"]["description"]


class Service(Server):
    """Stands in for a pager's service. It answers 400 to a request that breaks the service's rules, and any
    other with the next of `replies`, or else 202."""
    def __init__(self, name, *replies, tls=None):
        self.name, self.replies, self.requests, self.shown = name, list(replies), [], []
        self.check = {"pager-webhook": as_webhook, "pager-pagerduty": as_pagerduty, "pager-slack": as_slack,
                      "pager-ntfy": as_ntfy, "pager-alertmanager": as_alertmanager}[name]
        super().__init__(Service.serve, tls)

    def config(self, **changes):
        return config_for(self.name, self.port, **changes)

    def serve(self, peer):
        request = read_request(peer)
        try:
            assert request.headers["Host"].endswith(f":{self.port}")
            assert len({name.lower() for name in request.headers}) == len(request.headers)
            self.shown.append(self.check(request))
        except (AssertionError, KeyError, ValueError) as broken:
            return status(400, ascii(broken))(self, peer)
        self.requests.append(request)
        (self.replies.pop(0) if self.replies else status(202))(self, peer)


class Alertmanager:
    """Debian's own. It passes what it would notify of to `receiver`, which keeps it in `notified`."""
    def __init__(self, cluster):
        self.cluster, self.port, self.notified = cluster, cluster.free_port(), []
        self.receiver = Server(self.receive)
        self.file = cluster.root / "alertmanager.yml"
        webhook = {"url": f"http://127.0.0.1:{self.receiver.port}"}
        self.file.write_text(json.dumps({
            "route": {"receiver": "test", "group_by": ["key"], "group_wait": "0s", "group_interval": "100ms"},
            "receivers": [{"name": "test", "webhook_configs": [webhook]}]
        }))
        self.start()

    def receive(self, server, peer):
        self.notified += read_request(peer).json()["alerts"]
        status(200, Connection="close")(server, peer)

    def start(self):
        self.process = self.cluster.own(subprocess.Popen(
            ["prometheus-alertmanager", f"--config.file={self.file}", "--log.level=error",
             f"--storage.path={self.cluster.root}/alerts", f"--web.listen-address=127.0.0.1:{self.port}",
             "--cluster.listen-address="]))
        until(lambda: self.alerts() is not None or self.process.poll() is not None)
        assert self.process.poll() is None

    def kill(self):
        self.process.kill()
        self.process.wait()

    def alerts(self):
        """Those that are firing."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://127.0.0.1:{self.port}/api/v2/alerts"
        with contextlib.suppress(OSError), direct.open(url, timeout=PATIENCE) as answer:
            return json.load(answer)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.receiver.__exit__()


class MailServer:
    """aiosmtpd. `refusals` has the reply for some recipients, and the options are those of its SMTP class."""
    def __init__(self, implicit_tls=None, refusals=None, **options):
        self.mails, self.logins, self.refusals = [], [], refusals or {}
        self.loop = asyncio.new_event_loop()
        self.server = self.loop.run_until_complete(self.loop.create_server(
            lambda: SMTP(self, hostname="pager.test", loop=self.loop, authenticator=self.log_in, **options),
            "127.0.0.1", 0, ssl=implicit_tls))
        self.port = self.server.sockets[0].getsockname()[1]
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()

    def config(self, **changes):
        return config_for("pager-smtp", self.port, **changes)

    def log_in(self, server, session, envelope, mechanism, login):
        self.logins.append(mechanism)
        return AuthResult(success=(login.login, login.password) == (b"rehome", b"open sesame"), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos += [address] * (address not in self.refusals)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.envelope, mail.was_encrypted = envelope, server.transport.get_extra_info("cipher") is not None
        self.mails.append(mail)
        return "250 OK"

    async def wind_up(self):
        self.server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self.wind_up(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()


def service_for(name):
    return MailServer() if name == "pager-smtp" else Service(name)
