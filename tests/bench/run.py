#!/usr/bin/python3
"""Runs the benchmarks against the build in REHOME_BUILD. `./dev bench` builds first, and finds the peers."""
import dataclasses
import importlib
import json
import os
import signal
import sys
import time
import traceback
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1] / "e2e"))
os.environ.setdefault("REHOME_TEST_PATIENCE", "900")  # One command moves 10 GiB.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

import machine  # noqa: E402
import options  # noqa: E402
from rows import Row, Skipped  # noqa: E402
from suite import Suite  # noqa: E402


def run_case(name, suite):
    """Prints its rows as they come. An error ends only this case."""
    print(f"\n{name}: {options.CASES[name]}")
    rows, error, began = [], None, time.monotonic()
    try:
        for row in importlib.import_module(f"case_{name.replace('-', '_')}").measure(suite):
            rows.append(row)
            print(row)
    except Skipped as why:
        rows.append(Row(name, note=f"skipped: {why}"))
        print(rows[-1])
    except Exception as failure:
        traceback.print_exc()
        error = repr(failure)
    seconds = time.monotonic() - began
    print(f"  ({'FAILED after ' if error else ''}{seconds:.0f} s)")
    return {"rows": rows, "error": error, "seconds": seconds}


def print_summary(cases):
    rows = [row for case in cases.values() for row in case["rows"]]
    judged = [row for row in rows if row.met is not None]
    minutes = sum(case["seconds"] for case in cases.values()) / 60
    print(f"\n{sum(row.met for row in judged)} of {len(judged)} targets met, in {minutes:.1f} minutes")
    if len(cases) > 1:
        print(*(row for row in rows if row.target or row.note.startswith("skipped")), sep="\n")


def main():
    chosen = options.parse()
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if machine.file_system() in ("tmpfs", "ramfs"):
        return "the temporary folder is in memory, where a sync is free; set TMPDIR to a folder on a disk"
    suite, cases = Suite(chosen.runs, chosen.quick), {}
    results = {"hardware": machine.describe(), "runs": chosen.runs, "quick": chosen.quick, "cases": cases}
    print(f"{results['hardware']}\nEach figure is a median, with its range.")
    if chosen.quick:
        print("The workloads are small, so the figures say nothing about the targets.")
    for name in chosen.cases:
        cases[name] = run_case(name, suite)
        if chosen.json:
            chosen.json.write_text(json.dumps(results, indent=1, default=dataclasses.asdict) + "\n")
    print_summary(cases)
    failed = [name for name, case in cases.items() if case["error"]]
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
