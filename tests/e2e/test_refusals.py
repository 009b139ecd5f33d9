"""Every refusal: its code, its exit status, its HTTP status, and a store that is unchanged to the byte.

Real agents take one move through its states, and the store is copied in each. A case starts from a copy,
with no agent running, and spoils one thing.
"""

import http.client
import json
import shutil
from pathlib import Path

import pytest

from harness import HOST, Cluster, editing, merged, read_json, sample, snapshot

LONG_AGO = "2020-01-01T00:00:00Z"
START = ("start", "uk-1")


@pytest.fixture(scope="module")
def copies():
    cluster = Cluster()
    try:
        a, b = cluster.box("ie-1", region="ie").start(), cluster.box("uk-1", region="uk").start()
        cluster.box("ie-2", region="ie").start()
        a.create()
        token = cluster.ops.run("token", "create", "ops", "--role", "operator").stdout.strip()
        agents = [box for box in cluster.boxes if box.agent]
        for state in ("none", "stopping", "sealed", "landed", "open", "finishing"):
            if state != "none":
                cluster.advance(b, state)
            for box in agents:
                box.kill()
            shutil.copytree(cluster.store, cluster.root / "copies" / state)
            for box in agents:
                box.start()
        for box in agents:
            box.stop()
        yield cluster, token
    finally:
        cluster.close()


def change(pattern, **changes):
    def spoil(store):
        (path,) = store.glob(pattern)
        with editing(path) as document:
            document.update(
                {**merged(document, changes), **{key: None
                                                 for key in changes if changes[key] is None}})

    return spoil


def report(role, box, at=None, **findings):
    return change(f"moves/*/mv_*/{role}.{box}.json", findings=findings, **({"at": at} if at else {}))


def fleet(box, **changes):
    return change(f"fleet/{box}.json", **changes)


def app_on(box, **changes):
    return lambda store: fleet(box, apps=[{**read_json(store / f"fleet/{box}.json")["apps"][0], **changes}])(
                                               store)


def write(pattern, content):
    return lambda store: (next(store.glob(pattern), None) or store / pattern).write_text(content)


def remove(pattern):
    return lambda store: next(store.glob(pattern)).unlink()


def twin_of_target(store):
    (store / "fleet/uk-2.json").write_text(json.dumps({**read_json(store / "fleet/uk-1.json"), "box":
                                                       "uk-2"}))


def taken_lock(store):
    slot = {
        "host": "other.example.com", "move": "mv_1", "by": "somebody", "at":
        read_json(store / "fleet/ie-1.json")["at"]
    }
    (store / "lock.json").write_text(json.dumps({"format": 1, "slots": [slot]}))


def return_seal(store):
    next(store.glob("moves/*/*/seal.age")).with_name("return.age").write_text("x")


def unarmed(role, hook):
    return {"roles": {role: {"armed": False, "missing": [hook]}}}


def unguarded(box):
    return fleet(box, unguarded=[{"host": HOST, "advice": "add the guard"}])


def left_on_source(**left):
    return report("source", "ie-1", left=[{"box": "ie-1", "path": "/srv/x", "reason": "a socket", **left}])


