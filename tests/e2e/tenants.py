"""Many small instances on one box, and a drain of them with agents killed on the way."""
import json
import random
import threading
import time

import ledger
from harness import PATIENCE, until


class Tenants:
    """`source` serves `count` ledgers, each with its own number as an entry."""
    def __init__(self, cluster, count, parallel=4):
        self.cluster, self.hosts = cluster, [f"t{n}.example.com" for n in range(count)]
        cluster.ops.configure(moves={"max_moves": parallel})
        self.boxes = {}
        for name in ("ie-1", "uk-1", "uk-2"):
            first = cluster.ports.take_range(count)
            self.boxes[name] = cluster.box(name, region=name[:2], moves={"heartbeat": "2s"},
                                           app={"port": f"{first}-{first + count - 1}"}).start()
        self.source = self.boxes["ie-1"]
        self.ports = {host: self.source.json("instance", "create", host, "--app", "ledger")["port"]
                      for host in self.hosts}
        self.acked = {host: [] for host in self.hosts}
        for number, host in enumerate(self.hosts):
            until(lambda: self.write(host, number + 1), host)

    def write(self, host, number):
        """A port of the source's is never given to another instance, as none comes there."""
        is_acked = ledger.ask(self.ports[host], "POST", f"/write/{number}") is not None
        if is_acked:
            self.acked[host].append(number)
        return is_acked

    def sicken(self, host):
        """It fails its probe on any box but the source."""
        (self.cluster.witness / f"only-{host}").write_text(str(self.ports[host]))

    def drain(self, *options, **keywords):
        return self.cluster.ops.json("box", "drain", "ie-1", "--to", "uk", *options, **keywords)

    def holders(self):
        return {each["host"]: each["box"] for each in self.cluster.ops.json("instance", "list")}

    def lost(self):
        holders = self.holders()
        return {host: missing for host, acked in self.acked.items() if (missing := set(acked) - {
            n for (n, ) in ledger.query(self.boxes[holders[host]].dir(host), "SELECT n FROM ledger")})}

    def drain_roughly(self, kill_every):
        """Under writes, and with an agent killed whenever `kill_every` more instances have ended."""
        done, dice, kills = threading.Event(), random.Random(1), 0

        def write_on():
            for number in range(10_000, 10_000 + 50 * 3600):
                if done.wait(0.02):
                    return
                self.write(dice.choice(self.hosts), number)

        writer = threading.Thread(target=write_on)
        writer.start()
        try:
            began = time.monotonic()
            with open(self.cluster.root / "report", "w") as report:
                drain = self.cluster.ops.spawn("--json", "box", "drain", "ie-1", "--to", "uk-1", "uk-2",
                                               "--keep-going", stdout=report)
            for ended, _ in enumerate((line for line in drain.stderr if line.startswith("[")), 1):
                if ended % kill_every == 0:
                    box = list(self.boxes.values())[kills % 3]
                    box.kill()
                    box.start()
                    kills += 1
            status = drain.wait(PATIENCE)
        finally:
            done.set()
            writer.join()
        return status, json.loads((self.cluster.root / "report").read_text()), kills, time.monotonic() - began
