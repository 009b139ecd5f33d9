"""Boxes with an edge, and real Caddy and nginx in front of one, run from config/examples."""
import contextlib
import http.client
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import urllib.request
from pathlib import Path

from harness import HOST, PATIENCE, edge_pids, until

EXAMPLES = Path(__file__).parents[2] / "config" / "examples"


def is_listening(port):
    with socket.socket() as trial:
        return trial.connect_ex(("127.0.0.1", port)) == 0


def receive_all(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def receive_until(connection, end):
    received = b""
    while end not in received:
        piece = connection.recv(65536)
        assert piece, received
        received += piece
    return received


class Front:
    """Something that takes HTTP on `port`."""
    def __init__(self, port):
        self.port = port

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def open(self, sent=b"", source="127.0.0.1"):
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE, (source, 0))
        connection.sendall(sent.replace(b"HOST", HOST.encode()))
        return connection

    def send(self, sent):
        """All that comes back for raw bytes, in which HOST stands for the host."""
        with self.open(sent) as connection:
            return receive_all(connection)

    def ask(self, path="/", method="GET", body=None, host=HOST, connection=None, **headers):
        """What web_app.py says about the request, or else the status."""
        with contextlib.ExitStack() as stack:
            connection = connection or stack.enter_context(contextlib.closing(self.connect()))
            connection.request(method, path, body, {"Host": host, **headers})
            response = connection.getresponse()
            content = response.read()
            return json.loads(
                content) if response.status == 200 and content.startswith(b"{") else response.status


class Edge(Front):
    """A box that runs web_app.py behind an edge. `config` is laid over the plugin's."""
    def __init__(self, cluster, name, app=None, box=None, **config):
        super().__init__(cluster.free_port())
        self.cluster, self.peer_port, self.metrics_port = cluster, cluster.free_port(), cluster.free_port()
        program = shutil.copy(Path(__file__).with_name("web_app.py"), cluster.root)
        self.box = box or cluster.box(name, region=name[:2], app={
            "command": ["/usr/bin/python3", "-S", program], "databases": [], **(app or {})})
        self.box.write_config(
            metrics={"listen": f"127.0.0.1:{self.metrics_port}"}, hooks={"route": "edge"},
            plugins={"edge": {"library": "edge", "config": {"listen": f"127.0.0.1:{self.port}"}}})
        self.box.write_config(**self.changes(
            **{"peer_listen": f"127.0.0.1:{self.peer_port}", "hold": f"{PATIENCE}s", **config}))

    @staticmethod
    def changes(**config):
        return {"plugins": {"edge": {"config": config}}}

    def start(self):
        self.box.start()
        until(lambda: self.metric("up") == 1 and self.ask(host="nobody.example.com") == 404)
        return self

    def create(self, host=HOST):
        self.box.create(host=host)
        until(lambda: self.ask("/healthz", host=host) == 200)

    def metric(self, name):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.metrics_port}/metrics", timeout=PATIENCE) as response:
            found = re.search(rf"(?m)^rehome_edge_{re.escape(name)} (\S+)$", response.read().decode())
        return float(found[1]) if found else 0

    def errors(self, kind):
        return self.metric(f'errors_total{{kind="{kind}"}}')

    def await_held(self, count):
        until(lambda: self.metric("held_requests") == count, f"{count} held requests")

    def seen(self, host=HOST):
        path = self.box.dir(host) / "seen"
        return path.read_text().split() if path.exists() else []

    def pids(self):
        return edge_pids(self.box.data)


class TlsFront(Front):
    """A proxy that is run from an example, with the example's addresses and paths replaced by the test's."""
    def __init__(self, cluster, name):
        super().__init__(cluster.free_port())
        self.cluster, self.root = cluster, cluster.root / name
        self.root.mkdir()

    def run(self, *command, **environment):
        with open(self.root / "log", "w") as log:
            process = self.cluster.own(subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.root,
                env={"PATH": os.environ["PATH"] + ":/usr/sbin", "HOME": str(self.root), **environment}))
        until(lambda: is_listening(self.port) or process.poll() is not None)
        assert process.returncode is None, (self.root / "log").read_text()

    def open(self, sent=b"", host=HOST):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = context.wrap_socket(super().open(source="127.0.0.9"), server_hostname=host)
        connection.sendall(sent.replace(b"HOST", HOST.encode()))
        return connection

    def connect(self):
        connection = super().connect()
        connection.connect = lambda: setattr(connection, "sock", self.open())
        return connection


class Caddy(TlsFront):
    """Its certificates come from an authority of its own."""
    def __init__(self, cluster, edge, caddyfile=None):
        super().__init__(cluster, "caddy")
        local = (f"{{\nlocal_certs\nskip_install_trust\nauto_https disable_redirects\n"
                 f"default_bind 127.0.0.1\nhttps_port {self.port}\nhttp_port {cluster.free_port()}\n")
        config = (caddyfile or (EXAMPLES / "Caddyfile").read_text()).replace("8000", str(edge.port))
        (self.root / "Caddyfile").write_text(config.replace("\n{\n", "\n" + local, 1))
        self.run("caddy", "run", "--config", "Caddyfile")


NGINX = """daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
scgi_temp_path .;
{}
}}"""


class Nginx(TlsFront):
    def __init__(self, cluster, edge):
        super().__init__(cluster, "nginx")
        subprocess.run([
            "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={HOST}", "-keyout",
            "key.pem", "-out", "chain.pem"], cwd=self.root, check=True, capture_output=True)
        config = (EXAMPLES / "nginx.conf").read_text().replace("8000", str(edge.port))
        config = config.replace("listen 443",
                                f"listen 127.0.0.1:{self.port}").replace("/etc/ssl/rehome", str(self.root))
        (self.root / "nginx.conf").write_text(NGINX.format(config))
        self.run("nginx", "-p", self.root, "-e", "stderr", "-c", "nginx.conf")
