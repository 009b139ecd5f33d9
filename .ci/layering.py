"""Checks that dependencies point one way, in the sources and in the binaries.

At the top that is core -> sdk <- plugins. Within each of the three, a folder uses only those before it in its
list below.
"""

import os
import re
import shlex
import subprocess
from pathlib import Path

C_SUFFIXES = (".c", ".h", ".cpp", ".hpp")
ENTRY_POINT = "rehome_plugin_entry"
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')
# A C++ header has no suffix.
STANDARD_HEADER = re.compile(
    r"[a-z_]+|(assert|ctype|errno|float|inttypes|limits|math|stdarg|stdbool|stddef|stdint|stdio|stdlib"
    r"|string|time)\.h")
# Pagers are there to be copied, so they use only what the CMake target rehome::pager gives.
PAGER_FOLDERS = ["sdk/include", "sdk/cpp/base", "sdk/cpp/http", "plugins/lib/pager"]
PAGER_LIBRARIES = ("librehome_base.a", "librehome_http.a", "librehome_lib_pager.a")
PAGER_HEADER = re.compile(rf"{STANDARD_HEADER.pattern}|(unistd|(sys|openssl)/.+)\.h")
# What sdk/CMakeLists.txt installs as the typed SDK.
TYPED_SDK = ["sdk/include", "sdk/cpp", "sdk/internal/os/files.h", "plugins/lib/pager"]
# What only plugins may link, with the prefix of its symbols.
PLUGIN_LIBRARIES = {"libsqlite3": "sqlite3_", "libzstd": "ZSTD_", "libarchive": "archive_"}

SDK_LAYERS = ["sdk/include", *(f"sdk/cpp/{name}" for name in ("base", "http", "types", "hooks", "plugin")),
              *(f"sdk/internal/{name}" for name in ("os", "crypto", "env", "schedule", "store", "box"))]
CORE_LAYERS = [*(f"core/{name}" for name in ("config", "host", "protocol", "notify", "agent")),
               *(f"core/tools/{name}"
                 for name in ("operations", "machines", "sandbox", "contracts", "verify", "console", "cli"))]
PLUGIN_LAYERS = [f"plugins/lib/{name}"
                 for name in ("sqlite", "files", "store", "process", "role", "transfer", "runtime",
                              "service")]


def is_of_a_pager(file: Path) -> bool:
    return file.is_relative_to("plugins/pagers") or file.is_relative_to("plugins/lib/pager")


def folders_open_to(file: Path) -> list[str] | None:
    """What a file may include of the project, or None for anything. An unlisted folder gets nothing."""
    own = "/".join(file.parts[:3])
    if file.is_relative_to("sdk/kit"):
        return ["sdk/include", "sdk/kit", "sdk/cpp/base/utf8.h"]
    if file.is_relative_to("sdk/examples"):
        return ["sdk/include", "sdk/kit/include", "sdk/typed", own]
    if file.is_relative_to("sdk/typed"):
        return TYPED_SDK
    if file.is_relative_to("sdk/abi"):
        return ["sdk/include", own]
    if is_of_a_pager(file):
        return [*PAGER_FOLDERS, own]
    for layers in (SDK_LAYERS + CORE_LAYERS, SDK_LAYERS + PLUGIN_LAYERS):
        for index, layer in enumerate(layers):
            if file.is_relative_to(layer):
                return layers[:index + 1]
    if file.parts[0] == "plugins" and file.parts[1] != "lib":
        return [*SDK_LAYERS, *PLUGIN_LAYERS, own]
    return [] if file.parts[0] in ("sdk", "core", "plugins") else None


def included_file(root: Path, includer: Path, name: str) -> Path | None:
    """The project's file that an #include names, if it names one."""
    for folder in (includer.parent, root, root / "sdk/include", root / "sdk/typed"):
        found = (folder / name).resolve()
        if found.is_file() and found.is_relative_to(root):
            return found.relative_to(root)
    return None


