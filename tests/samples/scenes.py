"""Whole deployments in mid-move, as a release left them on its disks and in its store.

Run as a program with a folder's name, this makes a new set with the rehome that is built. A set that is
committed never changes: every later release must carry on from it. Its page is next due a minute after that.
"""
import contextlib
import os
import shutil
import sqlite3
import sys
import tarfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from edges import Edge, Front  # noqa: E402
from evicting import EvictingEdge  # noqa: E402
from harness import (BUILD, HOST, Cluster, end_supervisor, matching, read_json, replace,  # noqa: E402
                     slow_sealer, until)
from paged import Pager, refuse_start, wired  # noqa: E402
from standby import replicate  # noqa: E402

PROGRAM = '#!/bin/sh\nexec /usr/bin/python3 -S "$WITNESS/../ledger.py"\n'
ROOT = b"@ROOT@"
SERVICE = {
    "plugins": {"manager": {"library": "runtime-command", "config": {
        "start": ["sh", "-c", "setsid sleep 600 >/dev/null 2>&1 & echo $! >{env_file}.pid"],
        "stop": ["sh", "-c", "kill $(cat {env_file}.pid) && rm {env_file}.pid"],
        "status": ["sh", "-c", "cat {env_file}.pid || exit 3"], "guarded": ["true"]}}},
    "apps": {"idle": {"runtime": "manager"}},
}


def add_boxes(cluster, soak="1h", **config):
    """What a seal covers is the same wherever the cluster is. The soak holds a scene's move up."""
    app = {"command": ["{build}"], "builds": {"trust": [(cluster.root / "trust").read_text()]},
           "env": {"WITNESS": None}, "box_env": {"WITNESS": str(cluster.witness)}, "health": {"soak": soak}}
    return [cluster.box(name, region=name, app=app, **config) for name in "ab"]


def deploy(cluster):
    ops = cluster.ops
    (cluster.root / "trust").write_text(ops.run("build", "keygen").stdout.strip())
    (cluster.root / "program").write_text(PROGRAM)
    (cluster.root / "env").write_text("GREETING=hello\n")
    ops.run("check")
    ops.run("build", "publish", "ledger", "v1", cluster.root / "program")
    ops.run("build", "promote", "ledger", "v1")
    (cluster.root / "token").write_text(ops.run("token", "create", "sample", "--role", "operator").stdout)
    down = wired(Pager(cluster, "down").be(outcome=1))
    a, b = (box.with_faults().start() for box in add_boxes(cluster, **down))
    a.create("--env-file", cluster.root / "env")
    a.run("setting", "set", HOST, "COLOUR=green")
    a.run("timer", "add", HOST, "daily", "--every", "1d", "--post", "/timer/daily")
    mend = refuse_start(a)
    until(lambda: a.json("page", "list"))
    mend()
    until(a.serves)
    a.write(50)
    return a, b


def landing(cluster):
    """An offline move of two rounds, which the target has staged and not yet put in place."""
    a, b = deploy(cluster)
    cluster.verb("stage", "--to", b.name)
    until(lambda: cluster.view()["staging"]["ready"])
    a.write(51)
    cluster.advance(b, "sealed")
    replace(b.faults / "kill", "archive.applied 2")
    cluster.ops.configure(hooks={"log_event": {"stub": "wait"}})
    cluster.verb("flip")
    until(b.agent.poll)


def return_to_dead_source(cluster, a, b):
    """Aborts a live move after a write on `b`, and waits until `b` has sent that write back."""
    cluster.verb("start", "--to", b.name)
    until(b.serves)
    b.write(51)
    a.kill()
    cluster.verb("abort")
    until(lambda: cluster.seal_file().with_name("return.age").exists())


def returned(cluster):
    """A dirty rollback that waits for its source, of which a watcher has paged."""
    a, b = deploy(cluster)
    b.configure(moves={"deadlines": {"release": "1s"}, "silent_after": "2s"})
    return_to_dead_source(cluster, a, b)
    until((cluster.store / "watch.json").exists)


def rebuilding(point):
    """A dirty rollback of rehome 0.1, whose source was killed at `point` of replacing its whole copy."""
    def scene(cluster):
        a, b = deploy(cluster)
        (a.dir() / "local.conf").write_text("mine")
        a.configure(app={"exclude": ["local.conf"]})
        return_to_dead_source(cluster, a, b)
        (a.faults / "points").write_text("")
        replace(a.faults / "kill", f"{point} 1")
        a.start().agent.wait()

    return scene


def sealing(cluster):
    """An offline move whose sealer has told of its progress."""
    a, b = deploy(cluster)
    cluster.advance(b, "stopping")
    a.rewire(hooks={"fault": slow_sealer(), "archive.digest": {"stub": "wait"}})
    cluster.verb("seal")
    until(lambda: (shown := cluster.view()["progress"]) and shown["bytes"])


