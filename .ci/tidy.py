"""clang-tidy, run only on what has changed since it last passed.

A pass is remembered as the hashes of all the files that it read, in a folder named by the source, the
flags, the configuration and the tool. Paths are stored relative to the checkout and the build folder, so
every clone shares the cache. A failure is never remembered.

Neighbours are first checked as one batch. What fails there, perhaps only by a clash of private names, is
checked again alone, and that verdict counts.
"""

import contextlib
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tidy_batch import Batch

PROGRAM = "clang-tidy-16"
BATCH_SIZE = 12
KEEP_SECONDS = 14 * 24 * 3600


@dataclass
class Unit:
    file: Path
    flags: list[str]


@dataclass
class Verdict:
    is_whole: bool
    passed: bool
    output: str
    headers: list[str]
    took: str


def flags_of(command: str, file: str) -> list[str]:
    words = shlex.split(command)[1:]
    output = words.index("-o")
    return [word for word in words[:output] + words[output + 2:] if word not in ("-c", file)]


def sources_in(compiled: Path) -> list[Path]:
    """CMake's unity files only include the real ones."""
    if compiled.parent.name != "Unity":
        return [compiled]
    return [Path(name) for name in re.findall(r'^#include "(.+)"$', compiled.read_text(), re.MULTILINE)]


def files_in_depfile(rule: str) -> list[str]:
    names = re.findall(r"(?:\\.|[^\s\\])+", rule.replace("\\\n", " ").partition(": ")[2])
    return [re.sub(r"\\(.)", r"\1", name).replace("$$", "$") for name in names]


