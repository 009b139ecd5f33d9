"""The SDK as a stranger meets it: installed, with nothing of the checkout."""
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from harness import BUILD, HOST, PATIENCE, SANITIZERS, rehome, snapshot, until
from pagers import Service

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / ".ci"))
import layering  # noqa: E402

STRICT = "-Wall -Wextra -Wpedantic -Werror"
links_the_kit = pytest.mark.skipif(bool(SANITIZERS), reason="a sanitized kit links only with the same flags")


def shell(script, cwd, **environment):
    """Gives the script's output, and ends whatever it has left running."""
    with subprocess.Popen(["bash", "-ec", script], cwd=cwd, env={**os.environ, **environment}, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True) as bash:
        try:
            output = bash.communicate(timeout=PATIENCE)[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(bash.pid, signal.SIGKILL)
    assert bash.returncode == 0, output
    return output


def shell_blocks(page):
    return re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)


def path_with(prefix):
    return f"{prefix}/bin:{os.environ['PATH']}"


def has_rustc():
    return shutil.which("rustc") and subprocess.run(["rustc", "-V"], capture_output=True).returncode == 0


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after the installation, so that nothing can rely on where it was put."""
    root = tmp_path_factory.mktemp("sdk")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", root / "first"], check=True, capture_output=True)
    yield (root / "first").rename(root / "moved")
    shutil.rmtree(root)


@pytest.fixture
def installed(prefix, monkeypatch):
    """Has the harness run the installed program."""
    monkeypatch.setattr(harness, "REHOME", prefix / "bin" / "rehome")
    return prefix


def assert_delivers_a_page(cluster, library):
    exported = subprocess.check_output(["nm", "--dynamic", "--defined-only", "--just-symbols", library])
    assert exported == b"rehome_plugin_entry\n"
    pages = cluster.root / "pages"
    box = cluster.box("ie-1", plugins={"pager": {"library": str(library), "config": {"path": str(pages)}}},
                      hooks={"page": ["pager"]})
    box.run("instance", "create", HOST, "--app", "ledger")
    (box.home() / "marker.json").unlink()
    box.start()
    until(lambda: pages.exists() and pages.read_text().endswith("\n"))
    assert pages.read_text().startswith(f"incident: {HOST}: the start check refuses")
    box.stop()


def test_the_installed_program_moves_an_app_live_with_its_own_parts(installed, live):
    live.cluster.verb("run", "--to", live.b.name)
    assert live.b.entries() == [1]
    supervisor = harness.read_json(live.b.data / "run" / HOST / "process.json")["supervisor"]
    assert Path(f"/proc/{supervisor['pid']}/exe").resolve() == installed / "lib/rehome/app-supervisor"
    assert str(BUILD / "lib") not in Path(f"/proc/{live.b.agent.pid}/maps").read_text()


def test_all_that_is_built_among_the_plugins_is_installed(prefix):
    targets = subprocess.check_output(["ninja", "-C", BUILD, "-t", "targets", "all"], text=True)
    built = set(re.findall(r"^lib/rehome/([^/:]+):", targets, re.MULTILINE))
    assert {"replica.so", "wal-follower"} < built == set(os.listdir(prefix / "lib/rehome"))


@links_the_kit
def test_the_guide_leads_from_nothing_to_a_page_a_wrapper_and_a_store(tmp_path):
    page = ROOT / "docs" / "plugins.md"
    (tmp_path / "build").symlink_to(BUILD)
    script = "".join(shell_blocks(page)).removeprefix("./dev build\n")
    output = shell(script, tmp_path, HOME=str(tmp_path), CFLAGS=STRICT, CXXFLAGS=STRICT)
    paged, wrapped, stored = re.findall(r"```text\n(.*?)(?:\.\.\.)?\n```", page.read_text())
    assert output.count("100% tests passed") == 3
    assert f"\n{paged}" in output and wrapped in output and f"\n{stored}\n" in output
    assert str(tmp_path / ".local") in (tmp_path / "paging/oncall/build/CMakeCache.txt").read_text()


def test_the_c_example_is_fifty_lines_of_c99_that_deliver_a_page(installed, cluster, tmp_path):
    source = installed / "share/rehome/examples/c/pager.c"
    assert len(source.read_text().splitlines()) <= 50
    shell(f"clang -std=c99 {STRICT} -shared {source} -o pager.so $(pkg-config --cflags --libs rehome)",
          tmp_path, PKG_CONFIG_PATH=str(installed / "lib/pkgconfig"))
    assert_delivers_a_page(cluster, tmp_path / "pager.so")


@links_the_kit
def test_the_cpp_example_builds_as_its_readme_says_and_delivers_a_page(installed, cluster, tmp_path):
    rehome("plugin", "new", "my-pager", "--lang", "cpp", cwd=tmp_path)
    example = tmp_path / "my-pager"
    assert snapshot(example) == snapshot(ROOT / "sdk/examples/cpp")
    output = shell(shell_blocks(example / "README.md")[0], example, CXX="clang++", CXXFLAGS=STRICT,
                   PATH=path_with(installed))
    assert "100% tests passed" in output
    assert_delivers_a_page(cluster, example / "build/my-pager.so")


@links_the_kit
def test_a_bundled_pager_builds_outside_the_tree_as_its_page_says(installed, cluster, tmp_path):
    shell(shell_blocks(ROOT / "docs/pagers.md")[0], ROOT, HOME=str(tmp_path),
          PKG_CONFIG_PATH=str(installed / "lib/pkgconfig"))
    with Service("pager-slack") as service:
        entry = {"library": str(tmp_path / "chat/chat.so"), "config": service.config()}
        cluster.ops.configure(plugins={"chat": entry}, hooks={"page": ["chat"]})
        cluster.ops.run("page", "test")
    assert len(service.shown) == 2


@pytest.mark.skipif(not has_rustc(), reason="there is no rustc")
def test_the_rust_example_builds_as_it_says_and_delivers_a_page(installed, cluster, tmp_path):
    example = shutil.copytree(installed / "share/rehome/examples/rust", tmp_path / "rust")
    shell(re.search("`(rustc .*?)`", (example / "pager.rs").read_text())[1], example)
    assert_delivers_a_page(cluster, example / "my-pager.so")


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("go"), reason="there is no go")
def test_the_go_example_builds_and_verifies_as_it_says_and_delivers_a_page(installed, cluster, tmp_path):
    example = shutil.copytree(installed / "share/rehome/examples/go", tmp_path / "go")
    assert shell("gofmt -l .", example) == ""
    output = shell(shell_blocks(example / "README.md")[0], example, GOCACHE=str(tmp_path / "cache"),
                   PKG_CONFIG_PATH=str(installed / "lib/pkgconfig"), PATH=path_with(installed))
    assert " 0 failed" in output
    assert_delivers_a_page(cluster, example / "my-pager.so")


@pytest.mark.thorough
@links_the_kit
def test_the_guides_typed_plugin_and_its_service_build_with_clang_and_run(installed, cluster, tmp_path):
    service, plugin = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)
    last_line = "  return provider.plugin();"
    (tmp_path / "a.cpp").write_text("#include <thread>\n" + plugin.replace(last_line, service + last_line))
    shell("clang++ -std=c++20 -shared a.cpp -o a.so $(pkg-config --cflags --libs rehome-typed)", tmp_path,
          PKG_CONFIG_PATH=str(installed / "lib/pkgconfig"))
    source = cluster.box("ie-1", plugins={"a": {"library": str(tmp_path / "a.so")}},
                         hooks={"before_cut": "a"}, log_level="debug").start()
    source.create()
    cluster.verb("run", "--to", cluster.box("uk-1").start().name)
    assert f"{HOST} is leaving for uk-1" in source.log()
    until(lambda: re.search(r"the serial has version \w", source.log()))


def test_every_link_in_the_installed_docs_leads_somewhere(tmp_path):
    shell(f"cmake --install {BUILD} --prefix /usr --component runtime", tmp_path, DESTDIR=str(tmp_path))
    links = [(page, path) for page in tmp_path.rglob("*.md")
             for path in re.findall(r"\]\((?!http)([^)#]+)", re.sub(r"(?s)```.*?```", "", page.read_text()))]
    broken = [(page.name, path) for page, path in links if not (page.parent / path).exists()]
    guide = (tmp_path / "usr/share/doc/rehome/docs/plugins.md").read_text()
    shutil.rmtree(tmp_path / "usr")
    assert len(links) > 100 and broken == []
    assert "](../../../rehome/examples/c/pager.c)" in guide and "(source: `sdk/abi`)" in guide


@links_the_kit
def test_a_scaffold_builds_against_the_build_tree_with_the_commands_that_it_prints(cluster, tmp_path):
    printed = rehome("plugin", "new", "on-call2", "--lang", "c", cwd=tmp_path).stdout
    assert "100% tests passed" in shell("\n".join(re.findall(r"^  (.*)", printed, re.MULTILINE)), tmp_path)
    assert_delivers_a_page(cluster, tmp_path / "on-call2/build/on-call2.so")


def test_a_scaffold_needs_no_config_and_is_described_in_json(tmp_path):
    made = json.loads(rehome("--json", "--config", "absent.yaml", "plugin", "new", "oncall", "--lang", "c",
                             cwd=tmp_path).stdout)
    assert (made["name"], made["dir"], made["prefix"]) == ("oncall", str(tmp_path / "oncall"), str(BUILD))
    assert os.listdir(tmp_path) == ["oncall"] and made["files"] == sorted(os.listdir(made["dir"]))
    assert not any("my-pager" in Path(made["dir"], file).read_text() for file in made["files"])
    assert "rehome plugin verify build/oncall.so" in (tmp_path / "oncall/README.md").read_text()


@pytest.mark.parametrize("make", [Path.mkdir, Path.touch, lambda path: path.symlink_to("nowhere")],
                         ids=["folder", "file", "link"])
def test_a_scaffold_never_overwrites(tmp_path, make):
    make(tmp_path / "oncall")
    before = snapshot(tmp_path)
    refusal = rehome("--json", "plugin", "new", "oncall", "--lang", "c", cwd=tmp_path, status=3).stdout
    assert json.loads(refusal)["code"] == "already_exists" and snapshot(tmp_path) == before


@pytest.mark.parametrize("name, language, words", [
    *((name, "c", "is not a plugin's name") for name in ("", "a/b", "Oncall", "9a", 'a"b', "a" * 64)),
    ("off", "c", "try off-pager"),
    ("test", "c", "try test-pager"),
    ("sealer", "c", "is a bundled plugin"),
    ("oncall", "rust", "--lang is c or cpp"),
])
def test_a_bad_name_or_language_is_bad_usage_and_writes_nothing(tmp_path, name, language, words):
    assert words in rehome("plugin", "new", name, "--lang", language, cwd=tmp_path, status=2).stderr
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("arguments, words", [
    (["mine"], "give --kind, which is one of pager, store, router"),
    (["mine", "--kind", "rust"], "--kind is one of pager, store, router"),
    (["mine", "--kind", "store", "--lang", "c"], "only a pager comes in C"),
    (["test", "--kind", "router"], "try test-router"),
    (["s3", "--kind", "store"], "a bundled store serves s3://"),
    (["file", "--kind", "store"], "a bundled store serves file://"),
])
def test_a_bad_kind_is_bad_usage_and_writes_nothing(tmp_path, arguments, words):
    assert words in rehome("plugin", "new", *arguments, cwd=tmp_path, status=2).stderr
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("language, example", [("c", "c"), ("cpp", "pager")])
def test_a_kind_and_a_language_together_choose_a_pager(tmp_path, language, example):
    rehome("plugin", "new", "my-pager", "--kind", "pager", "--lang", language, cwd=tmp_path)
    assert snapshot(tmp_path / "my-pager") == snapshot(ROOT / "sdk/examples" / example)


@pytest.mark.parametrize("folder", ["sdk/kit", "sdk/examples/c"])
def test_what_strangers_get_may_not_include_a_private_header(tmp_path, folder):
    source, header = tmp_path / folder / "a.c", tmp_path / "sdk/cpp/types/a.h"
    harness.replace(header, "")
    harness.replace(source, '#include "sdk/cpp/types/a.h"\n')
    [problem] = layering.check_includes(tmp_path, [source])
    assert "includes sdk/cpp/types/a.h" in problem
