"""The crash sweep.

A scenario first runs undisturbed, which lists the fault points that each agent passes. It then runs once for
each of those, with that agent killed there and started again at once, while a client keeps writing.
"""
import collections
import json

from harness import HOST, PATIENCE, matching, read_json, replace, until

# Threads of their own pass these, so each is tried once, and need not come in time.
BACKGROUND = {"core/store.put/fleet", "core/store.put/progress", "log_event/store.put/events"}
# Some points come once in each pass, and the number of passes depends on timing. So a point must be reached
# for its first time, and is tried for each later one, up to this many.
MOST_TIMES = 10


class Sweep:
    """A scenario is a method that takes the fault to arm, and gives the box that should hold the instance."""
    parks_a_copy = False  # On a source that stays the holder.

    def __init__(self, cluster, **config):
        self.cluster = cluster
        config["moves"] = {"heartbeat": "20s"}
        self.source, self.target = (cluster.box(name, **config).with_faults().start() for name in "ab")
        (cluster.root / "env").write_text("GREETING=hello\n")
        self.source.create("--env-file", cluster.root / "env")
        self.source.run("setting", "set", HOST, "COLOUR=green")
        self.timers = self.source.json("timer", "add", HOST, "daily", "--every", "1d", "--post",
                                       "/timer/daily")
        self.source.registry("UPDATE instances SET replication = 60000")
        self.source.write(50)
        self.key = self.source.environment()["REHOME_INSTANCE_KEY"]
        self.load = cluster.load(self.source, self.target, rate=30)
        self.kills = 0

    def revive(self):
        for box in (self.source, self.target):
            if box.agent.poll() is not None:
                assert box.agent.returncode == -9, box.log()
                self.kills += 1
                box.start()

    def command(self, *arguments, status=0):
        process = self.cluster.ops.spawn("--json", "move", *arguments)
        until(lambda: self.revive() or process.poll() is not None, arguments)
        output, errors = process.communicate(timeout=PATIENCE)
        self.cluster.children.remove(process)
        assert process.returncode == status, output + errors
        return json.loads(output)

    def arm(self, side=None, point=None, time=None):
        for box in (self.source, self.target):
            (box.faults / "points").write_text("")
        if side:
            replace(getattr(self, side).faults / "kill", f"{point} {time}")

    def phases(self):
        return {report["phase"] for report in self.cluster.view()["reports"]}

    def is_settled(self):
        self.revive()
        folders = [
            box.data / name for box in (self.source, self.target)
            for name in ("journals", "lanes", "staging", "cache")
        ]
        return not any(matching(folder, "*/*" if folder.name == "journals" else "*") for folder in folders)

    def run(self, scenario, fault=()):
        """Gives the points that were passed, once the promises have been checked."""
        parked, kills = self.source.parked("data/app.db"), self.kills
        holder = scenario(fault)
        other = self.source if holder is self.target else self.target
        until(self.is_settled)
        points = {
            side: collections.Counter((getattr(self, side).faults / "points").read_text().split())
            for side in ("source", "target")
        }
        if fault:
            trigger = getattr(self, fault[0]).faults / "kill"
            if fault[1] not in BACKGROUND and fault[2] == 1:
                # A point comes after its side effect, so the last one may come after all looks settled.
                until(lambda: not trigger.exists(), f"the point {fault}")
            try:
                trigger.unlink()
            except FileNotFoundError:
                until(lambda: self.revive() or self.kills > kills)

        acked = len(self.load.acked)
        until(lambda: len(self.load.acked) > acked + 1)
        assert self.load.acked[-1][2] == holder.port and not other.serves()
        assert not (self.cluster.witness / "two-writers").exists()
        assert self.load.lost(holder.dir()) == []
        found = holder.environment()
        assert (found["GREETING"], found["COLOUR"], found["REHOME_INSTANCE_KEY"]) == ("hello", "green",
                                                                                      self.key)
        assert holder.json("timer", "list", HOST) == self.timers
        assert holder.registry("SELECT hold, replication FROM instances") == [("", 60000)]
        assert other.registry("SELECT * FROM instances") == [] and not other.dir().exists()
        assert len(self.source.parked("data/app.db")) == len(parked) + (holder is self.target or self.parks_a_copy)
        assert self.cluster.staged() == [] and read_json(self.cluster.store / "lock.json")["slots"] == []
        until(lambda: self.cluster.view()["serving"] == "running")
        self.source, self.target = holder, other
        return points


def faults_in(points, sides):
    for side in sides:
        for point, count in sorted(points[side].items()):
            times = 1 if point in BACKGROUND else min(count, MOST_TIMES)
            yield from ((side, point, time) for time in range(1, times + 1))


def sweep(swept, record_property, name, scenario, sides, share=(0, 1)):
    # Later runs find what an earlier one left, such as a fence, so the points are taken from the third.
    for _ in range(3):
        points = swept.run(scenario)
    faults = list(faults_in(points, sides))[share[0]::share[1]]
    for fault in faults:
        print("killing at", fault)
        swept.run(scenario, fault)
    assert swept.kills >= sum(point not in BACKGROUND and time == 1 for _, point, time in faults) > 0
    record_property("figure", f"crash sweep, {name}: killed at {swept.kills} of {len(faults)} fault points")
