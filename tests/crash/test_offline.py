"""The crash sweep of offline moves and their aborts."""
import contextlib

import pytest

from harness import HOST, PATIENCE, read_json, until
from sweep import Sweep, sweep


class Offline(Sweep):
    def move(self, faults):
        self.arm(faults)
        self.command("stage", HOST, "--to", self.target.name)
        self.command("start", HOST, "--to", self.target.name, "--offline")
        for verb in ("seal", "flip", "open"):
            self.command(verb, HOST, "--wait")
        # A quick finish would leave the staged archive to the sealer, and the target's points untried.
        journal = self.target.data / "journals" / HOST / f"{self.cluster.record()['move']['id']}.landing.json"
        until(lambda: self.revive() or
              (noted := read_json(journal))["released"] and not noted["staged_archive"])
        assert self.command("follow", HOST)["last"]["outcome"] == "done"
        return self.target

    def abort_from(self, state, faults):
        with contextlib.ExitStack() as blocked:
            if state == "sealing":
                self.cluster.advance(self.target, "stopping")
                self.cluster.await_item("row", "ok")
                self.arm([("source", "sealer/archive.send", 1)])
                self.cluster.verb("seal")
                self.source.agent.wait(PATIENCE)
            elif state == "landing":
                blocked.enter_context(self.target.blocked_at("landing.config/settings.render"))
                self.cluster.advance(self.target, "sealed")
                self.cluster.verb("flip")
                self.cluster.await_item("files", "ok")
            else:
                self.cluster.advance(self.target, state)
                self.cluster.await_item("row", "ok")
            # With the agents away, the points are those of the abort alone.
            for box in (self.source, self.target):
                box.kill()
        assert self.cluster.verb("abort")["state"] == "reverting"
        self.arm(faults)
        self.source.start()
        self.target.start()
        until(lambda: self.revive() or self.phases() == {"reverted"})
        assert self.command("follow", HOST, status=4)["last"]["outcome"] == "aborted"
        return self.source


@pytest.mark.long
def test_a_staged_move_survives_a_crash_at_every_fault_point(cluster, record_property):
    swept = Offline(cluster)
    sweep(swept, record_property, "offline move", swept.move)


@pytest.mark.parametrize("state", ["stopping", "sealing", "sealed", "landing", "landed"])
def test_an_abort_survives_a_crash_at_every_fault_point(cluster, record_property, state):
    swept = Offline(cluster)
    sweep(swept, record_property, f"abort from {state}", lambda faults: swept.abort_from(state, faults))