def batches_of(units: list[Unit]) -> list[list[Unit]]:
    """C is left out: it is quick to check, and its files define macros for their headers."""
    alike: dict[tuple[str, ...], list[Unit]] = {}
    for unit in units:
        place = unit.file.parent if unit.file.suffix == ".cpp" else unit.file
        alike.setdefault((str(place), *unit.flags), []).append(unit)
    batches = []
    for group in alike.values():
        count = -(-len(group) // BATCH_SIZE)
        batches += [group[first::count] for first in range(count)]
    # The large first, so that the jobs end together.
    return sorted(batches, key=lambda batch: -sum(unit.file.stat().st_size for unit in batch))


class Tidy:
    def __init__(self, root: Path, build: Path, cache: Path) -> None:
        self.root, self.build, self.cache = root, build, cache
        self.began = time.time()
        self.hashes: dict[str, str] = {}
        # The longer first, since one may be inside the other.
        self.places = sorted({"<build>": str(build), "<root>": str(root)}.items(), key=lambda p: -len(p[1]))

    def check(self, files: list[Path], jobs: int) -> bool:
        units = self.units_of(files)
        stale = [unit for unit in units if not self.has_passed(unit)]
        print(f"lint: clang-tidy has {len(stale)} of {len(units)} units to check", flush=True)
        with ThreadPoolExecutor(jobs) as pool:
            results = list(pool.map(self.run, batches_of(stale)))
        self.forget_unused()
        return all(results)

    def units_of(self, files: list[Path]) -> list[Unit]:
        compiled: dict[Path, list[list[str]]] = {}
        for entry in json.loads((self.build / "compile_commands.json").read_text()):
            flags = flags_of(entry["command"], entry["file"])
            for source in sources_in(Path(entry["file"])):
                compiled.setdefault(source.resolve(), []).append(flags)
        return [Unit(file, flags) for file in files for flags in compiled.get(file, [self.guess_flags(file)])]

    def guess_flags(self, file: Path) -> list[str]:
        """For a header, or a source that the build leaves out."""
        public = self.root / "sdk/include"
        is_c = file.suffix == ".c" or (file.suffix == ".h" and file.is_relative_to(public))
        language = ["-xc", "-std=gnu99"] if is_c else ["-xc++", "-std=gnu++20"]
        return language + [f"-I{self.root}", f"-I{public}", f"-I{self.root}/sdk/kit/include"]

    def portable(self, text: str) -> str:
        for name, place in self.places:
            text = re.sub(re.escape(place) + r"(?![\w.-])", name, text)
        return text

    def hash_of(self, portable_name: str) -> str:
        if portable_name not in self.hashes:
            path = portable_name
            for name, place in self.places:
                path = path.replace(name, place)
            try:
                self.hashes[portable_name] = hashlib.sha256(Path(path).read_bytes()).hexdigest()
            except OSError:
                self.hashes[portable_name] = "absent"
        return self.hashes[portable_name]

    def folder_of(self, unit: Unit) -> Path:
        folders = [folder for folder in unit.file.parents if folder.is_relative_to(self.root)]
        settings = [folder / ".clang-tidy" for folder in folders]
        scripts = sorted(Path(__file__).resolve().parent.glob("tidy*.py"))
        inputs = [unit.file, *settings, *scripts, shutil.which(PROGRAM)]
        key = [self.portable(word) for word in [str(unit.file), *unit.flags]]
        key += [self.hash_of(self.portable(str(path))) for path in inputs]
        return self.cache / hashlib.sha256(json.dumps(key).encode()).hexdigest()

    def has_passed(self, unit: Unit) -> bool:
        for record in self.folder_of(unit).glob("*.json"):
            with contextlib.suppress(OSError, ValueError):
                if all(self.hash_of(name) == known for name, known in json.loads(record.read_text()).items()):
                    record.touch()
                    return True
        return False

    def run(self, units: list[Unit]) -> bool:
        suspects = self.suspects_among(units) if len(units) > 1 else units
        return all([self.run_alone(unit) for unit in suspects])

    def run_alone(self, unit: Unit) -> bool:
        verdict = self.judge(unit, [])
        if verdict.passed:
            self.remember(unit, verdict.headers)
        print(f"{verdict.output}{verdict.took}{'' if verdict.passed else ' FAILED'}", flush=True)
        return verdict.passed

    def suspects_among(self, units: list[Unit]) -> list[Unit]:
        """Checks them as one batch, and remembers the rest as passed."""
        with tempfile.TemporaryDirectory() as scratch:
            batch = Batch([unit.file for unit in units], Path(scratch))
            verdict = self.judge(units[0], [f"--vfsoverlay={batch.overlay}"])
        if not verdict.is_whole:
            suspects = set(batch.files)
        else:
            suspects = set() if verdict.passed else batch.suspects(verdict.output)
        for unit in units:
            if unit.file not in suspects:
                self.remember(unit, verdict.headers)
        print(f"{verdict.took} and {len(units) - 1} more, of which {len(suspects)} need a second look",
              flush=True)
        return [unit for unit in units if unit.file in suspects]

    def judge(self, unit: Unit, options: list[str]) -> Verdict:
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as scratch:
            depfile = Path(scratch, "read.d")
            source = unit.file
            if source.suffix in (".h", ".hpp"):
                # Clang objects to `#pragma once` in the file that it is given.
                source = Path(scratch, "includer.cpp")
                source.write_text(f'#include "{unit.file}"\n')
                options = [*options, f"--config-file={self.root}/.clang-tidy"]
            command = [PROGRAM, "--quiet", *options, str(source), "--", *unit.flags, f"-Wp,-MD,{depfile}",
                       "-fno-caret-diagnostics", "-ferror-limit=0", "-Wthread-safety"]
            done = subprocess.run(command, cwd=self.build, check=False, stdout=subprocess.PIPE,
                                  stderr=subprocess.STDOUT, errors="replace")
            is_whole = done.returncode >= 0 and depfile.exists()
            # The first name is the source's own.
            headers = files_in_depfile(depfile.read_text())[1:] if is_whole else []
        # clang-tidy reports a configuration that it cannot read, and then succeeds without it.
        passed = is_whole and done.returncode == 0 and not done.stdout
        took = f"  {time.monotonic() - started:5.1f} s {unit.file.relative_to(self.root)}"
        return Verdict(is_whole, passed, done.stdout, headers, took)

    def remember(self, unit: Unit, headers: list[str]) -> None:
        with contextlib.suppress(OSError):
            paths = [os.path.realpath(self.build / name) for name in [str(unit.file), *headers]]
            record = json.dumps({name: self.hash_of(name) for name in map(self.portable, paths)})
            # A file that was edited meanwhile may not be the one that was checked.
            if all(os.stat(path).st_ctime < self.began for path in paths):
                folder = self.folder_of(unit)
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"{hashlib.sha256(record.encode()).hexdigest()}.json").write_text(record)

    def forget_unused(self) -> None:
        for record in self.cache.glob("*/*.json"):
            with contextlib.suppress(OSError):
                if record.stat().st_mtime < self.began - KEEP_SECONDS:
                    record.unlink()
                    record.parent.rmdir()
