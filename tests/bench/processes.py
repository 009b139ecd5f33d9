"""The memory and processor time of processes, from /proc."""
import contextlib
import os
import re
import threading
import time
from pathlib import Path

from harness import BUILD, is_alive, matching, read_json


def cpu_seconds(pid):
    """With those of the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def cpu_share(pids, seconds):
    """Of one core, over the next `seconds`."""
    before, began = sum(map(cpu_seconds, pids)), time.monotonic()
    time.sleep(seconds)
    return (sum(map(cpu_seconds, pids)) - before) / (time.monotonic() - began)


def read_proc(path):
    """Empty for a process or thread that has ended."""
    try:
        return Path(path).read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def family(pid, without):
    children = [int(child) for task in matching(Path(f"/proc/{pid}/task"), "*")
                for child in read_proc(task / "children").split()]
    return {pid}.union(*(family(child, without) for child in children if child not in without))


def agent_with_helpers(box):
    """All that the agent has started but the apps. A supervisor need not be its child."""
    runs = []
    for state in matching(box.data, "run/*/process.json"):
        with contextlib.suppress(FileNotFoundError):
            runs.append(read_json(state))
    supervisors = {run["supervisor"]["pid"] for run in runs if is_alive(run["supervisor"])}
    found = supervisors | family(box.agent.pid, without=supervisors)
    return {box.agent.pid} | set(filter(is_helper, found))


def is_helper(pid):
    """A child that has yet to exec is none: it shows the agent's memory as its own."""
    with contextlib.suppress(OSError):
        return Path(os.readlink(f"/proc/{pid}/exe")).is_relative_to(BUILD / "lib")
    return False


def resident_mib(box, field="VmHWM"):
    """By default the sum of each process's own peak, which is never less than the peak of the sum."""
    statuses = "".join(read_proc(f"/proc/{pid}/status") for pid in agent_with_helpers(box))
    return sum(map(int, re.findall(rf"{field}:\s*(\d+)", statuses))) / 1024


class PeakMemory(threading.Thread):
    """Within a `with`. It has to keep looking, as helpers end before a move does."""
    def __init__(self, *boxes):
        super().__init__(daemon=True)
        assert Path("/proc/thread-self/children").exists(), "this kernel does not list a process's children"
        self.mib, self.done = dict.fromkeys(boxes, 0), threading.Event()

    def __enter__(self):
        for box in self.mib:
            for pid in agent_with_helpers(box):
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    Path(f"/proc/{pid}/clear_refs").write_text("5")  # Forgets the peak so far.
        self.start()
        return self

    def __exit__(self, *_):
        self.done.set()
        self.join()
        self.look()

    def run(self):
        while not self.done.wait(0.25):
            self.look()

    def look(self):
        self.mib = {box: max(peak, resident_mib(box)) for box, peak in self.mib.items()}
