"""Real boxes for tests: a config, a data_dir and an agent process each, around one directory store."""
import contextlib
import getpass
import glob
import hashlib
import json
import os
import random
import re
import shutil
import signal
import socket
import sqlite3
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import ledger

BUILD = Path(os.environ.get("REHOME_BUILD", Path(__file__).parents[2] / "build")).resolve()
REHOME = BUILD / "bin" / "rehome"
HOST = "acme.example.com"
PATIENCE = int(os.environ.get("REHOME_TEST_PATIENCE", 120))  # Seconds that no working machine needs.
SANITIZERS = os.environ.get("REHOME_TEST_SANITIZERS", "")  # Those that the build has.
THOROUGH = "REHOME_TEST_ALL" in os.environ  # As under `./dev test --all`: sweeps try every case.
SEED = os.environ.get("REHOME_TEST_SEED", "1")  # Otherwise this chooses their samples.
IN_LANDING = "landing.config/settings.render"  # A fault point at which a target cannot finish landing.
LANDING_ITEMS = [
    "row", "warm-cache", "key-adoption", "lease", "db", "files", "config", "env", "env-pin", "timers",
    "next-due", "replication", "release"
]


def sample(cases, count, name=""):
    """All of a sweep's cases in a thorough run, and otherwise `count` of them, in their order.

    Sweeps of one length get the same positions, unless their names differ.
    """
    cases = list(cases)
    if THOROUGH or len(cases) <= count:
        return cases
    return [cases[index] for index in sorted(random.Random(SEED + name).sample(range(len(cases)), count))]


def fake(name):
    return str(BUILD / "tests" / "fakes" / f"{name}.so")


def slow_sealer():
    """A `fault` hook with which each round outlasts the interval at which progress is published."""
    return {"exec": ["/bin/sh", "-c", "grep -q 'sealer/replica.send' && sleep 0.4; exit 0"]}


def until(condition, what=None, patience=PATIENCE):
    """Waits for `condition` to give something true, and returns that."""
    deadline, pause = time.monotonic() + patience, 0.005
    while not (found := condition()):
        assert time.monotonic() < deadline, f"never came: {what or condition.__code__}"
        time.sleep(pause)
        pause = min(0.1, pause * 1.5)
    return found


def matching(root, pattern):
    """Unlike Path.glob, this does not mind folders that an agent removes meanwhile."""
    return sorted(root / name for name in glob.glob(pattern, root_dir=root, include_hidden=True))


def snapshot(root):
    """Every path below `root`, with a file's bytes or a link's target."""
    def content(path):
        if path.is_symlink():
            return os.readlink(path)
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None

    return {str(path.relative_to(root)): content(path) for path in sorted(root.rglob("*"))}


def read_json(path):
    return json.loads(path.read_text())


def replace(path, content):
    """In one step, as agents may be reading."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(".edited")
    temporary.write_bytes(content if isinstance(content, bytes) else content.encode())
    temporary.rename(path)


@contextlib.contextmanager
def editing(path):
    document = read_json(path)
    yield document
    replace(path, json.dumps(document))


def merged(base, changes):
    """`changes` laid over `base` at any depth; None removes a key."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            result[key] = merged(base[key], value)
        else:
            result[key] = value
    return result


def is_alive(process):
    """Of a process as the runtime records it. A pid alone may have been given to another."""
    try:
        fields = Path(f"/proc/{process['pid']}/stat").read_text().rsplit(")", 1)[1].split()
    except OSError:
        return False
    return fields[0] != "Z" and int(fields[19]) == process["started"]


def end_supervisor(supervisor):
    """Apps outlive their agents. A supervisor that is told to end takes its app's tree with it."""
    if is_alive(supervisor):
        with contextlib.suppress(ProcessLookupError):
            os.kill(supervisor["pid"], signal.SIGTERM)
        until(lambda: not is_alive(supervisor))


def edge_pids(data_dir):
    """Oldest first."""
    pids = []
    for path in matching(data_dir, "daemons/*/*.sock"):
        with socket.socket(socket.AF_UNIX) as control:
            if control.connect_ex(str(path)) == 0:
                pids.append(
                    struct.unpack("3i", control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])
    return pids


