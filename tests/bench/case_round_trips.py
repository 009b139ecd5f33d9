"""Sequential requests in the pause, counted and then confirmed by delaying each.

The workload is the small one, as the proxies would take long over the other's first round.
"""
import statistics

from pair import through_minio
from round_trips import CountingCluster
from rows import Row

DELAY_MS = 30
MOST = 8


def one_move(pair, delay_ms):
    source, target = pair.source, pair.target
    pair.cluster.set_delay(delay_ms / 1000)
    return pair.measure().handover_ms, pair.cluster.round_trips(source, target)


def measure(suite):
    with through_minio(suite.workloads.get("small"), CountingCluster) as pair:
        runs = [(*one_move(pair, 0), *one_move(pair, DELAY_MS)) for _ in range(suite.runs)]
    pauses, chains, delayed_pauses, delayed_chains = map(list, zip(*runs))
    yield Row("Pause through the proxies, small workload", pauses, "ms")
    yield Row(f"  with {DELAY_MS} ms of delay", delayed_pauses, "ms")
    added = [(pause - statistics.median(pauses)) / DELAY_MS for pause in delayed_pauses]
    yield Row(f"  the difference, divided by {DELAY_MS} ms", added).at_most(MOST)
    # With no delay, requests that are sent side by side may happen not to overlap.
    yield Row("Longest chain of requests, with no delay", list(map(len, chains)))
    yield Row("Sequential round trips in the pause", list(map(len, delayed_chains))).at_most(MOST, max)
    for method, key in sorted(delayed_chains, key=len)[suite.runs // 2]:
        yield Row(f"    {method} {key}")
