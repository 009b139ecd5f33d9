"""`rehome plugin verify`, apart from its contract suites, and `rehome plugin list`."""
import hashlib
import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, REHOME, fake, snapshot, until
from pagers import PAGERS
from verifying import cases_with, flawed

BUNDLED = sorted(path.stem for path in (BUILD / "lib" / "rehome").glob("*.so"))
# Each is a case, its flaw and a part of the finding.
FLAWS = [
    ("exports", "extra_symbol", "also exports pages_sent; link it with a version script"),
    ("description", "crash_on_load", "it crashed (Aborted) during its loading"),
    ("description", "unknown_hook", "did you mean 'page'?"),
    ("schema", "bad_schema", "a valid JSON Schema"),
    ("calls", "no_reason", "call `explain` first"),
    ("calls", "bad_result", "clock gave a result that the hook may not give"),
    ("calls", "undeclared_call", "page calls store.list without saying so"),
    ("calls", "forks_and_exits", "status 3 during a call to page, having printed 'giving up'"),
    ("shorter-structs", "reads_past_size", "read no field that lies past"),
    ("longer-structs", "exact_size", "accept larger sizes"),
    ("repeated", "second_call", "it crashed (Aborted) during a call to page"),
    ("borrowing", "keeps_call", "keep no pointer to a call"),
    ("concurrent", "shared_buffer", "during 4 calls at once to page"),
    ("deadlines", "zero_is_forever", "during a call to page that had 0 ms left"),
    ("deadlines", "fails_when_late", "return REHOME_WAIT"),
    ("cancellation", "looks_once", "look at `time_left_ms` again"),
    ("cycles", "leaks_thread", "more threads; join them"),
    ("cycles", "leaks_descriptor", "more descriptors; close them"),
    ("cycles", "leaks_process", "more processes; end them"),
    ("cycles", "global_state", "keep all that a start makes in its own state"),
]
ALWAYS_RUN = ["exports", "description", "schema", "calls"]


# The pagers need a service, and test_pagers.py verifies each with one. test_contracts.py runs the suites.
@pytest.mark.parametrize("name", [name for name in BUNDLED if name not in PAGERS])
def test_a_bundled_plugin_passes(bench, cluster, name):
    configs = {"edge": {"listen": f"127.0.0.1:{cluster.free_port()}"},
               "router-haproxy": {"admin": [str(bench.root / "admin")], "boxes": {"verify": "127.0.0.1"}},
               "runtime-command": {"start": ["touch", "{dir}/up"], "stop": ["rm", "-f", "{dir}/up"],
                                   "status": ["sh", "-c", "test -e {dir}/up || exit 3"]}}
    options = ["--allow-effects", "--config", bench.file(configs[name])] if name in configs else []
    report = bench.verify(name, *options, "--no-suites", status=None)
    assert cases_with("failed", report) == {}
    suites = [case for case, why in cases_with("not_run", report).items() if why == "it was not asked for"]
    assert report["complete"] == (not suites), f"give {name} a config here: {cases_with('not_run', report)}"
    assert set(cases_with("not_run", report)) <= {*suites, "schema"} and report["not_called"] == []
    # A plugin that cannot even decode its sample has not been tried.
    undecoded = re.compile(r"in \w+: |\w+ is missing|the plugin threw")
    assert [call for call in report["calls"] if undecoded.match(call["reason"])] == []


def test_a_sound_plugin_passes_every_case_and_each_case_has_a_flaw_to_catch(bench):
    report = bench.verify(flawed("none"))
    assert (report["name"], report["version"], report["complete"]) == ("flawed", "1.2", True)
    assert set(cases_with("passed", report)) == {case for case, _, _ in FLAWS}
    assert len(report["cases"]) == len(cases_with("passed", report))


@pytest.mark.parametrize("case, flaw, finding", FLAWS, ids=[flaw for _, flaw, _ in FLAWS])
def test_a_flaw_is_found_by_its_case_with_what_to_mend(bench, case, flaw, finding):
    only = "calls" if case in ALWAYS_RUN else case
    report = bench.verify(flawed(flaw), "--case", only, status=1, timeout="5s")
    assert not report["ok"] and list(cases_with("failed", report)) == [case]
    assert finding in cases_with("failed", report)[case]


