"""Boxes whose instances sleep behind an edge."""
from edges import Edge
from harness import HOST, matching, read_json, until


def note_of(box, host=HOST):
    """None unless the instance sleeps."""
    try:
        return read_json(box.data / "asleep" / host)
    except FileNotFoundError:
        return None


def await_asleep(box, host=HOST):
    """Returns the note, once the app has stopped and its standby copy is made."""
    def settled():
        note = note_of(box, host)
        return note and note["phase"] in ("settled", "evicted") and note

    return until(settled, f"{host} asleep on {box.name}")


def starts(box, host=HOST):
    return box.log().count(f"{host}: started as process")


class SleepyEdge(Edge):
    """Its app has `sleep`, with `rules`. By default an instance sleeps only when it is told to."""
    def __init__(self, cluster, name, app=None, ports=4, rules=None, **config):
        first = cluster.ports.take_range(ports)
        super().__init__(cluster, name, app={
            "port": f"{first}-{first + ports - 1}", "sleep": {"after": "1h", **(rules or {})}, **(app or {})
        }, **config)

    def create(self, host=HOST, *options):
        """It may be asleep again when this returns."""
        self.box.run("instance", "create", host, "--app", "ledger", *options)
        until(lambda: starts(self.box, host) and self.ask("/healthz", host=host) == 200)
        return self

    def set_after(self, after):
        self.box.rewire(app={"sleep": {"after": after}})

    def put_to_sleep(self):
        """Has every instance fall asleep, and leaves the config as it was."""
        after = self.box.config["apps"]["ledger"]["sleep"]["after"]
        self.set_after("50ms")
        for home in matching(self.box.data, "instances/*"):
            await_asleep(self.box, home.name)
        self.set_after(after)
        return self

    def served(self, host=HOST):
        """What the fleet entry says about it."""
        entry = read_json(self.cluster.store / "fleet" / f"{self.box.name}.json")
        return next((each for each in entry["hosts"] if each["host"] == host), {})
