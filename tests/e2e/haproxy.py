"""A real HAProxy in front of a cluster's boxes, run from config/examples/haproxy.cfg, and clients for it.

    with HAProxy(cluster) as proxy:
        wire([a, b], proxy)          # restarts their agents
        until(proxy.route)           # box a has added HOST
        with proxy.writes() as load:
            load.await_more()
            cluster.move(b)
            load.await_more()
        assert (load.failures, load.lost(b.dir())) == ([], [])
"""
import http.client
import os
import pwd
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import HOST, PATIENCE, until
from writes import Writes

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "config" / "examples"
PROGRAM = shutil.which("haproxy", path=os.environ["PATH"] + ":/usr/sbin")


def wiring(boxes, /, *proxies, **config):
    """What `Box.configure` takes to route through `proxies`. `config` is laid over the plugin's."""
    addresses = {box.name: "127.0.0.1" for box in boxes}
    config = {"admin": [proxy.admin for proxy in proxies], "boxes": addresses, "drain": f"{PATIENCE}s",
              "timeout": f"{PATIENCE}s", **config}
    return {"plugins": {"router": {"library": "router-haproxy", "config": config}},
            "hooks": {"route": "router"}}


def wire(boxes, /, *proxies, **config):
    for box in boxes:
        box.configure(**wiring(boxes, *proxies, **config))


class HAProxy:
    """`port` is where clients connect. `extra` is a config that is read after the example."""
    def __init__(self, cluster, tcp_admin=False, hold_seconds=PATIENCE, extra=""):
        assert PROGRAM, "haproxy is not installed; ./dev test installs it"
        self.cluster, self.port = cluster, cluster.free_port()
        self.root = Path(tempfile.mkdtemp(prefix="haproxy-", dir=cluster.root))
        self.admin = f"127.0.0.1:{cluster.free_port()}" if tcp_admin else str(self.root / "admin.sock")
        self.map = self.root / "routes" / "routes.map"
        self.map.parent.mkdir()
        self.map.touch()
        (self.root / "extra.cfg").write_text(extra + "\n")
        self.environment = {
            "REHOME_LISTEN": f"127.0.0.1:{self.port}", "REHOME_ADMIN": self.admin,
            "REHOME_USER": pwd.getpwuid(os.getuid()).pw_name, "REHOME_MAP": str(self.map),
            "REHOME_LUA": str(ROOT / "plugins/routers/router-haproxy/rehome.lua"),
            "REHOME_HOLD_SECONDS": str(hold_seconds)
        }
        self.config, self.processes = EXAMPLES / "haproxy.cfg", []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        print(f"--- the log of HAProxy\n{self.log()[-3000:]}")

    def start(self, *options):
        configs = ["-f", self.config, "-f", self.root / "extra.cfg"]
        with open(self.root / "log", "a") as log:
            process = subprocess.Popen([PROGRAM, "-db", "-n", "400", *configs, *options],
                                       env=self.environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.processes.append(self.cluster.own(process))
        until(lambda: process.poll() is not None or f"\nPid: {process.pid}\n" in self.ask("show info"))
        assert process.returncode is None, self.log()

    def reload(self):
        """Gives the old process, which lives on until its requests have ended."""
        old = self.processes[-1]
        self.start("-sf", str(old.pid))
        return old

    def kill(self):
        while self.processes:
            self.processes[-1].kill()
            self.processes.pop().wait()

    def log(self):
        return (self.root / "log").read_text()

    def ask(self, command):
        """The runtime API's answer, or "" if it gives none."""
        is_unix = self.admin.startswith("/")
        with socket.socket(socket.AF_UNIX if is_unix else socket.AF_INET) as admin:
            admin.settimeout(PATIENCE)
            try:
                admin.connect(self.admin if is_unix else ("127.0.0.1", int(self.admin.split(":")[1])))
                admin.sendall(command.encode() + b"\n")
                return b"".join(iter(lambda: admin.recv(65536), b"")).decode().strip()
            except OSError:
                return ""

    def route(self, host=HOST):
        """[address, port], with the pause's id after them while there is one; None for an unknown host."""
        route = self.ask(f"rehome show {host}").split()[-1]
        return None if route == "none" else route.split(",")

    def paused(self, host=HOST):
        return len(self.route(host)) == 3

    def held(self, host=HOST):
        """How many requests wait for the host's pause to end."""
        counts = [re.search(r"conn_cur=(\d+)", self.ask(f"show table rehome key {pause}"))
                  for pause in self.route(host)[2:]]
        return sum(int(count[1]) for count in counts if count)

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def writes(self, **options):
        return Writes([self], **options)
