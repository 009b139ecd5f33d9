"""The pause without rehome, of the same app under the same client.

The peers stay on the local disk, neither encrypt nor verify, and have copied ahead before the client begins.
All of that favours them.
"""
import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import ledger
from client import Client
from harness import HOST, PATIENCE, Ports, until
from processes import cpu_share

WRITES_TO_A_CHECKPOINT = 600  # So that the database file itself has changed since the copy ahead.
WRITES_AFTER = 10
SECONDS_TO_REST = 40


class Site:
    """A copy of the workload in `a`, which the app serves on the first of two ports, and an empty `b`."""
    def __init__(self, workload, stack):
        self.stack, ports = stack, Ports()
        stack.callback(ports.release)
        self.root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rehome-bench-")))
        self.ports = [ports.take(), ports.take()]
        self.sh('cp -a "$0/." a && mkdir b', workload)
        shutil.copy(ledger.__file__, self.root)
        self.start_app("a")
        until(lambda: ledger.ask(self.ports[0], "GET", "/") is not None, "the app")

    def sh(self, script, *arguments):
        subprocess.run(["sh", "-ec", script, *arguments], cwd=self.root, check=True,
                       stdout=subprocess.DEVNULL)

    def spawn(self, command, **options):
        process = subprocess.Popen(command, **{"cwd": self.root, "stdin": subprocess.DEVNULL, **options})
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def start_app(self, folder):
        own = {"PORT": str(self.ports[0]), "WITNESS": str(self.root), "REHOME_HOST": HOST}
        inherited = {name: os.environ[name] for name in ("PATH", "LANG", "LC_ALL") if name in os.environ}
        self.app = self.spawn(["/usr/bin/python3", "-S", self.root / "ledger.py"], cwd=self.root / folder,
                              env={**inherited, **own})

    def hand_over(self, client, folder, catch_up=lambda: None):
        self.app.terminate()
        self.app.wait()
        catch_up()
        self.ports.reverse()
        self.start_app(folder)
        client.await_writes(self.ports[0], WRITES_AFTER)

    def pause_ms(self, catch_up):
        """Of a move to `b`."""
        os.sync()
        with Client(self.ports) as client:
            client.await_writes(self.ports[0], WRITES_TO_A_CHECKPOINT)
            self.hand_over(client, "b", lambda: catch_up(client))
        client.check_held_by(self.root / "b")
        return 1000 * client.pause()


@contextlib.contextmanager
def site_of(workload):
    with contextlib.ExitStack() as stack:
        yield Site(workload, stack)


def restarts(workload, count):
    """Stop and start in place: the floor of any move."""
    with site_of(workload) as site:
        os.sync()
        with Client(site.ports) as client:
            client.await_writes(site.ports[0], WRITES_AFTER)
            for _ in range(count):
                site.hand_over(client, "a")
        client.check_held_by(site.root / "a")
        return client.handovers_ms()


def rsync(workload):
    """rsync ahead; stop; rsync the difference; start."""
    with site_of(workload) as site:
        site.sh("rsync -a a/ b/")
        return site.pause_ms(lambda _: site.sh("rsync -a --delete --inplace --no-whole-file --fsync a/ b/"))


def litestream(workload):
    """Replicate and follow ahead; stop; sync, wait for the follower, rsync the files; start.

    Now and then Litestream stays busy with an idle database. A pause measured then would be unfair to it.
    """
    for _ in range(3):
        with site_of(workload) as site:
            leader, follower = replicate_and_follow(site)
            if any(cpu_share([leader.pid, follower.pid], 1) < 0.25 for _ in range(SECONDS_TO_REST)):
                return site.pause_ms(lambda client: catch_up_with(site, follower, client))
            print("  (Litestream did not come to rest, so its run begins again)")
    raise AssertionError("Litestream never came to rest")


def catch_up_with(site, follower, client):
    site.sh('rsync -a --delete --fsync a/files b/ & '
            'litestream sync -wait -socket ls.sock "$PWD/a/app.db"; wait $!')
    await_entry(site.root / "b/app.db", len(client.acked))
    follower.terminate()
    follower.wait()


def replicate_and_follow(site):
    """Gives both processes, once the copy is there. Compaction is put off, lest it fall into the pause."""
    def start(*arguments):
        with open(root / "ls.log", "a") as log:
            started.append(site.spawn(["litestream", *arguments], stdout=log, stderr=log))

    def has_made(pattern):
        assert all(process.poll() is None for process in started), (root / "ls.log").read_text()
        return any(root.glob(pattern))

    root, started = site.root, []
    database = {"path": f"{root}/a/app.db", "monitor-interval": "100ms",
                "replica": {"path": f"{root}/replica", "sync-interval": "100ms"}}
    (root / "ls.yml").write_text(json.dumps({"socket": {"enabled": True, "path": f"{root}/ls.sock"},
                                             "levels": [{"interval": "24h"}], "dbs": [database]}))
    start("replicate", "-config", "ls.yml")
    site.sh("rsync -a a/files a/app.env b/")
    until(lambda: has_made("replica/ltx/0/*.ltx"), "Litestream's first copy")
    start("restore", "-f", "-follow-interval", "10ms", "-o", "b/app.db", f"file://{root}/replica")
    until(lambda: has_made("b/app.db-txid"), "Litestream's restore")
    return started


def await_entry(path, entry):
    """Looks more often than `until` would, as the pause includes this."""
    deadline = time.monotonic() + PATIENCE
    while newest_entry(path) < entry:
        assert time.monotonic() < deadline, "Litestream's follower never caught up"
        time.sleep(0.002)


def newest_entry(path):
    with contextlib.closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as db:
        with contextlib.suppress(sqlite3.DatabaseError):
            return db.execute("SELECT max(n) FROM ledger").fetchone()[0] or 0
    return 0
