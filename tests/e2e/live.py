"""Takes a live move to a state, and holds it there."""
import json

import ledger
from harness import HOST, matching, replace, until

FOREVER = "1h"


class Live:
    """`a` is the source and `b` the target. Both have the fault plugin, and note their pages."""
    def __init__(self, cluster, before_start=lambda box: None, **config):
        self.cluster, self.gate = cluster, cluster.root / "no-cut"
        before_cut = {"exec": ["/bin/sh", "-c", f"! test -e {self.gate} || exit 75"]}
        self.a, self.b = (
            cluster.box(name, region=name[:2], hooks={"before_cut": before_cut}, **config).with_faults()
            .recording("page", "after_open", "after_rollback") for name in ("ie-1", "uk-1"))
        for box in (self.a, self.b):
            (box.root / "heard").touch()
            before_start(box)
            box.start()
        (cluster.root / "env").write_text("GREETING=hello\n")
        self.a.create("--env-file", cluster.root / "env")
        self.a.write(1)

    def start(self):
        self.id = self.cluster.verb("start", "--to", self.b.name)["id"]

    def run(self, status=0):
        return self.cluster.verb("run", "--to", self.b.name, status=status)

    def phase(self, role):
        return next((each["phase"] for each in self.cluster.view()["reports"] if each["role"] == role), None)

    def await_state(self, state):
        until(lambda: self.cluster.state() == state, state)

    def await_phase(self, role, phase):
        until(lambda: self.phase(role) == phase, f"{role} {phase}")

    def await_stuck(self):
        return until(lambda: self.cluster.view()["stuck"], "stuck")

    def end(self):
        """The last move, once its agents have closed it."""
        self.await_state("none")
        return self.cluster.view()["last"]

    def block(self, box, point):
        replace(box.faults / "block", point)

    def unblock(self):
        self.gate.unlink(missing_ok=True)
        for box in (self.a, self.b):
            (box.faults / "block").unlink(missing_ok=True)

    def to_preparing(self):
        """Until the cut waits for nothing but `self.gate`."""
        self.gate.touch()
        self.start()
        until(lambda: "the script of before_cut" in self.cluster.view()["waiting"], "before_cut")

    def to_stopping(self):
        self.block(self.a, "source/runtime.stop")
        self.start()
        until(lambda: self.cluster.state() == "stopping" and not self.a.serves())

    def to_sealing(self):
        self.block(self.a, "sealer/replica.checkpoint")
        self.start()
        self.await_state("sealing")

    def to_landing(self):
        """With the target's agent ended."""
        self.to_stopping()
        self.b.stop()
        self.unblock()
        self.await_state("landing")

    def to_probing(self):
        """With the app serving on the target, and soaking for ever."""
        self.b.configure(app={"health": {"soak": FOREVER}})
        self.start()
        self.await_phase("target", "probing")
        until(self.b.serves)

    def to_open(self):
        """With the source's agent ended, before its audit."""
        self.to_landing()
        self.a.stop()
        self.b.start()
        self.await_phase("target", "opened")

    def to_finishing(self):
        self.block(self.a, "source/registry.delete_if_held")
        self.start()
        self.await_state("finishing")

    def sicken(self, box):
        (self.cluster.witness / f"sick-{box.port}").touch()

    def resolve(self, how, **options):
        return self.cluster.verb("resolve", f"--{how}", "--yes", **options)

    def pages(self, rule, firing=True):
        return [page for box in (self.a, self.b) for page in box.heard("page")
                if (page["rule"], page["firing"]) == (rule, firing)]

    def sql(self, box, statement):
        assert ledger.ask(box.port, "POST", "/sql", Sql=statement) is not None

    def left_on_boxes(self):
        folders = ["journals/*/*", "lanes/*", "staging/*", "cache/*"]
        return [path for box in (self.a, self.b) for each in folders for path in matching(box.data, each)]

    def leftovers(self):
        """Whatever a move should have cleared away, on both boxes and in the store."""
        found = self.left_on_boxes()
        found += matching(self.cluster.store, f"moves/{HOST}/*/*") + self.cluster.staged()
        return found + json.loads((self.cluster.store / "lock.json").read_text())["slots"]

    def assert_only(self, holder, entries):
        """`holder` serves those entries, and the move has left nothing else but parked data."""
        other = self.b if holder is self.a else self.a
        until(lambda: self.cluster.state() == "none" and not self.leftovers(), "a cleared move")
        until(holder.serves)
        assert (self.cluster.record()["holder"], holder.entries()) == (holder.name, entries)
        assert holder.environment()["GREETING"] == "hello"
        assert holder.registry("SELECT hold FROM instances") == [("", )]
        until(lambda: other.registry("SELECT * FROM instances") == [])
        assert not other.serves() and not other.home().exists()
