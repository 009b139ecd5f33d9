"""The crash sweep.

A scenario first runs undisturbed, which lists the fault points that each agent passes. It then runs again
and again while a client keeps writing, until each agent has been killed at each of those and started anew.
One run has several kills, far apart; $REHOME_KILLS_PER_RUN=1 gives each its own. Only a thorough test
run tries every point; any other tries a sample.
"""
import collections
import contextlib
import json
import os
import re

from harness import HOST, PATIENCE, THOROUGH, matching, read_json, replace, sample, until

# Threads of their own pass these, or whichever box is first. So each is tried once, and need not come.
BACKGROUND = {
    "core/store.put/fleet", "core/store.put/progress", "log_event/store.put/events", "core/store.put/lock"
}
# Some points come once in each pass, and the number of passes depends on timing. So a point must be reached
# for its first time, and is tried for each later one, up to this many.
MOST_TIMES = 10
KILLS_PER_RUN = int(os.environ.get("REHOME_KILLS_PER_RUN", 8))
SAMPLED_RUNS = 1


class Sweep:
    """A scenario is a method that takes the faults to arm, and gives the box that should be the holder."""
    def __init__(self, cluster, elsewhere=None, mounted=False, **config):
        """`elsewhere` is a folder on another file system, for the instance's directories."""
        self.cluster = cluster
        config["moves"] = {"heartbeat": "20s"}
        # The replication setting must arrive. The copies that it asks for have crash tests of their own.
        config["hooks"] = {**config.get("hooks", {}), "standby": "off"}
        self.source, self.target = (cluster.box(name, **config).with_faults().start() for name in "ab")
        for box in (self.source, self.target) if elsewhere else ():
            (elsewhere / box.name).mkdir()
            (box.data / "instances").symlink_to(elsewhere / box.name)
        for box in (self.source, self.target) if mounted else ():
            cluster.mount(box.dir())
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

    def arm(self, faults):
        for box in (self.source, self.target):
            (box.faults / "points").write_text("")
        self.triggers = {}
        for number, (side, point, time) in enumerate(faults):
            self.triggers[side, point, time] = getattr(self, side).faults / f"kill{number}"
            replace(self.triggers[side, point, time], f"{point} {time}")
        self.kills = 0

    def disarm(self):
        """Gives the faults that were not reached."""
        missed = []
        for fault, trigger in self.triggers.items():
            # A point comes after its side effect, so the last one may come after all looks settled.
            if len(self.triggers) == 1 and must_be_reached(fault):
                until(lambda: not trigger.exists(), f"the point {fault}")
            with contextlib.suppress(FileNotFoundError):
                trigger.unlink()
                missed.append(fault)
        until(lambda: self.revive() or self.kills >= len(self.triggers) - len(missed))
        return missed

    def phases(self):
        return {report["phase"] for report in self.cluster.view()["reports"]}

    def is_settled(self):
        self.revive()
        folders = [
            shop / name for box in (self.source, self.target) for shop in box.workshops()
            for name in ("journals", "lanes", "staging", "cache")
        ]
        return not any(matching(folder, "*/*" if folder.name == "journals" else "*") for folder in folders)

    def run(self, scenario, faults=()):
        """Checks the promises, and gives the points that were passed and the faults that were not."""
        parked = self.source.parked("data/app.db")
        holder = scenario(faults)
        other = self.source if holder is self.target else self.target
        until(self.is_settled)
        points = {
            side: (getattr(self, side).faults / "points").read_text().split()
            for side in ("source", "target")
        }
        missed = self.disarm()
        until(self.is_settled)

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
        assert other.registry("SELECT * FROM instances") == []
        if self.cluster.mounts:
            # A database leaves a symlink that leads nowhere.
            assert [path.name for path in other.dir().iterdir() if path.exists()] == [".rehome"]
        else:
            assert not other.dir().exists()
        has_parked = holder is self.target
        assert len(self.source.parked("data/app.db")) == len(parked) + has_parked
        assert self.cluster.staged() == [] and read_json(self.cluster.store / "lock.json")["slots"] == []
        until(lambda: self.cluster.view()["serving"] == "running")
        self.source, self.target = holder, other
        return points, missed


def must_be_reached(fault):
    _, point, time = fault
    return point not in BACKGROUND and time == 1


def faults_in(points):
    """Each side's in the order in which they were passed."""
    for side, passed in points.items():
        times = collections.Counter()
        for point in passed:
            times[point] += 1
            if times[point] <= (1 if point in BACKGROUND else MOST_TIMES):
                yield side, point, times[point]


def sweep(swept, record_property, name, scenario, only=""):
    """`only` is a pattern for the points to try."""
    # Later runs find what an earlier one left, such as a fence, so the points are taken from the third.
    for _ in range(3):
        points, _ = swept.run(scenario)
    known = [fault for fault in faults_in(points) if re.search(only, fault[1])]
    runs = -(-len(known) // KILLS_PER_RUN)
    batches = [known[first::runs] for first in range(runs)]
    # The points vary with timing, so a sample could be a batch in which no kill is certain.
    batches = sample((each for each in batches if THOROUGH or any(map(must_be_reached, each))), SAMPLED_RUNS)
    faults, killed = sum(batches, []), 0
    for batch in batches:
        print("killing at", batch)
        _, missed = swept.run(scenario, batch)
        killed += len(batch) - len(missed)
        # An earlier kill may have led round a point, which then gets a run of its own.
        batches += [[fault] for fault in missed if len(batch) > 1 and must_be_reached(fault)]
    assert killed >= sum(map(must_be_reached, faults)) > 0
    record_property("figure", f"crash sweep, {name}: killed at {killed} of {len(known)} fault points")
