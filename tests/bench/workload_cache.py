"""The workloads, each made once. Nothing opens them but to copy them."""
import fcntl
import os
import random
import shutil
from pathlib import Path

import workload
from machine import MIB, bytes_in, need_room

FACTOR = 10  # Of the larger database, and of the greater number of files.


def default_folder():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("REHOME_BENCH_WORKLOADS") or cache / "rehome" / "workloads").resolve()


class WorkloadCache:
    def __init__(self, quick):
        self.folder = default_folder() / ("quick" if quick else "")
        self.db_mib, self.files = (32, 300) if quick else (1024, 10000)

    def get(self, name):
        """`reference`, `small`, `large`, `many-files` or `flat-files`."""
        path, partial = self.folder / name, self.folder / f"{name}.partial"
        self.folder.mkdir(parents=True, exist_ok=True)
        with open(self.folder / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                print(f"  (making the workload {path})")
                shutil.rmtree(partial, ignore_errors=True)
                try:
                    getattr(self, f"make_{name.replace('-', '_')}")(partial)
                    os.sync()
                    partial.rename(path)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
        return path

    def make_reference(self, root):
        need_room(self.folder, 2 * self.db_mib * MIB)
        workload.create(root, self.db_mib, self.files)

    def make_small(self, root):
        workload.create(root, 32, 300)

    def make_large(self, root):
        reference = self.get("reference")
        need_room(self.folder, (FACTOR + 1) * self.db_mib * MIB + bytes_in(reference))
        shutil.copytree(reference, root)
        workload.multiply_rows(root / "app.db", FACTOR)

    def make_many_files(self, root, flat=False):
        reference, rng = self.get("reference"), random.Random(3)
        need_room(self.folder, 2 * bytes_in(reference))
        root.mkdir()
        shutil.copy(reference / "app.db", root)
        workload.write_files(root, FACTOR * self.files, workload.bytes_of(self.files), rng,
                             workload.text_source(rng), flat)

    def make_flat_files(self, root):
        self.make_many_files(root, flat=True)
