"""Boxes around a control bucket and a data bucket for each region."""
import json

from harness import HOST, Cluster, merged
from live import Live
from s3_proxy import Proxy
from s3_servers import KEYS


def wired_with(**settings):
    return {"store-s3": {"library": "store-s3", "config": settings}}


class S3Cluster(Cluster):
    """With `proxy`, which has the arguments of a Proxy, every box goes through one."""
    def __init__(self, server, proxy=None, **settings):
        self.server, self.proxy = server, None if proxy is None else Proxy(server, **proxy)
        self.buckets = {name: server.new_bucket(name) for name in ("control", "ie", "uk")}
        self.settings = {**KEYS, **({"ca_file": str(server.ca_file)} if server.ca_file else {}), **settings}
        super().__init__()

    def url(self, name):
        return self.server.url(self.buckets[name], port=self.proxy and self.proxy.server_port)

    def box(self, name, **config):
        own = {"store": self.url("control"), "plugins": wired_with(**self.settings),
               "moves": {"heartbeat": "1s"}}
        if "region" in config:
            own["data_store"] = self.url(config["region"])
        return super().box(name, **merged(own, config))

    def keys(self, name, prefix=""):
        return self.server.keys(self.buckets[name], prefix)

    def document(self, key):
        return json.loads(self.server.must("GET", f"/{self.buckets['control']}/rehome/{key}"))

    def record(self, host=HOST):
        return self.document(f"records/{host}.json")

    def close(self):
        try:
            super().close()
        finally:
            if self.proxy:
                self.proxy.close()


class S3Live(Live):
    def leftovers(self):
        """A write that lands after its object's removal leaves that behind, so the buckets count only if
        none was late."""
        cluster = self.cluster
        found = self.left_on_boxes() + cluster.document("lock.json")["slots"]
        if cluster.proxy and cluster.proxy.injected["late"]:
            return found
        return found + cluster.keys("control", "moves/") + cluster.keys("ie") + cluster.keys("uk")
