"""`rehome sandbox`, and the fakes that are installed for people who test."""
import contextlib
import json
import os
import re
import signal
import subprocess
import urllib.request
from pathlib import Path

import pytest

from harness import BUILD, PATIENCE, REHOME, rehome, until
from verifying import flawed

ROOT = Path(__file__).parents[2]
FAKES = BUILD / "lib/rehome-testing"


@contextlib.contextmanager
def sandbox(bench, *options, **identity):
    """Gives the running command, and what it printed."""
    with subprocess.Popen([REHOME, "sandbox", "--json", *options], env=bench.environment, cwd=bench.root,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **identity) as process:
        try:
            printed = "".join(iter(lambda: process.stdout.readline() or "}\n", "}\n")) + "}"
            yield process, json.loads(printed)
        finally:
            process.terminate()


def interrupt(process):
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0, errors
    return errors


def entries_at(box):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(box["url"]) as page:
        return int(page.read().split()[0])


def try_commands(bench, guide, **identity):
    environment = {**bench.environment, "PATH": f"{REHOME.parent}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", "\n".join(guide["commands"])], env=environment, capture_output=True,
                          text=True, timeout=PATIENCE, **identity)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_printed_commands_move_the_app_without_root_and_no_write_is_lost(bench):
    nobody = {"user": "nobody", "group": "nogroup", "extra_groups": []}
    if os.geteuid() != 0 or subprocess.run(["test", "-x", REHOME], **nobody).returncode != 0:
        nobody = {}
    bench.scratch.chmod(0o777)
    with sandbox(bench, "--boxes", "3", **nobody) as (process, guide):
        assert [box["box"] for box in guide["boxes"]] == ["box-a", "box-b", "box-c"]
        until(lambda: entries_at(guide["boxes"][0]) > 1)
        try_commands(bench, guide, **nobody)
        assert re.match(r"[1-9]\d* writes were acknowledged, and box-a lacks 0 of them", interrupt(process))


def test_a_plugin_and_an_overlay_take_part_with_paths_that_keep_their_meaning(bench):
    (bench.root / "note.sh").write_text('#!/bin/sh\necho "$1 $REHOME_HOST" >> "$(dirname "$0")/noted"\n')
    (bench.root / "note.sh").chmod(0o755)
    (bench.root / "overlay.yaml").write_text("hooks:\n  before_cut: {after: [{exec: [./note.sh, 1.10]}]}\n")
    config = bench.file({"path": str(bench.root / "calls")})
    with sandbox(bench, "--plugin", FAKES / "recorder.so", "--config", config, "--overlay",
                 "overlay.yaml") as (process, guide):
        rehome("--config", guide["boxes"][0]["config"], "move", "run", guide["host"], "--to", "box-b")
        interrupt(process)
    assert set((bench.root / "noted").read_text().splitlines()) == {"1.10 sample.invalid"}
    heard = {line.split()[0] for line in (bench.root / "calls").read_text().splitlines()}
    assert {"before_cut", "route.point", "sealer", "store.put"} < heard


def test_the_overlay_of_the_docs_loses_answers_and_kills_an_agent_and_the_move_still_ends(bench):
    overlay = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/testing.md").read_text(), re.DOTALL)[1]
    (bench.root / "overlay.yaml").write_text(overlay.replace("/usr/lib/rehome-testing", str(FAKES)))
    with sandbox(bench, "--overlay", "overlay.yaml") as (process, guide):
        folder = Path(guide["dir"])
        (folder / "kill").write_text("landing.placed 1")
        rehome("--config", guide["boxes"][0]["config"], "move", "run", guide["host"], "--to", "box-b",
               cwd=folder)
        assert not (folder / "kill").exists()
        assert (folder / "calls.log").read_text().startswith('landing.files {"hook":"landing.files"')
        assert "box-b lacks 0 of them" in interrupt(process)


@pytest.mark.parametrize("what, written", [("request", False), ("answer", True)])
def test_the_lossy_store_leaves_a_write_in_doubt(cluster, what, written):
    lossy = {"library": str(FAKES / "lossy-store.so"), "config": {"loses": "tokens/", "what": what}}
    box = cluster.box("a", plugins={"lossy": lossy}, hooks={"store.put": {"around": ["lossy"]}})
    box.run("token", "create", "ci", "--role", "operator", status=None)
    assert bool(list(cluster.store.glob("tokens/*"))) == written


def test_lost_writes_are_counted_and_fail_the_command(bench):
    with sandbox(bench) as (process, guide):
        until(lambda: entries_at(guide["boxes"][0]) > 2)
        next(Path(guide["dir"]).glob("box-a/data/instances/*/data/files/client-1")).unlink()
        process.terminate()
        assert "box-a lacks 1 of them" in process.communicate(timeout=PATIENCE)[1] and process.returncode == 1


def test_a_sandbox_that_is_killed_leaves_nothing(bench):
    with sandbox(bench) as (process, _):
        process.kill()
    until(lambda: not bench.leftovers())


@pytest.mark.parametrize("options, overlay, said", [
    (["--boxes", "4"], "", "from 2 to 3"),
    (["--config", "overlay.yaml"], "", "give --plugin too"),
    (["--plugin", flawed("unknown_hook")], "", "did you mean 'page'?"),
    ([], "store: file:///srv/real", "overlay.yaml:1: a scratch box has its own 'store'"),
    ([], "[a list]", "an overlay is a map"),
    ([], "hooks: {sealr: off}", "hooks.sealr: unknown hook; did you mean 'sealer'?"),
])
def test_a_mistake_is_named_and_starts_nothing(bench, options, overlay, said):
    (bench.root / "overlay.yaml").write_text(overlay)
    done = rehome("sandbox", "--overlay", "overlay.yaml", *options, status=2, env=bench.environment,
                  cwd=bench.root)
    assert said in done.stderr


def test_the_docs_list_exactly_the_named_fault_points():
    sources = "".join(path.read_text() for top in ("core", "plugins", "sdk") for suffix in ("cpp", "h")
                      for path in (ROOT / top).rglob(f"*.{suffix}"))
    named = {point for call in re.findall(r"fault_point\((.*)\)", sources)
             for point in re.findall(r'"([a-z][\w.-]+)"', call)}
    section = (ROOT / "docs/testing.md").read_text().split("\n| Named point")[1].split("\n\n")[0]
    listed = {point for row in section.splitlines()[2:] for point in re.findall("`(.*?)`", row.split("|")[1])}
    assert len(named) > 30 and {point for point in listed if "ROLE" not in point} == named
