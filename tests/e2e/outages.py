"""Ways to take an app down, and to make its restart hard. The tests and the benchmark share them."""
import contextlib
import errno
import getpass
import os
import signal

from harness import HOST, editing, is_alive, read_json, until
from standby import power_off


def main_process(box):
    return read_json(box.data / "run" / HOST / "process.json")["main"]


def crash(box):
    process = main_process(box)
    os.kill(process["pid"], signal.SIGKILL)
    until(lambda: not is_alive(process))


def reboot(box):
    """Leaves the box as it would be after a boot, with no agent yet."""
    power_off(box)
    with editing(box.home() / "marker.json") as marker:
        marker["checked_in_boot"] = "an-earlier-boot-of-the-very-same-box"


def launch_agent(box):
    """Unlike Box.start, it does not wait for an agent whose first request hangs."""
    with open(box.root / "agent.log", "a") as log:
        box.agent = box.spawn("agent", stdout=log, stderr=log)


def add_unhealthy_instances(box, count, **health):
    """They never listen, and their names come before HOST."""
    first = box.cluster.ports.take_range(count)
    box.rewire(apps={"deaf": {"command": ["/bin/sleep", "3600"], "port": f"{first}-{first + count - 1}",
                              "health": health, "user": getpass.getuser()}})
    for number in range(count):
        box.run("instance", "create", f"{number}.example.com", "--app", "deaf")
    until(lambda: len(list(box.data.glob("run/*/process.json"))) > count, "the start of each")


def box_with_small_data_dir(cluster, box):
    """The app's directory is on another file system."""
    cluster.mount(box.data, "8m")
    box.configure(app={"dir": str(box.root / "volume" / "{host}")})
    return box


def fill(folder):
    with open(folder / "filler", "ab", buffering=0) as filler:
        try:
            while True:
                filler.write(bytes(4096))
        except OSError as error:
            assert error.errno == errno.ENOSPC


@contextlib.contextmanager
def store_unmounted(cluster):
    away = cluster.store.rename(cluster.root / "unmounted")
    yield
    away.rename(cluster.store)
