"""Runs every linter on the checkout, or on the files given. `./dev lint` sets the environment for it."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import layering
import tidy

ROOT = Path(__file__).resolve().parent.parent


def project_files(build: Path) -> list[Path]:
    files: list[Path] = []
    for folder, subfolders, names in os.walk(ROOT):
        subfolders[:] = [name for name in subfolders if is_source_folder(Path(folder, name), build)]
        files += (Path(folder, name) for name in names)
    return sorted(file for file in files if file.is_file())


def is_source_folder(folder: Path, build: Path) -> bool:
    hidden = folder.name.startswith(".") and folder.name != ".ci"
    return not (hidden or folder == build or (folder / "CMakeCache.txt").exists())


def language(file: Path) -> str:
    if file.suffix in layering.C_SUFFIXES:
        return "c"
    if file.suffix == ".bash":
        return "sh"
    if file.suffix:
        return file.suffix[1:]
    with file.open("rb") as stream:
        interpreter = re.match(rb"#!.*\b(?:(sh|bash)|(python3?))\b", stream.readline(200))
    if interpreter is None:
        return ""
    return "sh" if interpreter[1] else "py"


def passes(command: list[str], files: list[Path]) -> bool:
    names = [os.path.relpath(file, ROOT) for file in files]
    return not files or subprocess.run(command + names, cwd=ROOT, check=False).returncode == 0


def is_installed(program: str) -> bool:
    """rustup leaves a program in PATH even for a part that it has not installed."""
    try:
        return subprocess.run([program, "--version"], capture_output=True, check=False).returncode == 0
    except OSError:
        return False


def passes_rust(files: list[Path]) -> bool:
    """Rust is optional, so each tool runs where it is installed. Each folder's crate begins at pager.rs."""
    crates = sorted({file.with_name("pager.rs") for file in files})
    with tempfile.TemporaryDirectory() as scratch:
        tools = [["rustfmt", "--check", "--edition=2021", "--config=max_width=110,use_small_heuristics=Max"],
                 ["clippy-driver", "--edition=2021", "--crate-type=cdylib", "--emit=metadata", "-Dwarnings",
                  f"--out-dir={scratch}"]]
        results = []
        for tool in tools if crates else []:
            if is_installed(tool[0]):
                results += [passes(tool, [crate]) for crate in crates]
            else:
                print(f"lint: {tool[0]} is not installed, so it checks nothing")
        return all(results)


def passes_types(files: list[Path]) -> bool:
    """A folder of JavaScript is checked as a whole, against its JSDoc comments and its declarations."""
    whole = {each for file in files for each in file.parent.iterdir() if each.suffix in (".js", ".ts")}
    # Each folder under a type root would be loaded as a package of types.
    return passes(["tsc", "--noEmit", "--checkJs", "--strict", "--target", "es2019", "--module", "es2020",
                   "--skipLibCheck", "--typeRoots", "/dev/null"], sorted(whole))


def is_layered(build: Path | None, files: list[Path]) -> bool:
    problems = layering.check_includes(ROOT, files) + layering.check_type_names(ROOT)
    if build is not None:
        problems += layering.check_binaries(ROOT, build)
    for problem in problems:
        print(problem)
    return not problems


def main(arguments: list[str]) -> int:
    build = Path(os.environ["REHOME_BUILD"])
    cache = Path(os.environ["REHOME_LINT_CACHE"])
    jobs = int(os.environ["REHOME_JOBS"])
    whole = not arguments
    files = project_files(build) if whole else [Path(argument).resolve() for argument in arguments]
    for file in files:
        if not file.is_file() or not file.is_relative_to(ROOT):
            print(f"lint: {file} is not a file of this checkout", file=sys.stderr)
            return 2

    c, shell, python, lua, rust, js, ts = ([file for file in files if language(file) == name]
                                           for name in ("c", "sh", "py", "lua", "rs", "js", "ts"))
    typed = [file for file in python if not file.is_relative_to(ROOT / "tests")]
    # In a whole run, headers are checked as part of what includes them.
    units = [file for file in c if not whole or file.suffix in (".c", ".cpp")]
    mypy = [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", f"--cache-dir={build}/mypy"]
    # The only Lua runs in HAProxy, which gives it these two globals.
    luacheck = ["luacheck", "--quiet", "--std=lua53", "--max-line-length=110", "--no-color",
                "--read-globals", "core", "Map", "--"]
    # A Node.js that is not Debian's does not look where Debian keeps ESLint's modules.
    eslint = ["env", "NODE_PATH=/usr/share/nodejs", "eslint", "--format=unix", "--no-eslintrc",
              "--config=.ci/eslint.json"]
    linters: dict[str, Callable[[], bool]] = {
        "clang-format": lambda: passes(["clang-format", "--dry-run", "--Werror"], c + js + ts),
        "shellcheck": lambda: passes(["shellcheck", "--external-sources"], shell),
        "flake8": lambda: passes([sys.executable, "-m", "flake8", "--max-line-length=110"], python),
        "mypy": lambda: passes(mypy, typed),
        "luacheck": lambda: passes(luacheck, lua),
        "eslint": lambda: passes(eslint, js),
        "tsc": lambda: passes_types(js + ts),
        "rust": lambda: passes_rust(rust),
        "layering": lambda: is_layered(build if whole else None, c),
        "clang-tidy": lambda: tidy.Tidy(ROOT, build, cache).check(units, jobs),
    }
    failed = []
    for name, linter in linters.items():
        started = time.monotonic()
        if not linter():
            failed.append(name)
        print(f"lint: {name} {'FAILED' if name in failed else 'ok'} in {time.monotonic() - started:.1f} s",
              flush=True)
    if failed:
        print(f"lint: failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