def rehome(*arguments, status=0, **options):
    done = subprocess.run([REHOME, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE,
                          **options)
    assert status in (None, done.returncode), f"{arguments}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done


class Ports:
    def __init__(self):
        self.reserved = []

    def take(self):
        """Below the ports that the kernel hands out, and reserved against other tests by a socket's name."""
        return self.take_range(1)

    def take_range(self, count):
        """Gives the first."""
        while True:
            first, claims = random.randrange(20000, 30000), []
            try:
                for port in range(first, first + count):
                    claims.append(socket.socket(socket.AF_UNIX))
                    claims[-1].bind(f"\0rehome-test-port-{port}")
                    with socket.socket() as trial:
                        trial.bind(("127.0.0.1", port))
            except OSError:
                for claim in claims:
                    claim.close()
                continue
            self.reserved += claims
            return first

    def release(self):
        for claim in self.reserved:
            claim.close()


class Box:
    def __init__(self, cluster, name, config):
        self.cluster, self.name = cluster, name
        self.root = cluster.root / name
        self.data = self.root / "data"
        self.file = self.root / "rehome.yaml"
        self.faults = self.root / "faults"
        self.faults.mkdir(parents=True)
        self.port = cluster.free_port()
        self.agent = None
        self.launcher = []  # A command that the agent is run through.
        self.config = {
            "box": name, "data_dir": "data", "key_file": str(cluster.key), "store": f"file://{cluster.store}",
            # Tests hold cuts up on purpose, and a loaded machine may do that too.
            "moves": {"heartbeat": "500ms", "silent_after": "10m", "deadlines": {"stall": "10m"}},
            "apps": {
                "ledger": {
                    "command": ["/usr/bin/python3", "-S",
                                str(cluster.root / "ledger.py")], "port": self.port, "env":
                    {"PORT": "{port}", "WITNESS":
                     str(cluster.witness)}, "health":
                    {"http": "/healthz", "timeout": f"{PATIENCE}s", "soak": "0s"}, "user": getpass.getuser()
                }
            }
        }
        self.configure(**config)

    def write_config(self, app=None, **changes):
        """Lays changes over the config, those in `app` over the ledger's."""
        self.config = merged(merged(self.config, changes), {"apps": {"ledger": app}} if app else {})
        self.file.write_text(json.dumps(self.config, indent=1))

    def configure(self, **changes):
        """A running agent is restarted."""
        self.write_config(**changes)
        if self.agent:
            self.stop()
            self.start()

    def rewire(self, **changes):
        """The running agent takes the changes up."""
        def answers():
            return re.findall("rewired from|changed nothing.*", self.log())

        self.write_config(**changes)
        before = len(answers())
        self.agent.send_signal(signal.SIGHUP)
        assert until(lambda: answers()[before:]) == ["rewired from"]

    def start(self):
        bulk = self.config.get("data_store", "off")
        if bulk != "off" and not bulk.startswith("s3:") and bulk not in self.cluster.data_stores:
            self.cluster.data_stores.add(bulk)
            self.run("store", "create")
        readies = self.log().count("is ready")
        with open(self.root / "agent.log", "a") as log:
            self.agent = subprocess.Popen([*self.launcher, REHOME, "--config", self.file, "agent"],
                                          stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                          **self.cluster.identity)
        until(lambda: self.log().count("is ready") > readies or self.agent.poll() is not None)
        assert self.agent.returncode in (None, -signal.SIGKILL), self.log()
        return self

    def stop(self):
        self.agent.terminate()
        assert self.agent.wait(PATIENCE) == 0, self.log()
        self.agent = None

    def kill(self):
        self.agent.kill()
        self.agent.wait()
        self.agent = None

    @contextlib.contextmanager
    def away(self):
        self.stop()
        yield
        self.start()

    def log(self):
        path = self.root / "agent.log"
        return path.read_text() if path.exists() else ""

    def run(self, *arguments, **options):
        return rehome("--config", self.file, *arguments, **self.cluster.identity, **options)

    def json(self, *arguments, **options):
        return json.loads(self.run("--json", *arguments, **options).stdout)

    def spawn(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        return self.cluster.own(subprocess.Popen([REHOME, "--config", self.file, *arguments], **options))

    def refusal(self, *arguments):
        return self.json(*arguments, status=3)

    def create(self, *options, host=HOST):
        created = self.json("instance", "create", host, "--app", "ledger", *options)
        if "--stopped" not in options:
            until(lambda: self.cluster.view(host)["serving"] == "running", f"{host} on {self.name}")
        return created

    def home(self, host=HOST):
        return self.data / "instances" / host

    def dir(self, host=HOST):
        return self.home(host) / "data"

    def parked(self, pattern):
        return [path for shop in self.workshops() for path in matching(shop, f"parked/{HOST}/*/{pattern}")]

    def workshops(self):
        """The others are for a directory that is on another file system than `data_dir`, or a mount point."""
        return [self.data, self.home() / ".rehome", self.dir() / ".rehome"]

    def serves(self):
        return ledger.ask(self.port, "GET", "/") is not None

    def write(self, n):
        assert ledger.ask(self.port, "POST", f"/write/{n}") is not None

    def entries(self):
        return [n for (n, ) in ledger.query(self.dir(), "SELECT n FROM ledger")]

    def environment(self):
        return json.loads(ledger.ask(self.port, "GET", "/env"))

    def registry(self, sql, *parameters):
        """A box creates its registry with its first row. Until then it has no rows, as for the product."""
        path = self.data / "registry.db"
        if sql.startswith("SELECT") and not (path.exists() and self.has_registry_tables()):
            return []
        with contextlib.closing(sqlite3.connect(path, timeout=PATIENCE)) as db, db:
            db.execute("PRAGMA foreign_keys=ON")
            return db.execute(sql, parameters).fetchall()

    def has_registry_tables(self):
        with contextlib.closing(sqlite3.connect(self.data / "registry.db", timeout=PATIENCE)) as db:
            return db.execute("SELECT 1 FROM sqlite_schema").fetchall() != []

    def with_faults(self):
        self.configure(plugins={"faults": {"library": fake("faults"), "config": {"dir": str(self.faults)}}},
                       hooks={"fault": "faults"})
        return self

    @contextlib.contextmanager
    def blocked_at(self, point):
        replace(self.faults / "block", point)
        yield
        (self.faults / "block").unlink()

    def recording(self, *hooks):
        plugin = {"library": fake("recorder"), "config": {"path": str(self.root / "heard")}}
        self.configure(plugins={"recorder": plugin}, hooks={hook: "recorder" for hook in hooks})
        return self

    def heard(self, hook=None):
        """The arguments of each call of `hook`, or else the names of all the hooks that were called."""
        lines = (self.root / "heard").read_text().split("\n")[:-1]
        calls = [line.split(" ", 1) for line in lines]
        return [json.loads(args) if hook else name for name, args in calls if hook in (None, name)]


class Cluster:
    """`ops` is an operator's machine, which has the key and the store and runs no agent."""
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="rehome-e2e-")).resolve()
        self.root.chmod(0o755)
        self.store, self.key, self.witness = self.root / "store", self.root / "key.txt", self.root / "witness"
        self.witness.mkdir()
        self.witness.chmod(0o777)
        shutil.copy(ledger.__file__, self.root)
        rehome("keygen", self.key)
        self.boxes, self.children, self.ports, self.loads = [], [], Ports(), []
        self.mounts = []
        self.identity = {}  # Whom agents and commands run as, in the words of subprocess.
        self.data_stores = set()  # The directories that have been created, each for the first box to use it.
        self.ops = self.box("ops", apps=None)
        self.ops.run("store", "create")

    def free_port(self):
        return self.ports.take()

    def box(self, name, **config):
        self.boxes.append(Box(self, name, config))
        return self.boxes[-1]

    def own(self, child):
        self.children.append(child)
        return child

    def mount(self, folder, size="256m", kind="tmpfs"):
        """Makes it the top of a file system of its own."""
        folder.mkdir(parents=True)
        if subprocess.run(["mount", "-t", kind, "-o", f"size={size}", kind, folder],
                          capture_output=True).returncode != 0:
            pytest.skip("mounting a file system takes root")
        self.mounts.append(folder)

    def drop_root(self):
        """From here on, agents, their apps and commands run as nobody. Call it once the boxes are made."""
        nobody = {"user": "nobody", "group": "nogroup", "extra_groups": []}
        if os.geteuid() != 0 or subprocess.run(["test", "-x", REHOME], **nobody).returncode != 0:
            pytest.skip("this takes root, and a build that the user nobody can run")
        for box in self.boxes[1:]:
            box.configure(app={"user": "nobody"})
        subprocess.run(["chown", "-R", "nobody:nogroup", self.root], check=True)
        self.identity = nobody

    def load(self, *boxes, rate=100, first=1):
        self.loads.append(ledger.Load([box.port for box in boxes], rate, first=first))
        self.loads[-1].start()
        return self.loads[-1]

    def console(self, box=None):
        """Starts one, and gives its URL."""
        box = box or self.ops
        box.configure(console={"listen": "127.0.0.1:0"})
        process = box.spawn("console")
        line = process.stderr.readline()
        assert "listening on" in line, line
        return line.split()[-1]

    def record_file(self, host=HOST):
        return self.store / "records" / f"{host}.json"

    def record(self, host=HOST):
        return read_json(self.record_file(host))

    def state(self):
        return (self.record()["move"] or {"state": "none"})["state"]

    def seal_file(self):
        return self.store / "moves" / HOST / self.record()["move"]["id"] / "seal.age"

    def staged(self, pattern="*"):
        return matching(self.store, f"lanes/*/*/*/{pattern}")

    def view(self, host=HOST):
        return self.ops.json("move", "status", host)

    def item(self, name):
        return next(item for item in self.view()["items"] if item["id"] == name)

    def await_item(self, name, status):
        return until(lambda: (item := self.item(name))["status"] == status and item, f"{name} {status}")

    def await_passes(self, box, role, count=2):
        """Returns once `box` has begun and ended a pass of `role` after this call."""
        report = self.store / "moves" / HOST / self.record()["move"]["id"] / f"{role}.{box.name}.json"
        for _ in range(count):
            last = read_json(report)["nonce"]
            until(lambda: read_json(report)["nonce"] != last)

    def verb(self, verb, *options, **keywords):
        return self.ops.json("move", verb, HOST, *options, **keywords)

    def move(self, target, **keywords):
        return self.verb("run", "--to", target.name, "--offline", **keywords)

    def advance(self, target, state):
        """Takes an offline move, begun here if need be, until it rests in `state` with its next gate open."""
        if self.state() == "none":
            self.verb("start", "--to", target.name, "--offline")
        while (view := self.await_gate())["state"] != state:
            self.verb(view["next"])
        return view

    def await_gate(self):
        def is_open():
            view = self.view()
            assert not view["failed"], view["waiting"]
            return not view["waiting"] and view

        return until(is_open, "an open gate")

    def abort(self):
        self.verb("abort")
        view = self.verb("finish", "--wait")
        assert (view["state"], view["last"]["outcome"]) == ("none", "aborted")
        return view

    def close(self):
        for load in self.loads:
            load.stop()
        for process in self.children + [box.agent for box in self.boxes if box.agent]:
            process.kill()
            process.communicate()
        for box in self.boxes:
            for pid in edge_pids(box.data):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        for state in self.root.glob("*/data/run/*/process.json"):
            end_supervisor(read_json(state)["supervisor"])
        two_writers = (self.witness / "two-writers").exists()
        self.ports.release()
        for folder in reversed(self.mounts):
            subprocess.run(["umount", "--lazy", folder], check=True)
        subprocess.run(["chmod", "-R", "u+rwX", self.root], check=True)
        shutil.rmtree(self.root)
        assert not two_writers, "two copies of the app ran at once"
