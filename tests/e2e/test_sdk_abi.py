"""ABI 1.0 is frozen: its plugins load, and plugin.h may only be added to."""
import functools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import HOST

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / ".ci"))
import abi  # noqa: E402

FROZEN = ROOT / "sdk/abi/1.0"
NEXT_MINOR = ("REHOME_ABI_MINOR 0", "REHOME_ABI_MINOR 1")
LAST_OF_PLUGIN = "  void (*stop)(void* state);\n"
ADDED_FIELD = (LAST_OF_PLUGIN, LAST_OF_PLUGIN + "  int32_t more;\n")


@functools.cache
def frozen_facts():
    return abi.facts_of(FROZEN / abi.HEADER)


def edited(path, *edits):
    header = (FROZEN / abi.HEADER).read_text()
    for old, new in edits:
        assert old in header
        header = header.replace(old, new, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(header)
    return path


def breaches_after(folder, *edits):
    return abi.breaches(frozen_facts(), abi.facts_of(edited(folder / "plugin.h", *edits)))


def test_the_header_has_only_been_added_to():
    assert abi.check(ROOT) == []


@pytest.mark.parametrize("old, new, breach", [
    ("  const char* name;\n  const char* version;\n", "  const char* version;\n  const char* name;\n",
     "rehome_plugin.name: offset was 8, and is 16"),
    (LAST_OF_PLUGIN, "", "rehome_plugin.stop: type is gone"),
    ("(*at)(const rehome_value* list_or_map, size_t", "(*at)(const rehome_value* list_or_map, int",
     "rehome_host.at: type was"),
    ("typedef int32_t rehome_code", "typedef uint32_t rehome_code", "rehome_code: type was int32_t"),
    ("REHOME_WAIT = 1", "REHOME_WAIT = 4", "REHOME_WAIT: value was 1, and is 4"),
    ("REHOME_ABI_MAJOR 1", "REHOME_ABI_MAJOR 2", "REHOME_ABI_MAJOR: value was 1, and is 2"),
    ("rehome_plugin_entry(void)", "rehome_plugin_entry(int)", "rehome_plugin_entry: type was"),
    ("} rehome_hook;", "} __attribute__((aligned(16))) rehome_hook;", "rehome_hook: alignment was 8"),
    ("  uint32_t flags;\n", "  uint32_t flags;\n  int more;\n", "rehome_plugin.more: offset is 36, within"),
], ids=["swapped", "removed", "argument", "typedef", "enum", "macro", "entry", "aligned", "in-padding"])
def test_a_change_that_is_no_addition_is_named(tmp_path, old, new, breach):
    assert breach in "\n".join(breaches_after(tmp_path, NEXT_MINOR, (old, new)))


def test_an_addition_needs_a_new_minor_version(tmp_path):
    [breach] = breaches_after(tmp_path, ADDED_FIELD)
    assert breach == "rehome_plugin.more is new, so REHOME_ABI_MINOR must rise"


def test_additions_pass_once_their_version_is_frozen_too(tmp_path):
    shutil.copytree(FROZEN, tmp_path / "sdk/abi/1.0")
    edits = [NEXT_MINOR, ADDED_FIELD, ("REHOME_MAP = 6", "REHOME_MAP = 6, REHOME_SET = 7")]
    edited(tmp_path / "sdk/include" / abi.HEADER, *edits)
    [problem] = abi.check(tmp_path)
    assert problem.endswith("copy it to sdk/abi/1.1/rehome/plugin.h")
    edited(tmp_path / "sdk/abi/1.1" / abi.HEADER, *edits)
    assert abi.check(tmp_path) == []


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_plugin_of_the_frozen_header_can_use_all_of_the_host(cluster, a, b, compiler):
    library = cluster.root / "witness.so"
    subprocess.run([compiler, "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-shared", "-fPIC",
                    "-fvisibility=hidden", FROZEN / "witness.c", "-o", library], check=True)
    config = {"list": [True, -7, 1.5, "text", []], "map": {"empty": {}}}
    cluster.ops.configure(plugins={"witness": {"library": str(library), "config": config}},
                          hooks={"log_event": ["witness"], "clock": {"stub": "ok", "result": {"offset": 7}}})
    log = cluster.ops.run("move", "start", HOST, "--to", b.name, "--offline").stderr
    assert json.dumps(config, separators=(",", ":")) in log
    assert "clock: outcome 0" in log and '"offset":7' in log

    cluster.ops.configure(plugins={"witness": {"config": {"refuse": True}}})
    assert "the witness was told to refuse" in cluster.ops.run("check", status=2).stdout
