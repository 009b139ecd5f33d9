"""Counts the store requests that a live move's pause waits for one after another."""
import collections
import json
import re
from datetime import datetime
from urllib.parse import parse_qs, unquote, urlsplit

from harness import HOST
from s3_cluster import S3Cluster
from s3_proxy import Proxy

Call = collections.namedtuple("Call", "hook begin end")
TRACE_LINE = re.compile(r"^(\S+Z) trace: (\S+) by .* in ([\d.]+) ms", re.MULTILINE)


def seconds_of(stamp):
    return datetime.fromisoformat(stamp).timestamp()


def traced_calls(box, since):
    """Those that ended after `since`, in that order. The log's times are up to a millisecond early."""
    lines = ((hook, seconds_of(stamp), float(ms)) for stamp, hook, ms in TRACE_LINE.findall(box.log()))
    return [Call(hook, end - ms / 1000, end) for hook, end, ms in lines if end >= since]


def first_call(calls, *hooks):
    found = [call for call in calls if call.hook in hooks]
    assert found, f"no call of {' or '.join(hooks)} was traced"
    return found[0]


def name_of(exchange):
    """Its method and key; or LIST and the prefix."""
    url = urlsplit(exchange.path)
    if prefix := parse_qs(url.query).get("prefix"):
        return "LIST", prefix[0].removeprefix("rehome/")
    return exchange.method, unquote(url.path).partition("/rehome/")[2]


def is_background(exchange, box):
    """A poll of the serial; or the heartbeat, which reads and writes the box's own entry."""
    method, key = name_of(exchange)
    return (method, key) == ("GET", "serial") or key == f"fleet/{box.name}.json"


def first_with_landing(exchanges, method):
    """The first read or write of the record in that state."""
    def state(exchange):
        return (json.loads(exchange.document)["move"] or {}).get("state")

    found = [each for each in exchanges if name_of(each) == (method, f"records/{HOST}.json")
             and each.status == 200 and state(each) == "landing"]
    assert found, f"no {method} of the record in the state landing"
    return min(found, key=lambda each: each.end)


def longest_chain(exchanges, begin, end):
    """Between two times. Of equals it takes the last to end, the likeliest to have been waited for."""
    def best_before(time):
        return max((chain for chain in reversed(chains) if chain[-1].end <= time), key=len, default=[])

    chains = []
    for each in sorted(exchanges, key=lambda each: each.end):
        if begin <= each.begin and each.end <= end:
            chains.append(best_before(each.begin) + [each])
    return best_before(end)


class CountingCluster(S3Cluster):
    """Each box has a proxy of its own, and traces the calls that bound the pause.

    Give boxes no `region`: a data store's URL is shared, and would lead one box through another's proxy.
    """
    def __init__(self, server, delay=0):
        self.delay, self.proxies = delay, {}
        super().__init__(server)

    def box(self, name, **config):
        self.proxies[name] = proxy = Proxy(self.server, self.delay)
        store = self.server.url(self.buckets["control"], port=proxy.server_port)
        trace = ["route.pause", "runtime.stop", "runtime.start"]
        return super().box(name, **{"store": store, "trace": trace, **config})

    def set_delay(self, seconds):
        self.delay = seconds
        for proxy in self.proxies.values():
            proxy.delay = seconds

    def requests_of(self, box, since):
        exchanges = self.proxies[box.name].exchanges
        return [each for each in exchanges if each.begin >= since and not is_background(each, box)]

    def round_trips(self, source, target):
        """The method and key of each, in the newest move, which must have started the app on `target`.

        First the source's longest chain from when it begins to stop the app, which ends with its write of
        `landing`. Then the target's, from its first read of that until the app's process has started.
        """
        since = seconds_of(self.record()["history"][0]["at"])
        sent, received = self.requests_of(source, since), self.requests_of(target, since)
        write, read = first_with_landing(sent, "PUT"), first_with_landing(received, "GET")
        stop = first_call(traced_calls(source, since), "route.pause", "runtime.stop")
        start = first_call(traced_calls(target, read.end), "runtime.start")
        chain = [*longest_chain(sent, stop.begin, write.begin), write,
                 read, *longest_chain(received, read.end, start.end)]
        return [name_of(each) for each in chain]

    def close(self):
        try:
            super().close()
        finally:
            for proxy in self.proxies.values():
                proxy.close()
