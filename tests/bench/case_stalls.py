"""How long the app is down when something holds a live cut up, with the default deadlines."""
import sqlite3
import threading

from harness import matching, until
from pair import through_directory, through_minio
from rows import Row
from s3_cluster import S3Cluster

LIMIT_SECONDS = 15


def in_cut(pair, trouble):
    """The longest gap between two writes, in seconds. `trouble` begins once the source has its fence up,
    and gives what ends it. The route's hook holds the cut until then."""
    source, root = pair.source, pair.cluster.root
    reached, go_on = root / "reached", root / "go-on"
    for path in (reached, go_on):
        path.unlink(missing_ok=True)
    hold = f"touch {reached}; until test -e {go_on}; do sleep 0.01; done"
    source.rewire(hooks={"route.pause": {"exec": ["sh", "-c", hold]}})
    with pair.under_load() as client:
        client.await_writes(source.port, 10)
        starts = source.log().count("started as process")
        pair.cluster.verb("start", "--to", pair.target.name)
        until(reached.exists)
        end = trouble(pair)
        go_on.touch()
        until(lambda: source.log().count("started as process") > starts)
        client.await_writes(source.port, 10)
        end()
        until(lambda: pair.cluster.state() == "none")
        if pair.cluster.record()["holder"] != source.name:
            pair.source, pair.target = pair.target, pair.source
    until(lambda: not matching(pair.target.data, "journals/*/*"))
    return client.pause()


def silent_store(pair):
    answers = threading.Event()
    pair.cluster.proxy.gate = lambda *_: answers.wait()
    return answers.set


def dead_target(pair):
    pair.target.kill()
    return pair.target.start


def backup(pair):
    db = sqlite3.connect(f"file:{pair.source.dir()}/app.db?mode=ro", uri=True)
    db.execute("SELECT count(*) FROM ledger").fetchall()
    return db.close


def measure(suite):
    workload = suite.workloads.get("small")
    for label, trouble, boxes in [
        ("The target's agent dies", dead_target, through_directory),
        ("A backup opens the database", backup, through_directory),
        ("The store stops answering", silent_store,
         lambda data: through_minio(data, kind=lambda server: S3Cluster(server, proxy={}))),
    ]:
        with boxes(workload) as pair:
            pauses = [in_cut(pair, trouble) for _ in range(suite.runs)]
            yield Row(label, pauses, "s").at_most(LIMIT_SECONDS, of=max)
