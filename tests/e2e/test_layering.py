"""The layering check passes on this project, and fails on each thing that it is there to find."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / ".ci"))
import layering  # noqa: E402

HEADERS = ["core/host/a.h", "core/agent/a.h", "core/tools/cli/a.h", "plugins/data/one/a.h",
           "plugins/data/two/a.h", "plugins/lib/role/a.h", "plugins/lib/pager/a.h",
           "plugins/pagers/pager-two/a.h", "sdk/cpp/types/a.h", "sdk/internal/os/a.h",
           "sdk/cpp/base/a.h", "sdk/cpp/http/a.h", "sdk/include/rehome/a.h", "tests/kit/a.h"]
MAIN = "int main(void) { return 0; }\n"
ENTRY = "int rehome_plugin_entry(void) { return 0; }\n"


def write(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def include_problems(root, file, header):
    for name in HEADERS:
        write(root / name)
    return layering.check_includes(root, [write(root / file, f"// A file.\n#include {header}\n")])


def binary_problems(root, main=MAIN, link="", plugin=ENTRY, pager_link=""):
    """Builds a program, a plugin and a pager, laid out as the real ones are."""
    build = root / "build"
    write(root / "plugins/data/one/CMakeLists.txt")
    write(root / "plugins/pagers/pager-one/CMakeLists.txt")
    write(build / "pager.c", ENTRY)
    write(build / "main.c", main)
    write(build / "plugin.c", plugin)
    write(build / "role.c", '__attribute__((visibility("hidden"))) int role(void) { return 0; }\n')
    write(build / "build.ninja", f"""
rule cc
  command = cc -o $out $in $flags
build plugins/data/one/role.o: cc role.c
  flags = -c
build bin/rehome: cc main.c || plugins/data/one/role.o
  flags = {link}
build lib/rehome/one.so: cc plugin.c
  flags = -shared -fPIC
build lib/rehome/pager-one.so: cc pager.c || plugins/data/one/role.o
  flags = -shared -fPIC {pager_link}