# Code, HTTP status, state, request, what is spoilt (the store or the asker's config), and words of the error.
CASES = [
    ("invalid_destination", 400, "none", ("start", "../x"), None, "not a valid"),
    ("region_not_allowed", 400, "none", START, app_on("ie-1", regions=["ie", "us"]), "ie, us"),
    ("not_movable", 400, "none", START, app_on("ie-1", movable=False), "movable"),
    ("no_source_box", 400, "none", START, fleet("ie-1", forgotten=True), "ie-1"),
    ("no_data_store", 400, "none", START, fleet("uk-1", data_store=None), "are: ie"),
    ("no_instance", 404, "none", START, remove("records/*"), HOST),
    ("no_instance", 404, "none", ("abort",), change("records/*", wish="deleted"), HOST),
    ("mode_disabled", 409, "none", START, {"moves": {"modes": ["live"]}}, "moves.modes"),
    ("already_there", 409, "none", ("start", "ie-1"), None, "ie-1"),
    ("already_there", 409, "none", ("start", "ie"), None, "ie-1"),
    ("move_in_flight", 409, "stopping", START, None, "stopping"),
    ("too_many_moves", 409, "none", START, taken_lock, "other.example.com (mv_1, by somebody)"),
    ("fleet_unreadable", 409, "none", START, write("fleet/ie-2.json", "{"), "fleet/ie-2.json"),
    ("no_target_box", 409, "none", ("start", "mars"), None, "mars"),
    ("ambiguous_target", 409, "none", ("start", "uk"), twin_of_target, "uk-1, uk-2"),
    ("box_silent", 409, "none", START, fleet("uk-1", at=LONG_AGO), "uk-1"),
    ("box_silent", 409, "none", START, fleet("ie-2", at=LONG_AGO), "ie-2"),
    ("box_silent", 409, "none", START, fleet("uk-1", signed_off=True), "start its agent"),
    ("box_too_old", 409, "none", START, fleet("uk-1", protocols=[0]), "upgrade"),
    ("not_armed", 409, "none", START, fleet("uk-1", **unarmed("landing", "replica.apply")), "replica.apply"),
    ("not_armed", 409, "none", START, fleet("ie-2", **unarmed("sealer", "archive.send")), "archive.send"),
    ("not_armed", 409, "none", ("live", "uk-1"), fleet("uk-1", **unarmed("rollback", "x")), "--offline"),
    ("not_armed", 409, "none", ("live", "uk-1"), fleet("ie-1", **unarmed("rollback", "landing.db")), "ie-1"),
    ("key_mismatch", 409, "none", START, fleet("uk-1", key_fingerprint="other"), "key_file"),
    ("target_has_host", 409, "none", START, fleet("uk-1", hosts=[{"host": HOST}]), "uk-1"),
    ("app_unknown", 409, "none", START, fleet("uk-1", apps=[]), "ledger"),
    ("app_unknown", 409, "none", START, app_on("uk-1", problem="its user shop does not exist"), "user shop"),
    ("no_space", 409, "none", START, app_on("uk-1", free_bytes=10), "free some space"),
    ("no_space", 409, "none", START, app_on("uk-1", filled_by=["other"]), "port range"),
    ("box_cordoned", 409, "none", START,
     lambda store: (store / "cordons.json").write_text('{"format": 1, "boxes": ["uk-1"]}'), "uncordon uk-1"),
    ("not_guarded", 409, "none", START, unguarded("ie-1"), "box ie-1: add the guard"),
    ("not_guarded", 409, "none", ("live", "uk-1"), unguarded("uk-1"), "box uk-1: add the guard"),
    ("store_unproven", 409, "none", START, remove("proofs/*/*"), "have not proven"),
    ("store_unproven", 409, "none", START, change("proofs/ie-1/uk-1.json", flaw="locks fail"), "locks fail"),
    ("no_move", 409, "none", ("seal",), None, "not moving"),
    ("no_move", 409, "none", ("abort",), None, "not moving"),
    ("wrong_state", 409, "stopping", ("flip",), None, "move seal"),
    ("wrong_state", 409, "sealed", ("open",), None, "move flip"),
    ("wrong_state", 409, "landed", ("finish",), None, "move open"),
    ("wrong_state", 409, "open", ("seal",), None, "move finish"),
    ("not_stopped", 409, "stopping", ("seal",), remove("moves/*/*/source.ie-2.json"), "ie-2"),
    ("not_stopped", 409, "stopping", ("seal",), report("source", "ie-1", held=False), "ie-1"),
    ("not_stopped", 409, "stopping", ("seal",), report("source", "ie-1", fenced=False), "ie-1"),
    ("not_stopped", 409, "stopping", ("seal",), report("source", "ie-1", stopped=False), "ie-1"),
    ("not_stopped", 409, "stopping", ("seal",), fleet("ie-1", hosts=[{"host": HOST}]), "fleet entry"),
    ("not_stopped", 409, "stopping", ("seal",), write("moves/*/*/source.ie-1.json", "[]"), "ie-1"),
    ("not_stopped", 409, "stopping", ("seal",), change("moves/*/*/source.ie-1.json", box="ie-2"), "ie-1"),
    ("not_stopped", 409, "stopping", ("seal",),
     change("moves/*/*/source.ie-1.json", operation="mv_old"), "ie-1"),
    ("not_stopped", 409, "stopping", ("seal",), change("moves/*/*/source.ie-1.json", host="other"), "ie-1"),
    ("not_stopped", 409, "sealed", ("flip",), report("source", "ie-1", fenced=False), "ie-1"),
    ("not_stopped", 409, "landed", ("open",), report("source", "ie-2", stopped=False), "ie-2"),
    ("report_stale", 409, "stopping", ("seal",), report("source", "ie-1", at=LONG_AGO), "ie-1"),
    ("report_stale", 409, "sealed", ("flip",), report("source", "ie-2", at=LONG_AGO), "ie-2"),
    ("report_stale", 409, "landed", ("open",), report("sealer", "ie-1", at=LONG_AGO), "sealer"),
    ("report_stale", 409, "landed", ("open",), report("target", "uk-1", at=LONG_AGO), "target"),
    ("data_on_several_boxes", 409, "stopping", ("seal",),
     report("source", "ie-2", has_data=True), "ie-1, ie-2"),
    ("process_left", 409, "sealed", ("flip",), report("source", "ie-1", process_left=True), "process"),
    ("process_left", 409, "sealed", ("flip",), report("source", "ie-1", unfinished=True), "file operation"),
    ("process_left", 409, "landed", ("open",), report("source", "ie-1", process_left=True), "process"),
    ("seal_invalid", 409, "sealed", ("flip",), remove("moves/*/*/seal.age"), "missing"),
    ("seal_invalid", 409, "sealed", ("flip",),
     change("records/*", move={"sealer": "ie-2"}), "recorded sealer"),
    ("seal_invalid", 409, "sealed", ("flip",), change("records/*", account="other"), "another instance"),
    ("seal_invalid", 409, "landed", ("open",), write("moves/*/*/seal.age", "x"), "record cites"),
    ("tombstone_missing", 409, "landed", ("open",),
     report("sealer", "ie-1", tombstone="mv_old"), "tombstone"),
    ("items_not_ok", 409, "landed", ("open",),
     report("sealer", "ie-1", items=[{"id": "audit", "status": "failed"}]), "audit"),
    ("items_not_ok", 409, "landed", ("open",), report("target", "uk-1", items=[]), "warm-cache"),
    ("not_settled", 409, "open", ("finish",), report("target", "uk-1", phase="landed"), "opened"),
    ("not_settled", 409, "open", ("finish",), report("source", "ie-2", phase="stopped"), "parked"),
    ("not_settled", 409, "open", ("finish",), left_on_source(path=""), "stays behind"),
    ("not_settled", 409, "open", ("finish",), left_on_source(reason=""), "stays behind"),
    ("not_settled", 409, "finishing", ("finish",), report("sealer", "ie-1", phase="sealed"), "tombstone"),
    ("not_settled", 409, "finishing", ("finish",), report("source", "ie-1", phase="parked"), "row"),
    ("not_settled", 409, "stopping", ("finish",),
     change("records/*", move={"state": "reverting"}), "reverted"),
    ("already_open", 409, "open", ("abort",), None, "move it back"),
    ("already_open", 409, "finishing", ("abort",), None, "move it back"),
    ("no_move", 409, "none", ("resolve", "retry"), None, "not moving"),
    ("wrong_state", 409, "landed", ("resolve", "retry"), None, "not stuck"),
    ("wrong_state", 409, "open", ("resolve", "accept-difference"), None, "no failed audit"),
    ("already_open", 409, "finishing", ("resolve", "target-lost"), None, "finish the move"),
    ("already_returned", 409, "open", ("resolve", "target-lost"), return_seal, "returned its writes"),
    ("confirmation_needed", 409, "landed", ("resolve", "target-lost"), None, "no write is lost"),
    ("confirmation_needed", 409, "sealed", ("resolve", "source-lost"), None, "after the seal is lost"),
    ("store_unavailable", 502, "none", START, {"hooks": {"store.list": {"stub": "wait"}}}, "try again"),
    ("unreadable_object", 502, "sealed", ("abort",), change("records/*", move={"sealer": None}), "lacks"),
    ("unreadable_object", 502, "sealed", ("resolve", "source-lost"),
     change("records/*", move={"sealer": None, "state": "reverting"}), "lacks"),
    ("unreadable_object", 502, "stopping", ("abort",),
     change("records/*", move={"mode": "live", "state": "preparing"}), "lacks"),
    ("unreadable_object", 502, "none", START, write("records/*", "{"), f"records/{HOST}.json"),
    ("unreadable_object", 502, "none", START, change("records/*", host="other.example.com"), "another host"),
    ("unreadable_object", 502, "sealed", ("abort",), change("records/*", format=2), "upgrade rehome"),
    ("unreadable_object", 502, "none", START, write("lock.json", "{"), "lock.json"),
]
# Whatever refuses an offline start also refuses a stage.
CASES += [(code, status, state, ("stage", request[1]), spoil, words)
          for code, status, state, request, spoil, words in CASES if request[0] == "start"]


