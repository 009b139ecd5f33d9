"""Boxes whose sleeping instances are evicted."""
import ledger
from harness import HOST, matching, snapshot, until
from sleeping import SleepyEdge, note_of

WRITTEN = [50, 51]


class EvictingEdge(SleepyEdge):
    """It runs the ledger, and evicts nothing until it is told to."""
    def __init__(self, cluster, name, app=None, **config):
        app = {"command": self.command(cluster), "databases": None, **(app or {})}
        super().__init__(cluster, name, app=app, **config)

    @staticmethod
    def command(cluster):
        return ["/usr/bin/python3", "-S", str(cluster.root / "ledger.py")]

    def with_data(self, *options):
        self.create(HOST, *options)
        for n in WRITTEN:
            self.write(n)
        return self

    def write(self, n):
        assert self.ask(f"/write/{n}", "POST") == 200

    def allow_eviction(self, after="50ms"):
        self.box.rewire(app={"sleep": {"evict_after": after}})

    def await_evicted(self):
        until(lambda: (note_of(self.box) or {}).get("is_eviction_complete"),
              f"an eviction on {self.box.name}")

    def evict(self):
        """Leaves the config as it was, so that the instance is not evicted again."""
        self.put_to_sleep().allow_eviction()
        self.await_evicted()
        self.allow_eviction(None)
        return self

    def await_obstacle(self, part):
        until(lambda: part in (note_of(self.box) or {}).get("eviction_obstacle", ""), part)

    def assert_serves_all(self, entries=WRITTEN):
        until(lambda: self.ask("/healthz") == 200)
        assert_whole(self.box.dir(), entries)
        assert not self.cluster.record().get("eviction")


def assert_whole(directory, entries=WRITTEN):
    assert ledger.query(directory, "PRAGMA integrity_check") == [("ok", )]
    assert [n for (n, ) in ledger.query(directory, "SELECT n FROM ledger")] == entries
    assert (directory / "files/upload-50").stat().st_size == 20000


def evicted_objects(cluster, pattern="*.age"):
    return matching(cluster.store, f"evicted/*/*/{pattern}") + matching(cluster.store,
                                                                        f"evicted/*/*/*/{pattern}")


def files_with_metadata(directory):
    """All but the ledger's database, which comes back with its WAL in it."""
    def described(name, content):
        found = (directory / name).lstat()
        return content, found.st_mode, found.st_uid, found.st_nlink, content and found.st_mtime_ns

    return {name: described(name, content) for name, content in snapshot(directory).items()
            if not name.startswith("app.db")}
