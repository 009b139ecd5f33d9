"""What the benchmarks run on, and what it must have."""
import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from rows import Skipped

MIB = 1 << 20
CORES = len(os.sched_getaffinity(0))


def file_system():
    command = ["findmnt", "--noheadings", "--output", "FSTYPE", "--target", tempfile.gettempdir()]
    return subprocess.check_output(command, text=True).split()[-1]


def describe():
    cpu = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpu)
    sha = "with" if re.search(r"\b(sha_ni|sha2)\b", cpu) else "without"
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    return (f"{CORES} cores of {model[1] if model else platform.machine()}, {sha} SHA instructions; "
            f"{memory:.0f} GiB of memory; {file_system()}; Linux {platform.release()}")


def lacks(*programs):
    """Why these cannot be run, or nothing when they can."""
    missing = [name for name in programs if not shutil.which(name)]
    return f"no {' or '.join(missing)} in PATH" if missing else ""


def need(*programs):
    if why := lacks(*programs):
        raise Skipped(why)


def need_room(folder, size):
    free = shutil.disk_usage(folder).free
    if free < size:
        raise Skipped(f"it needs {size / (1 << 30):.1f} GiB in {folder}, which has {free / (1 << 30):.1f}")


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