def prepared(copies, state, spoil):
    cluster, _ = copies
    shutil.rmtree(cluster.store)
    shutil.copytree(cluster.root / "copies" / state, cluster.store)
    # A slot is young, and a report fresh, by the clock of the copy.
    now = read_json(cluster.store / "fleet/ie-1.json")["at"]
    cluster.ops.configure(hooks=None, moves={"modes": None})
    cluster.ops.configure(hooks={"clock": {"stub": "ok", "result": {"now": now}}})
    if isinstance(spoil, dict):
        cluster.ops.configure(**spoil)
    elif spoil:
        spoil(cluster.store)
    return cluster


def command_for(verb, destination=None):
    if verb == "resolve":
        return ["move", "resolve", HOST, f"--{destination}"]
    if verb == "live":
        return ["move", "start", HOST, "--to", destination]
    return [
        "move", verb, HOST, *(["--to", destination] if destination else []),
        *(["--offline"] if verb == "start" else [])
    ]


def post(url, token, verb, destination=None):
    routes = {"live": "move", "start": "move/offline", "resolve": "move/resolve"}
    route = routes.get(verb, f"move/offline/{verb}")
    body = {"box" if "-" in destination else "region": destination} if destination else {}
    if verb == "resolve":
        body = {"resolution": destination.replace("-", "_")}
    connection = http.client.HTTPConnection(url.removeprefix("http://"))
    connection.request("POST", f"/v1/instances/{HOST}/{route}", json.dumps(body),
                       {"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def test_each_refusal_has_its_code_and_status_and_writes_nothing(copies):
    for code, status, state, request, spoil, words in sample(CASES, 25):
        case = f"{code} for {request} in {state}"
        cluster = prepared(copies, state, spoil)
        before = snapshot(cluster.store)
        refused = cluster.ops.json(*command_for(*request), status=1 if status == 502 else 3)
        assert list(refused) == ["code", "error"
                                 ] and refused["code"] == code and words in refused["error"], case
        answered, body = post(cluster.console(), copies[1], *request)
        cluster.children[-1].kill()
        cluster.children.pop().communicate()
        assert (answered, body["code"]) == (status, code), case
        assert snapshot(cluster.store) == before, case


def test_the_table_has_every_code_of_the_api():
    api = read_json(Path(__file__).parents[2] / "docs" / "openapi.json")
    documented = set(api["components"]["schemas"]["Refusal"]["properties"]["code"]["enum"])
    not_about_moves = {
        "invalid_request", "not_found", "already_exists", "wrong_box", "box_in_use", "invalid_config",
        "failed", "no_copy", "may_not_start"
    }
    assert {case[0] for case in CASES} == documented - not_about_moves


@pytest.mark.thorough
def test_the_unspoilt_copies_let_each_verb_through_and_status_agrees_with_the_gates(copies):
    for state, request in [("none", START), ("stopping", ("seal",)), ("sealed", ("flip",)),
                           ("landed", ("open",)), ("open", ("finish",)), ("finishing", ("finish",))]:
        assert prepared(copies, state, None).ops.json(*command_for(*request))["state"] != state
    for code, _, state, request, spoil, _ in CASES:
        if len(request) == 1 and request != ("abort",) and code not in ("no_move", "wrong_state"):
            cluster = prepared(copies, state, spoil)
            view = cluster.view()
            assert (view["next"], view["waiting"]) == (request[0], cluster.verb(request[0],
                                                                                status=3)["error"])

    cluster = prepared(copies, "sealed", remove("moves/*/*/sealer.ie-1.json"))
    assert cluster.verb("flip")["state"] == "landing", "the sealer's report never decides the flip"


def test_a_dry_run_lists_every_blocker_at_once(copies):
    cluster = prepared(copies, "none",
                       fleet("uk-1", at=LONG_AGO, key_fingerprint="other", apps=[], data_store=None))
    taken_lock(cluster.store)
    before = snapshot(cluster.store)
    plan = cluster.verb("run", "--to", "uk-1", "--offline", "--dry-run", status=3)
    assert [blocker["code"] for blocker in plan["blockers"]
            ] == ["too_many_moves", "box_silent", "key_mismatch", "app_unknown", "no_data_store"]
    assert snapshot(cluster.store) == before


def test_a_start_waits_a_moment_for_a_guard_that_was_just_added(copies):
    cluster = prepared(copies, "none", unguarded("uk-1"))
    cluster.ops.configure(trace=["store.list"])
    start = cluster.ops.spawn(*command_for(*START))
    # Each look lists the fleet, so by the second the first has found the service unguarded.
    assert all("store.list" in start.stderr.readline() for _ in range(2))
    fleet("uk-1", unguarded=[])(cluster.store)
    cluster.ops.configure(trace=None)
    start.communicate()
    assert (start.returncode, cluster.state()) == (0, "stopping")