@pytest.mark.parametrize("name", ["sound_wrapper", "sound_landing"])
def test_a_wrapper_reaches_the_bundled_provider_under_every_host_that_it_accepts(bench, name):
    report = bench.verify(flawed(name), "--no-suites")
    assert {"shorter-structs", "longer-structs", "borrowing", "cycles"} < set(cases_with("passed", report))
    if name == "sound_wrapper":
        # It could read the object only if its write had reached the bundled store.
        assert [call["outcome"] for call in report["calls"] if call["hook"] == "store.get"] == ["ok"]


def test_a_plugin_may_be_only_a_service(bench):
    report = bench.verify(flawed("sound_service"))
    assert report["complete"] and cases_with("passed", report)["service"] == ""


@pytest.mark.parametrize("flaw, case, finding", [
    ("wraps_in_secret", "calls", "sealer calls `next` without saying so; declare REHOME_WRAPS"),
    ("wraps_in_abi_1_0", "description", "set `abi_minor` to 1"),
    ("endless_service", "service", "return once `time_left_ms` is 0"),
])
def test_a_flaw_in_the_use_of_abi_1_1_is_found(bench, flaw, case, finding):
    failed = cases_with("failed", bench.verify(flawed(flaw), "--case", "service", status=1, timeout="5s"))
    assert list(failed) == [case] and finding in failed[case]


@pytest.mark.parametrize("name, finding", [("no-symbol", "does not export rehome_plugin_entry"),
                                           ("other-major", "needs ABI 2."),
                                           ("newer-minor", "needs ABI 1.99"),
                                           ("short-struct", "sizeof(rehome_plugin)"),
                                           ("serial-store", "declare REHOME_REENTRANT")])
def test_what_the_loader_would_refuse_is_a_finding_and_is_never_called(bench, name, finding):
    report = bench.verify(fake(name), status=1)
    assert finding in cases_with("failed", report)["description"]
    assert cases_with("not_run", report)["cycles"] == "mend the findings of description first"


@pytest.mark.parametrize("length, finding", [(2, "not an ELF file"), (40, "cut short"), (5000, "cut short")])
def test_a_file_that_is_no_whole_library_is_a_finding(bench, length, finding):
    (bench.root / "cut.so").write_bytes(Path(flawed("none")).read_bytes()[:length])
    failed = cases_with("failed", bench.verify("cut.so", status=1))
    assert finding in failed["exports"] and "description" in failed


def test_a_case_that_could_not_be_run_says_why_and_is_not_counted_as_passed(bench):
    said = bench.run("verify", "router-haproxy").stdout
    assert "not run  it needs a config; give --config FILE" in said
    assert "3 passed, 0 failed, 15 not run; it is only partly verified" in said
    report = bench.verify(fake("failing-start"))
    assert not report["complete"] and "its licence server is down" in cases_with("not_run", report)["calls"]


def test_killing_the_command_in_a_hung_case_leaves_no_process_and_no_file(bench):
    command = [REHOME, "plugin", "verify", flawed("forks_and_hangs"), "--timeout", "1h"]
    with subprocess.Popen(command, env=bench.environment, stderr=subprocess.DEVNULL) as verifying:
        try:
            # The command, the supervisor, the case and its daemon.
            until(lambda: len(bench.processes()) >= 4)
        finally:
            verifying.kill()
    until(lambda: not bench.leftovers())


def test_a_pager_is_announced_and_gets_the_config_of_a_file_that_holds_only_that(bench):
    log = bench.root / "pages"
    done = bench.run("verify", flawed("none"), "--config", bench.file({"log": str(log)}), "--timeout", "1h")
    pages = log.read_text().splitlines()
    assert set(pages) == {"page verify.invalid "}
    assert f"up to {len(pages)} test pages may be sent" in done.stderr
    assert "Not called: before_cut" in done.stdout and "only partly verified" in done.stdout


@pytest.mark.parametrize("named", ["oncall", flawed("none")], ids=["entry", "path"])
def test_a_box_config_gives_only_the_entrys_config_and_the_box_is_left_alone(bench, named):
    log = bench.root / "pages"
    box = bench.box(plugins={"oncall": {"library": flawed("none"), "config": {"log": str(log)}}})
    before = snapshot(bench.root)
    bench.verify(named, "--config", box, "--allow-effects", "--case", "calls")
    assert f"before_cut verify.invalid {bench.scratch}/" in log.read_text()
    log.unlink()
    bench.verify("registry", "--config", box, "--case", "calls")
    assert snapshot(bench.root) == before


