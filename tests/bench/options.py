"""The command line of `./dev bench`. Run as a program, this only checks it, and so needs no build."""
import argparse
from pathlib import Path

# In the order in which they run. Each is the function `measure` of case_NAME.py.
CASES = {
    "pause": "a live move through a directory and MinIO, against a restart, Litestream and rsync",
    "write-rate": "the app's write rate while a move prepares",
    "breakdown": "the parts of the pause",
    "round-trips": "sequential store requests in the pause",
    "journal": "the pause with a rollback journal",
    "files": "the pause with ten times the files, nested and in one directory",
    "size": "the pause and memory with ten times the database",
    "memory": "each agent with its helpers, also in the live moves of the cases above",
    "whole": "a whole move through MinIO, against tar, zstd, age and rclone",
    "ssh": "a move over SSH with 30 ms of delay and 100 Mbit/s, against rsync with compression",
    "incremental": "the bytes of a round after a small change",
    "bandwidth": "the rate of a round under a limit",
    "offline": "offline moves, staged and not, and a dirty rollback",
    "stalls": "how long the app is down when the store, the target or a backup holds a cut up",
    "restart": "an app's restart beside unhealthy ones, with no store, and with a full disk",
    "recover": "`box recover` of 30 tenants, under load through the edge",
    "drain": "`box drain` of 1,000 small sleeping instances",
    "idle": "an agent with 10,000 stopped instances",
    "wake": "a request to a sleeping instance, against a direct start and socket activation",
    "density": "a box with 50,000 sleeping instances: memory, processor, a restart and wakes",
    "edge": "the edge as a proxy on one core, against nginx and Caddy, and its memory",
    "hook": "an in-process hook call",
}


def parse():
    parser = argparse.ArgumentParser(
        prog="./dev bench", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Measures rehome and its peers side by side, in TMPDIR. A missed target is no error.",
        epilog="cases:\n" + "\n".join(f"  {name:13}{what}" for name, what in CASES.items()))
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="of each measurement (default: 3)")
    parser.add_argument("--quick", action="store_true", help="use small workloads, only to try the suite")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every sample there")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"no case is named {unknown[0]}; choose from {', '.join(CASES)}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    options.cases = [name for name in CASES if name in (options.cases or CASES)]
    return options


if __name__ == "__main__":
    parse()
