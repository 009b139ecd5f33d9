import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent / "e2e"))
pytest.register_assert_rewrite("harness", "live", "sweep")

from harness import Cluster  # noqa: E402
from live import Live  # noqa: E402


@pytest.fixture
def cluster():
    made = Cluster()
    yield made
    for box in made.boxes:
        print(f"--- the log of {box.name}\n{box.log()[-6000:]}")
    made.close()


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


def pytest_terminal_summary(terminalreporter):
    """Shows what tests have recorded with `record_property("figure", ...)`."""
    for report in terminalreporter.getreports("passed"):
        for name, value in report.user_properties:
            if name == "figure":
                terminalreporter.write_line(value)