def test_a_config_that_breaks_the_schema_or_the_start_is_a_finding(bench):
    report = bench.verify(flawed("none"), "--config", bench.file({"lgo": "secret-word"}), status=1)
    assert "lgo" in cases_with("failed", report)["schema"] and "secret-word" not in json.dumps(report)
    report = bench.verify(flawed("none"), "--config", bench.file({"log": "absent/log"}), status=1)
    assert "it did not start (absent/log)" in cases_with("failed", report)["calls"]


def test_a_secret_reaches_the_plugin_and_is_in_no_report(bench):
    config = bench.file({"log": {"env": "PAGE_LOG"}})
    failed = cases_with("failed", bench.verify(flawed("none"), "--config", config, status=1))
    assert "config.yaml:2: " in failed["schema"] and "PAGE_LOG" in failed["schema"]
    bench.environment["PAGE_LOG"] = str(bench.root / "secret-word")
    bench.verify(flawed("none"), "--config", config, "--case", "calls")
    assert (bench.root / "secret-word").exists()
    bench.environment["PAGE_LOG"] = "absent/secret-word"
    report = bench.verify(flawed("none"), "--config", config, status=1)
    assert "[redacted]" in cases_with("failed", report)["calls"] and "secret-word" not in json.dumps(report)


def test_a_library_that_its_pin_refuses_is_not_loaded(bench):
    box = bench.box(plugins={"bomb": {"library": flawed("crash_on_load"), "sha256": "ab" * 32}})
    assert "is not the pinned library" in bench.run("verify", "bomb", "--config", box, status=2).stderr
    said = bench.run("list", "--config", box).stdout
    assert "is not the pinned library" in said and "crashed" not in said


def test_bad_usage_is_told_apart_from_a_finding(bench):
    twice = bench.box(plugins={name: {"library": flawed("none")} for name in ("one", "two")})
    (bench.root / "bad.yaml").write_text("log: a\nlog: b\n")
    for arguments, said in [(["registyr"], "did you mean 'registry'?"), (["./absent.so"], "no such file"),
                            (["registry", "--case", "cycle"], "did you mean 'cycles'?"),
                            (["registry", "--timeout", "soon"], "takes a duration"),
                            (["registry", "--config", "bad.yaml"], "bad.yaml:2: duplicate key"),
                            ([flawed("none"), "--config", twice], "one, two all load"),
                            ([flawed("no_reason"), "--config", twice], "no entry under 'plugins'")]:
        assert said in bench.run("verify", *arguments, status=2).stderr


def test_the_list_has_each_plugin_with_its_wiring_and_problems_and_survives_a_crash(bench):
    libraries = {"oncall": flawed("none"), "bomb": flawed("crash_on_load"), "gone": "./gone.so"}
    box = bench.box(plugins={name: {"library": path} for name, path in libraries.items()},
                    hooks={"page": ["oncall", "bomb"], "route": "oncall"})
    printed = json.loads(bench.run("list", "--config", box, "--json").stdout)
    listed = {each["plugin"]: each for each in printed}
    assert set(listed) == {*BUNDLED, *libraries}
    oncall = listed["oncall"]
    assert (oncall["name"], oncall["version"], oncall["library"]) == ("flawed", "1.2", flawed("none"))
    assert oncall["sha256"] == hashlib.sha256(Path(flawed("none")).read_bytes()).hexdigest()
    assert (oncall["provides"], oncall["wired"]) == (["before_cut", "page"], ["page"])
    assert len(oncall["problems"]) == 1 and "does not provide route" in oncall["problems"][0]
    assert "crashed" in listed["bomb"]["problems"][0] and listed["bomb"]["wired"] == ["page"]
    assert "gone.so" in listed["gone"]["problems"][0]
    assert "store.get" in listed["store-dir"]["wired"] and listed["router-haproxy"]["wired"] == []
    assert [name for name in BUNDLED if listed[name]["problems"]] == []
    assert "\nbomb: it crashed" in bench.run("list", "--config", box).stdout


def test_without_a_box_config_the_list_has_the_bundled_plugins(bench):
    done = bench.run("list")
    assert sorted(line.split()[0] for line in done.stdout.splitlines()[1:]) == BUNDLED
    assert "only the bundled plugins" in done.stderr
