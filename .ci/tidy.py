"""clang-tidy, run only on what has changed since it last passed.

A pass is remembered as the hashes of all the files that it read, in a folder named by the source, the
flags, the configuration and the tool. Paths are stored relative to the checkout and the build folder, so
every clone shares the cache. A failure is never remembered.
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

PROGRAM = "clang-tidy-16"
KEEP_SECONDS = 14 * 24 * 3600


@dataclass
class Unit:
    file: Path
    flags: list[str]


def flags_of(command: str, file: str) -> list[str]:
    words = shlex.split(command)[1:]
    output = words.index("-o")
    return [word for word in words[:output] + words[output + 2:] if word not in ("-c", file)]


def files_in_depfile(rule: str) -> list[str]:
    names = re.findall(r"(?:\\.|[^\s\\])+", rule.replace("\\\n", " ").partition(": ")[2])
    return [re.sub(r"\\(.)", r"\1", name).replace("$$", "$") for name in names]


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
        # The large first, so that the jobs end together.
        stale.sort(key=lambda unit: -unit.file.stat().st_size)
        with ThreadPoolExecutor(jobs) as pool:
            results = list(pool.map(self.run, stale))
        self.forget_unused()
        return all(results)

    def units_of(self, files: list[Path]) -> list[Unit]:
        compiled: dict[Path, list[list[str]]] = {}
        for entry in json.loads((self.build / "compile_commands.json").read_text()):
            flags = flags_of(entry["command"], entry["file"])
            compiled.setdefault(Path(entry["file"]).resolve(), []).append(flags)
        return [Unit(file, flags) for file in files for flags in compiled.get(file, [self.guess_flags(file)])]

    def guess_flags(self, file: Path) -> list[str]:
        """For a header, or a source that the build leaves out."""
        public = self.root / "sdk/include"
        is_c = file.suffix == ".c" or (file.suffix == ".h" and file.is_relative_to(public))
        language = ["-xc", "-std=gnu99"] if is_c else ["-xc++", "-std=gnu++20"]
        return language + [f"-I{self.root}", f"-I{public}"]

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
        inputs = [unit.file, *settings, Path(__file__).resolve(), shutil.which(PROGRAM)]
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

    def run(self, unit: Unit) -> bool:
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as scratch:
            depfile = Path(scratch, "read.d")
            command = [PROGRAM, "--quiet", str(unit.file), "--", *unit.flags, f"-Wp,-MD,{depfile}"]
            done = subprocess.run(command + ["-fno-caret-diagnostics"], cwd=self.build, check=False,
                                  stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
            # clang-tidy reports a configuration that it cannot read, and then succeeds without it.
            passed = done.returncode == 0 and not done.stdout
            if passed:
                self.remember(unit, files_in_depfile(depfile.read_text()))
        name = unit.file.relative_to(self.root)
        print(f"{done.stdout}  {time.monotonic() - started:5.1f} s {name}{'' if passed else ' FAILED'}",
              flush=True)
        return passed

    def remember(self, unit: Unit, read: list[str]) -> None:
        with contextlib.suppress(OSError):
            paths = [os.path.realpath(self.build / name) for name in read]
            record = json.dumps({name: self.hash_of(name) for name in map(self.portable, paths)})
            # A file that was edited meanwhile may not be the one that was checked.
            if paths and all(os.stat(path).st_ctime < self.began for path in paths):
                folder = self.folder_of(unit)
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"{hashlib.sha256(record.encode()).hexdigest()}.json").write_text(record)

    def forget_unused(self) -> None:
        for record in self.cache.glob("*/*.json"):
            with contextlib.suppress(OSError):
                if record.stat().st_mtime < self.began - KEEP_SECONDS:
                    record.unlink()
                    record.parent.rmdir()
