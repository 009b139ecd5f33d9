"""Runs `rehome plugin` commands so that what they leave behind can be found."""
import contextlib
import json
import os
import tempfile
from pathlib import Path

from harness import BUILD, PATIENCE, rehome

STORE_CASES = ["store-objects", "store-conditions", "store-listing", "store-races", "store-overlaps",
               "store-waiting"]


def flawed(name):
    return str(BUILD / "tests" / "flawed" / f"{name}.so")


def cases_with(verdict, report):
    return {
        case["name"]: " ".join(case["findings"]) or case["note"]
        for case in report["cases"] if case["verdict"] == verdict
    }


class Bench:
    """Gives the command a TMPDIR of its own, by which its files and processes are known."""
    def __init__(self, root, scratch):
        self.root, self.scratch = root, scratch
        self.environment = {**os.environ, "TMPDIR": str(self.scratch), "REHOME_CONFIG": str(root / "absent")}

    def run(self, *arguments, status=0):
        return rehome("plugin", *arguments, status=status, env=self.environment, cwd=self.root)

    def verify(self, library, *options, status=0, timeout=f"{PATIENCE}s"):
        return json.loads(self.run("verify", library, "--json", "--timeout", timeout, *options,
                                   status=status).stdout)

    def file(self, content, name="config.yaml"):
        (self.root / name).write_text(json.dumps(content, indent=1))
        return name

    def box(self, **more):
        return self.file({"box": "ie-1", "data_dir": "data", "key_file": "key", "store": "./store", **more})

    def processes(self):
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"TMPDIR={self.scratch}\0".encode() in (folder / "environ").read_bytes():
                    found.append(folder.name)
        return found

    def leftovers(self):
        return self.processes() + os.listdir(self.scratch)


@contextlib.contextmanager
def clean_bench(root):
    # Scratch boxes sync each write, which costs nothing in memory.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as scratch:
        made = Bench(root, Path(scratch).resolve())
        yield made
        assert made.leftovers() == []
