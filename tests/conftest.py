import collections
import contextlib
import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent / "e2e"))
pytest.register_assert_rewrite("harness", "live", "sweep", "verifying")

from harness import BUILD, THOROUGH, Cluster, sample  # noqa: E402
from live import Live  # noqa: E402
from s3_cluster import S3Cluster  # noqa: E402
from s3_servers import MinIO  # noqa: E402
from verifying import clean_bench  # noqa: E402


def end(cluster):
    for box in cluster.boxes:
        print(f"--- the log of {box.name}\n{box.log()[-6000:]}")
    cluster.close()


@pytest.fixture
def cluster():
    made = Cluster()
    yield made
    end(made)


@pytest.fixture
def a(cluster):
    """The source, serving the ledger with entry 1."""
    box = cluster.box("ie-1", region="ie").start()
    box.create()
    box.write(1)
    return box


@pytest.fixture
def b(cluster):
    """The target."""
    return cluster.box("uk-1", region="uk").start()


@pytest.fixture
def live(cluster):
    """Two boxes for live moves, of which `live.a` serves the ledger with entry 1."""
    return Live(cluster)


@pytest.fixture
def bench(tmp_path):
    """For the commands that make scratch boxes. It checks that they leave no process and no file."""
    with clean_bench(tmp_path) as made:
        yield made


@pytest.fixture(scope="session")
def minio():
    with contextlib.closing(MinIO()) as server:
        yield server


@pytest.fixture(scope="session")
def minio_with_tls():
    with contextlib.closing(MinIO(tls=True)) as server:
        yield server


@pytest.fixture
def s3():
    """Makes clusters around buckets."""
    def make(*arguments, **options):
        made = S3Cluster(*arguments, **options)
        stack.callback(end, made)
        return made

    with contextlib.ExitStack() as stack:
        yield make


def pytest_configure(config):
    config.addinivalue_line("markers", "long: takes about a minute, so it must not be left to the end")
    config.addinivalue_line("markers", "thorough: slow, so `./dev test` runs it only with --all")
    config.addinivalue_line("markers", "every_case: `./dev test` runs this whole table, and not a sample")


def quick_selection(items):
    """Leaves out the thorough tests, and keeps one case of each table that starts agents for every case."""
    tables = collections.defaultdict(list)
    for item in items:
        if {"cluster", "s3"} & set(item.fixturenames) and not item.get_closest_marker("every_case"):
            tables[item.nodeid.split("[")[0]].append(item)
    left_out = {item for name, cases in tables.items() for item in set(cases) - set(sample(cases, 1, name))}
    return [item for item in items if item not in left_out and not item.get_closest_marker("thorough")]


def pytest_collection_modifyitems(config, items):
    # A file that is named runs whole.
    if not THOROUGH and all(os.path.isdir(argument) for argument in config.args):
        items[:] = quick_selection(items)
    # Workers take runs of neighbouring tests. So the long ones are set apart, within the first half.
    long = [item for item in items if item.get_closest_marker("long")]
    items[:] = [item for item in items if item not in long]
    step = len(items) // (2 * len(long) or 1) + 1
    for number, item in enumerate(long):
        items.insert(number * step, item)


def pytest_runtest_logreport(report):
    """A long run may never reach its summary, so each failure is also written down at once."""
    if report.failed and "PYTEST_XDIST_WORKER" not in os.environ:
        with open(BUILD / "failures.log", "a") as log:
            print(f"--- {report.nodeid}", report.longreprtext, report.capstdout, sep="\n", file=log)


def pytest_terminal_summary(terminalreporter):
    """Shows what tests have recorded with `record_property("figure", ...)`."""
    for report in terminalreporter.getreports("passed"):
        for name, value in report.user_properties:
            if name == "figure":
                terminalreporter.write_line(value)
