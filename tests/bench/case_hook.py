"""Each benchmark of the program hook_bench."""
import json
import subprocess

from harness import BUILD
from rows import Row, Skipped

PROGRAM = BUILD / "tests" / "bench" / "hook_bench"
MICROSECONDS = {"ns": 1e-3, "us": 1, "ms": 1e3, "s": 1e6}


def measure(suite):
    if not PROGRAM.exists():
        raise Skipped(f"{PROGRAM} is not built")
    command = [PROGRAM, "--benchmark_format=json", f"--benchmark_repetitions={suite.runs}"]
    samples = {}
    for run in json.loads(subprocess.check_output(command))["benchmarks"]:
        assert not run.get("error_occurred"), f"{run['name']}: {run['error_message']}"
        if run["run_type"] == "iteration":
            samples.setdefault(run["run_name"], []).append(run["real_time"] * MICROSECONDS[run["time_unit"]])
    assert samples, f"{PROGRAM} reported no single runs"
    for name, microseconds in samples.items():
        yield Row(name, microseconds, "us").at_most(5)
