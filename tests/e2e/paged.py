"""Pagers whose mood a test sets, a clock that it turns, and a way to make a box page."""
import json
from datetime import datetime, timedelta, timezone

from harness import HOST, fake, read_json, replace, until


class Pager:
    def __init__(self, cluster, name):
        self.name, self.dir = name, cluster.root / f"pager-{name}"
        replace(self.dir / "heard", "")
        self.entry = {"library": fake("moody-pager"), "config": {"dir": str(self.dir)}}

    def be(self, **mood):
        replace(self.dir / "mood", json.dumps(mood))
        return self

    def calls(self):
        return [json.loads(line) for line in (self.dir / "heard").read_text().split("\n")[:-1]]

    def taken(self, rule=None):
        return [page for outcome, page in self.calls() if outcome == 0 and rule in (None, page["rule"])]

    def story(self):
        return [(page["rule"], page["firing"]) for page in self.taken()]


def wired(*pagers):
    return {"plugins": {pager.name: pager.entry for pager in pagers},
            "hooks": {"page": [pager.name for pager in pagers]}}


class Clock:
    """It stands still, or else runs with the system's."""
    def __init__(self, cluster, runs=False):
        self.file, self.offset = cluster.root / "clock", timedelta()
        self.start = None if runs else datetime.now(timezone.utc).replace(microsecond=0)
        self.hook = {"clock": {"exec": ["/bin/cat", str(self.file)]}}
        self.turn()

    def now(self):
        return self.start + self.offset

    def turn(self, **by):
        self.offset += timedelta(**by)
        now = self.start and self.start.strftime("%Y-%m-%dT%H:%M:%SZ")
        replace(self.file, json.dumps({"now": now, "offset": self.offset // timedelta(milliseconds=1)}))


def refuse_start(box):
    """Has the start check refuse the instance until the function that it gives is called."""
    marker = box.home() / "marker.json"
    box.run("instance", "stop", HOST)
    content = marker.read_text()
    marker.unlink()
    box.run("instance", "start", HOST, "--no-wait")
    return lambda: replace(marker, content)


def deliveries(box):
    return {each["pager"]: each for page in box.json("page", "list") for each in page["pagers"]}


def await_beats(box, count=3):
    """Returns once the box's dispatcher and watcher, which keep its heartbeat's pace, have had a turn."""
    entry = box.cluster.store / "fleet" / f"{box.name}.json"
    for _ in range(count):
        last = read_json(entry)["nonce"]
        until(lambda: read_json(entry)["nonce"] != last)
