"""The crash sweep of live moves and their rollbacks."""
import tempfile
from pathlib import Path

import pytest

from harness import HOST, read_json, until
from live import FOREVER
from sweep import Sweep, sweep


class Live(Sweep):
    def await_end(self, outcome):
        until(lambda: self.revive() or self.cluster.state() == "none")
        assert self.cluster.record()["last"]["outcome"] == outcome, self.cluster.record()["last"]

    def move(self, faults):
        self.arm(faults)
        self.command("start", HOST, "--to", self.target.name)
        self.await_end("done")
        return self.target


class Rollback(Live):
    def __init__(self, cluster, dirty):
        super().__init__(cluster, app={"health": {"soak": FOREVER}})
        self.is_dirty = dirty
        if not dirty:
            self.load.stop()
            self.load = cluster.load(self.source, rate=30)

    def is_on_probe(self):
        report = self.cluster.seal_file().with_name(f"target.{self.target.name}.json")
        return report.exists() and read_json(report)["findings"]["phase"] == "probing"

    def roll_back(self, faults):
        inode = (self.source.dir() / "app.db").stat().st_ino
        self.command("start", HOST, "--to", self.target.name)
        until(self.is_on_probe)
        if self.is_dirty:
            until(lambda: self.load.acked[-1][2] == self.target.port)
            (self.target.dir() / "note").write_text(move := self.cluster.record()["move"]["id"])
            self.timers = self.target.json("timer", "add", HOST, "daily", "--every", "1d", "--post", "/t")
        # The points of the way there are the live move's, and a source that is away passes none of them late.
        self.source.kill()
        self.arm(faults)
        sick = self.cluster.witness / f"sick-{self.target.port}"
        sick.touch()
        until(lambda: self.cluster.state() != "probing" or self.target.agent.poll() is not None)
        # A target that restarts would give the app its whole `health.timeout` again.
        self.cluster.verb("abort")
        self.source.start()
        self.await_end("rolled_back")
        sick.unlink()
        assert not self.is_dirty or (self.source.dir() / "note").read_text() == move
        assert (self.source.dir() / "app.db").stat().st_ino == inode
        return self.source


class RefusedReturn(Live):
    """The target's app changes files and a database but never listens. The source's refuses the result."""
    def __init__(self, cluster):
        super().__init__(cluster)
        (self.source.dir() / "doomed").write_text("sealed")
        self.source.configure(app=self.running_first("test -e doomed || { echo no > refused; exit 1; }"))
        self.target.configure(
            app=self.running_first("rm doomed; mkdir new; sqlite3 app.db 'DELETE FROM ledger'; exit 1"))

    def running_first(self, script):
        command = self.source.config["apps"]["ledger"]["command"][-3:]
        return {"command": ["/bin/sh", "-c", f'{script}\nexec "$@"', "sh", *command]}

    def roll_back(self, faults):
        self.arm(faults)
        self.command("start", HOST, "--to", self.target.name)
        # After a crash in the app's trial, it is no longer certain that no client has reached it.
        until(lambda: self.revive() or self.cluster.state() == "none" or self.is_stuck())
        if self.cluster.state() != "none":
            self.command("resolve", HOST, "--serve-sealed", "--yes")
        self.await_end("rolled_back")
        assert (self.source.dir() / "doomed").read_text() == "sealed"
        assert not (self.source.dir() / "new").exists() and not (self.source.dir() / "refused").exists()
        return self.source

    def is_stuck(self):
        return (self.cluster.record()["move"] or {}).get("stuck")


@pytest.mark.long
def test_a_live_move_survives_a_crash_at_every_fault_point(cluster, record_property):
    swept = Live(cluster)
    sweep(swept, record_property, "live move", swept.move)


@pytest.fixture
def elsewhere():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.mark.long
@pytest.mark.thorough
def test_a_move_on_another_file_system_survives_a_crash_amid_its_files(elsewhere, cluster, record_property):
    assert elsewhere.stat().st_dev != cluster.root.stat().st_dev
    swept = Live(cluster, elsewhere)
    sweep(swept, record_property, "live move on another file system", swept.move,
          only="apply|assembl|archive|plac|park|reset")


@pytest.mark.thorough
def test_a_move_between_mount_points_survives_a_crash_amid_its_entries(cluster, record_property):
    swept = Live(cluster, mounted=True)
    sweep(swept, record_property, "live move between mount points", swept.move, only="plac|park")


@pytest.mark.parametrize("kind", ["dirty", "clean"])
@pytest.mark.long
def test_a_rollback_survives_a_crash_at_every_fault_point(cluster, record_property, kind):
    swept = Rollback(cluster, kind == "dirty")
    sweep(swept, record_property, f"{kind} rollback", swept.roll_back)


@pytest.mark.long
@pytest.mark.thorough
def test_going_back_to_the_sealed_copy_survives_a_crash_amid_its_files(cluster, record_property):
    swept = RefusedReturn(cluster)
    sweep(swept, record_property, "refused return", swept.roll_back,
          only=r"edit\.|\.patch|journal\.(patching|returned|trying|given-up|undone|restored)")
