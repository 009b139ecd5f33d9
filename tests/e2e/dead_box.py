"""A box with many tenants that keep standby copies, and two other boxes to recover them to."""
import contextlib
import os
import signal

from edges import Edge
from harness import edge_pids, end_supervisor, matching, read_json, until
from writes import Writes


class DoomedBox:
    """`source` serves `count` ledgers. `ports` says how many instances each target has room for."""
    def __init__(self, cluster, count, ports=None, every="300ms", app=None, **config):
        self.cluster, self.hosts = cluster, [f"t{n}.example.com" for n in range(count)]
        self.boxes = {}
        for name, room in zip(("ie-1", "uk-1", "uk-2"), (count, *(ports or (count, count)))):
            first = cluster.ports.take_range(room)
            self.boxes[name] = box = cluster.box(name, region=name[:2])
            box.write_config(app={"port": f"{first}-{first + room - 1}", "replication": every, **(app or {})},
                             **config)
        self.source, self.edges = self.boxes["ie-1"], {}

    def with_edges(self):
        self.edges = {name: Edge(self.cluster, name, box=box) for name, box in self.boxes.items()}
        return self

    def start(self):
        for each in (self.edges or self.boxes).values():
            each.start()
        self.source.run("instance", "create", *self.hosts, "--app", "ledger")
        until(lambda: all(view["serving"] == "running" for view in self.each("move", "status")))
        until(lambda: all(shown["standby_at"] for shown in self.each("instance", "show")))
        return self

    def each(self, *command):
        return [entry["result"] for entry in self.cluster.ops.json(*command, "--all")["hosts"]]

    @contextlib.contextmanager
    def load(self, rate):
        """A client for each tenant, which writes through the edge of uk-1 and never retries."""
        with contextlib.ExitStack() as stack:
            loads = {host: stack.enter_context(Writes([self.edges["uk-1"]], host, clients=1, rate=rate))
                     for host in self.hosts}
            until(lambda: all(load.acked for load in loads.values()), "a write of each tenant")
            yield loads

    def power_off(self):
        edges = edge_pids(self.source.data)
        self.source.kill()
        for pid in edges:
            os.kill(pid, signal.SIGKILL)
        for state in matching(self.source.data, "run/*/process.json"):
            end_supervisor(read_json(state)["supervisor"])

    def recover(self, *options, **keywords):
        return self.cluster.ops.json("box", "recover", "ie-1", "--to", "uk", *options, **keywords)

    def holders(self):
        return {host: self.cluster.record(host)["holder"] for host in self.hosts}