def check_includes(root: Path, files: list[Path]) -> list[str]:
    problems = []
    for file in files:
        relative = file.relative_to(root)
        allowed = folders_open_to(relative)
        for number, line in enumerate(file.read_text(errors="replace").splitlines(), 1):
            include = INCLUDE.match(line)
            if allowed is None or include is None:
                continue
            name = include[1]
            target = included_file(root, file, name)
            if target is not None and not any(target.is_relative_to(folder) for folder in allowed):
                problems.append(f"{relative}:{number}: includes {target}, which its folder may not use")
            if target is None and allowed == ["sdk/include"] and not STANDARD_HEADER.fullmatch(name):
                problems.append(f"{relative}:{number}: includes {name}, which is not a standard header")
            if target is None and is_of_a_pager(relative) and not PAGER_HEADER.fullmatch(name):
                problems.append(f"{relative}:{number}: includes {name}, which a pager may not depend on")
    return problems


def check_type_names(root: Path) -> list[str]:
    """Two types of one name link without a word, and then share one destructor."""
    problems = []
    homes: dict[tuple[str, ...], Path] = {}
    for header in sorted([*root.glob("core/**/*.h"), *root.glob("sdk/cpp/**/*.h"),
                          *root.glob("sdk/internal/**/*.h")]):
        spaces: list[str] = []
        for line in header.read_text().splitlines():
            if opened := re.fullmatch(r"namespace ([\w:]+) \{", line):
                spaces.append(opened[1])
            elif line.startswith("}  // namespace"):
                spaces.pop()
            elif defined := re.match(r"(?:struct|class) (\w+) (?:final )?[{:]", line):
                home = homes.setdefault((*"::".join(spaces).split("::"), defined[1]), header)
                if home != header:
                    other = home.relative_to(root)
                    problems.append(f"{header.relative_to(root)}: {other} has a {defined[1]} too")
    return problems


def output_of(*command: str | Path) -> str:
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


def symbols_of(binary: Path, *options: str) -> list[str]:
    return [line.split()[0] for line in output_of("nm", "--format=posix", *options, binary).splitlines()]


def built_inputs_of(build: Path, target: str) -> list[Path]:
    """The project's own objects and static libraries that are linked into `target`."""
    link_command = shlex.split(output_of("ninja", "-C", build, "-t", "commands", "-s", target))
    return [Path(word) for word in link_command if word.endswith((".o", ".a")) and not os.path.isabs(word)]


def check_program(build: Path) -> list[str]:
    program = build / "bin/rehome"
    if not program.is_file():
        return [f"{program}: was not built"]
    needed = re.findall(r"\(NEEDED\).*\[(.+?)\.so", output_of("readelf", "--dynamic", program))
    symbols = symbols_of(program)
    problems = [f"{program}: links {library}, which is for plugins"
                for library, prefix in PLUGIN_LIBRARIES.items()
                if library in needed or any(symbol.startswith(prefix) for symbol in symbols)]
    if ENTRY_POINT in symbols:
        problems.append(f"{program}: holds a plugin's entry point")
    return problems + [f"{program}: holds plugin code, from {path}"
                       for path in built_inputs_of(build, "bin/rehome")
                       if "plugins" in path.parts or path.name.startswith("librehome_lib_")]


def check_plugin(library: Path) -> list[str]:
    if not library.is_file():
        return [f"{library}: was not built"]
    exported = symbols_of(library, "--dynamic", "--defined-only")
    if exported == [ENTRY_POINT]:
        return []
    return [f"{library}: must export only {ENTRY_POINT}, but exports {', '.join(exported[:5]) or 'nothing'}"]


def check_pager(build: Path, name: str) -> list[str]:
    target = f"lib/rehome/{name}.so"
    return [f"{build / target}: links {path}, which is private to rehome"
            for path in built_inputs_of(build, target)
            if name not in path.parts and path.name not in PAGER_LIBRARIES]


def check_binaries(root: Path, build: Path) -> list[str]:
    problems = check_program(build)
    for source in sorted(root.glob("plugins/*/*/CMakeLists.txt")):
        name = source.parent.name
        found = check_plugin(build / "lib/rehome" / f"{name}.so")
        if not found and is_of_a_pager(source.relative_to(root)):
            found = check_pager(build, name)
        problems += found
    return problems