def copied(cluster):
    """A cordoned box with a standby copy, and a service that it has stopped."""
    a, _ = deploy(cluster)
    a.configure(**SERVICE)
    a.run("instance", "create", "idle.example.com", "--app", "idle")
    a.run("instance", "start", "idle.example.com")
    a.run("instance", "stop", "idle.example.com")
    a.write(51)
    replicate(a, "1h")
    a.run("box", "cordon", a.name)


def parked(cluster):
    """A source that has parked its copy, in an offline move that is open."""
    a, b = deploy(cluster)
    cluster.advance(b, "open")
    until((a.data / "run" / HOST / "usage.json").exists)


def asked(cluster):
    """An offline move that awaits its target's checks, after two dry runs that were interrupted."""
    a, b = deploy(cluster)
    for box in (a, b):
        box.kill()
        asker = cluster.ops.spawn("move", "run", HOST, "--to", b.name, "--dry-run")
        until(lambda: matching(cluster.store, f"checks/{box.name}/*.question.age"))
        asker.kill()
        if box is a:
            a.start()
            until(lambda: matching(cluster.store, "checks/a/*.reply.age"))
    cluster.verb("start", "--to", b.name, "--offline")
    until(lambda: matching(cluster.store, "moves/*/*/facts.age"))


def joined(cluster):
    """Two boxes that have proven their store, which records its key."""
    (cluster.root / "trust").write_text(cluster.ops.run("build", "keygen").stdout.strip())
    for box in add_boxes(cluster):
        box.start()
    until((cluster.store / "proofs/a/b.json").exists)


def unheard(cluster):
    """A move is over, and its `after_open` waits in the target's outbox."""
    (cluster.root / "trust").write_text(cluster.ops.run("build", "keygen").stdout.strip())
    a, b = (cluster.box(name, region=name, hooks={"after_open": {"stub": "wait"}}).start() for name in "ab")
    a.create("--stopped")
    cluster.move(b)
    until(lambda: matching(b.data, "outbox/notices/*.json"))


def forwarding(cluster):
    """A move is over, and the source's edge stands in on the app's port."""
    (cluster.root / "trust").write_text(cluster.ops.run("build", "keygen").stdout.strip())
    a, b = (Edge(cluster, name, stand_in=["ledger"]).start() for name in "ab")
    a.create()
    cluster.verb("run", "--to", "b")
    Front(a.box.port).ask()
    until(lambda: read_json(a.box.data / "edge/edge.json")["forwarded"])


def on_trial(cluster):
    """An upgrade was interrupted just before its new build was to start."""
    a, _ = deploy(cluster)
    cluster.ops.run("build", "publish", "ledger", "v2", cluster.root / "program")
    replace(a.faults / "kill", "upgrade.trying 1")
    cluster.ops.spawn("upgrade", HOST, "--to", "v2")
    until(a.agent.poll)


def moved_store(cluster):
    """The store has been moved into the operator's `data_dir`, and no config names the new one."""
    joined(cluster)
    cluster.ops.run("store", "move", cluster.ops.data / "store")


def evicted(cluster):
    """The instance's only copy is in the store."""
    (cluster.root / "trust").write_text(cluster.ops.run("build", "keygen").stdout.strip())
    EvictingEdge(cluster, "a").start().with_data().evict()


def relocate(root, old, new):
    """Only plain documents, links and the registries hold absolute paths."""
    for path in list(root.rglob("*")):
        if path.is_symlink():
            target = os.readlink(os.fsencode(path)).replace(old, new)
            path.unlink()
            os.symlink(target, path)
        elif path.suffix in (".json", ".env") and old in path.read_bytes():
            path.write_bytes(path.read_bytes().replace(old, new))
        elif path.name == "registry.db":
            with contextlib.closing(sqlite3.connect(path)) as db, db:
                db.execute("UPDATE instances SET dir = replace(dir, ?, ?)", (old.decode(), new.decode()))
                db.commit()
                db.execute("VACUUM")


def store(scene, file):
    with contextlib.closing(Cluster()) as cluster:
        scene(cluster)
        for box in cluster.boxes:
            if box.agent:
                box.kill()
        for state in cluster.root.glob("*/data/run/*/process.json"):
            end_supervisor(read_json(state)["supervisor"])
        relocate(cluster.root, os.fsencode(cluster.root), ROOT)
        relocate(cluster.root, os.fsencode(BUILD), b"/usr")
        with tarfile.open(file, "w:xz") as archive:
            for name in ("key.txt", "trust", "token", "store", "a/data", "b/data", "ops/data"):
                if (cluster.root / name).exists():
                    archive.add(cluster.root / name, name)


def restore(file, cluster, **config):
    """Gives the two boxes, with no agent running."""
    shutil.rmtree(cluster.store)
    with tarfile.open(file) as archive:
        for member in archive:
            member.uid, member.gid, member.uname, member.gname = os.getuid(), os.getgid(), "", ""
        archive.extractall(cluster.root)
    relocate(cluster.root, ROOT, os.fsencode(cluster.root))
    return add_boxes(cluster, soak="0s", **config)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    for each in (sealing, landing, returned, copied, parked, asked):
        store(each, folder / f"{each.__name__}.tar.xz")