""")
    subprocess.run(["ninja", "-C", build], check=True)
    return layering.check_binaries(root, build)


def test_this_project_is_layered():
    files = [file for folder in ("core", "plugins", "sdk") for file in (ROOT / folder).rglob("*")
             if file.suffix in layering.C_SUFFIXES]
    assert files
    assert layering.check_includes(ROOT, files) == []
    assert layering.check_binaries(ROOT, Path(os.environ.get("REHOME_BUILD", ROOT / "build"))) == []


@pytest.mark.parametrize("file, header", [
    ("core/protocol/x.cpp", '"sdk/cpp/types/a.h"'),
    ("core/protocol/x.cpp", "<fmt/core.h>"),
    ("core/protocol/x.cpp", '"core/host/a.h"'),
    ("core/tools/cli/x.cpp", '"core/agent/a.h"'),
    ("plugins/lib/transfer/x.cpp", '"plugins/lib/role/a.h"'),
    ("plugins/data/one/x.cpp", '"a.h"'),
    ("plugins/data/one/x.cpp", '"plugins/lib/role/a.h"'),
    ("plugins/pagers/pager-one/x.cpp", '"plugins/lib/pager/a.h"'),
    ("plugins/pagers/pager-one/x.cpp", '"rehome/a.h"'),
    ("plugins/pagers/pager-one/x.cpp", '"sdk/cpp/base/a.h"'),
    ("plugins/lib/pager/x.cpp", '"sdk/cpp/http/a.h"'),
    ("plugins/lib/pager/x.cpp", "<openssl/ssl.h>"),
    ("sdk/include/rehome/x.h", "<rehome/a.h>"),
    ("sdk/include/rehome/x.h", "<stdint.h>"),
    ("sdk/include/rehome/x.hpp", "<string_view>"),
    ("tests/x.cpp", '"plugins/data/one/a.h"'),
])
def test_an_include_that_points_the_right_way_passes(tmp_path, file, header):
    assert include_problems(tmp_path, file, header) == []


@pytest.mark.parametrize("file, header", [
    ("core/protocol/x.cpp", '"plugins/lib/role/a.h"'),
    ("core/protocol/x.cpp", "<plugins/data/one/a.h>"),
    ("core/protocol/x.cpp", '"tests/kit/a.h"'),
    ("core/protocol/x.cpp", '"core/agent/a.h"'),
    ("core/agent/x.cpp", '"core/tools/cli/a.h"'),
    ("core/unlisted/x.cpp", '"core/host/a.h"'),
    ("plugins/lib/files/x.cpp", '"plugins/lib/role/a.h"'),
    ("sdk/cpp/types/x.cpp", '"sdk/internal/os/a.h"'),
    ("plugins/data/one/x.cpp", '"core/host/a.h"'),
    ("plugins/data/one/x.cpp", '"../two/a.h"'),
    ("plugins/lib/role/x.cpp", '"plugins/data/one/a.h"'),
    ("plugins/pagers/pager-one/x.cpp", '"sdk/cpp/types/a.h"'),
    ("plugins/pagers/pager-one/x.cpp", '"plugins/lib/role/a.h"'),
    ("plugins/pagers/pager-one/x.cpp", "<fmt/core.h>"),
    ("plugins/lib/pager/x.cpp", '"sdk/cpp/types/a.h"'),
    ("plugins/lib/pager/x.cpp", '"sdk/internal/os/a.h"'),
    ("plugins/lib/pager/x.cpp", "<curl/curl.h>"),
    ("sdk/cpp/http/x.cpp", '"sdk/cpp/types/a.h"'),
    ("sdk/kit/x.c", '"sdk/cpp/base/a.h"'),
    ("plugins/lib/pager/x.cpp", '"plugins/pagers/pager-two/a.h"'),
    ("sdk/cpp/types/x.cpp", '"core/host/a.h"'),
    ("sdk/cpp/types/x.cpp", '"plugins/lib/role/a.h"'),
    ("sdk/include/rehome/x.h", '"sdk/cpp/types/a.h"'),
    ("sdk/include/rehome/x.h", "<fmt/core.h>"),
    ("sdk/include/rehome/x.h", "<sqlite3.h>"),
])
def test_an_include_that_points_the_wrong_way_is_named_with_its_line(tmp_path, file, header):
    [problem] = include_problems(tmp_path, file, header)
    assert problem.startswith(f"{file}:2: includes ")


def test_binaries_that_keep_the_rules_pass(tmp_path):
    assert binary_problems(tmp_path) == []


@pytest.mark.parametrize("change, words", [
    ({"link": "-Wl,--no-as-needed -lsqlite3"}, "links libsqlite3"),
    ({"link": "-Wl,--no-as-needed -larchive"}, "links libarchive"),
    ({"link": "-Wl,-u,ZSTD_versionNumber -l:libzstd.a"}, "links libzstd"),
    ({"link": "plugins/data/one/role.o"}, "holds plugin code"),
    ({"main": MAIN + ENTRY}, "holds a plugin's entry point"),
    ({"plugin": ENTRY + "int extra;\n"}, "exports extra"),
    ({"plugin": ""}, "exports nothing"),
    ({"pager_link": "plugins/data/one/role.o"}, "private to rehome"),
])
def test_a_binary_that_breaks_a_rule_is_named(tmp_path, change, words):
    [problem] = binary_problems(tmp_path, **change)
    assert words in problem


def test_a_plugin_that_was_not_built_does_not_pass(tmp_path):
    write(tmp_path / "plugins/data/two/CMakeLists.txt")
    [problem] = binary_problems(tmp_path)
    assert problem.endswith("two.so: was not built")


def test_two_types_of_one_name_in_one_namespace_are_found(tmp_path):
    for name, space in [("core/host/a.h", "rehome"), ("core/b.h", "rehome::other"),
                        ("sdk/cpp/types/c.h", "rehome")]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"namespace {space} {{\nstruct Twin {{}};\n}}  // namespace {space}\n")
    assert layering.check_type_names(tmp_path) == ["sdk/cpp/types/c.h: core/host/a.h has a Twin too"]
