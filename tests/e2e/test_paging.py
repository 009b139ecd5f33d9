"""The outbox: a page gets to every pager, once, whatever fails."""
import contextlib
import errno
import os
import signal
import subprocess
from datetime import datetime, timedelta

import pytest
from harness import HOST, editing, matching, replace, until
from paged import Clock, Pager, await_beats, deliveries, refuse_start, wired

QUICK = {"heartbeat": "100ms"}
FIRED, RESOLVED = ("start-check", True), ("start-check", False)


@pytest.fixture
def pager(cluster, a):
    made = Pager(cluster, "oncall")
    a.configure(moves=QUICK, **wired(made))
    return made


@pytest.fixture
def clock(cluster, a):
    made = Clock(cluster)
    a.configure(hooks=made.hook)
    return made


def files(box):
    return matching(box.data, "outbox/pages/*/*")


def await_failure(box, tries, name="oncall"):
    """The wait that it then has before it."""
    def has_failed():
        delivery = deliveries(box).get(name, {})
        return delivery.get("tries") == tries and delivery["reason"] and delivery

    return datetime.fromisoformat(until(has_failed, f"try {tries}")["next_attempt"])


def test_an_incident_pages_once_is_resolved_and_then_leaves_the_outbox(a, pager):
    mend = refuse_start(a)
    (page,) = until(pager.taken)
    assert page == {
        "level": "incident", "host": HOST, "move": "", "box": a.name, "rule": "start-check", "firing": True,
        "key": f"{HOST}//start-check@{a.name}", "time": page["time"], "subject": page["subject"],
        "body": page["subject"].removeprefix(f"{HOST}: ") + f".\n\nrehome move status {HOST}"}
    until(lambda: deliveries(a)["oncall"]["status"] == "delivered")
    for end in (a.stop, a.kill):
        end()
        a.start().run("instance", "start", HOST, status=1)
    mend()
    until(lambda: a.serves() and not files(a))
    assert pager.story() == [FIRED, RESOLVED] and pager.taken()[1]["key"] == page["key"]
    assert a.run("page", "list").stdout == "the outbox is empty\n"
    refuse_start(a)
    until(lambda: pager.story() == [FIRED, RESOLVED, FIRED])


def test_a_refused_page_is_tried_again_after_waits_that_double_to_half_an_hour(a, pager, clock):
    pager.be(outcome=1)
    refuse_start(a)
    for tries, minutes in enumerate([1, 2, 4, 8, 16, 30, 30], 1):
        until(lambda: len(pager.calls()) == tries)
        assert await_failure(a, tries) == clock.now() + timedelta(minutes=minutes)
        clock.turn(minutes=minutes, seconds=-1)
        if tries == 3:
            a.kill()
            a.start()
        await_beats(a)
        assert len(pager.calls()) == tries
        pager.be(outcome=tries % 3 + 1 if tries < 7 else 0)
        clock.turn(seconds=1)
    until(lambda: pager.story() == [FIRED])
    assert len(pager.calls()) == 8


def test_a_pager_that_asks_for_a_pause_gets_it_even_at_a_reload(a, pager, clock):
    pager.be(outcome=1, result={"retry_after": 600_000})
    refuse_start(a)
    assert await_failure(a, 1) == clock.now() + timedelta(minutes=10)
    pager.be()
    clock.turn(minutes=9)
    a.rewire()
    await_beats(a)
    assert not pager.taken()
    clock.turn(minutes=1)
    until(pager.taken)


def test_a_script_can_ask_for_a_pause_too(a, clock):
    a.configure(hooks={"page": {"exec": ["/bin/sh", "-c", "echo '{\"retry_after\": 300000}'; exit 75"]}})
    refuse_start(a)
    assert await_failure(a, 1, "the script /bin/sh") == clock.now() + timedelta(minutes=5)


def test_a_pager_that_asks_hears_a_page_again_across_restarts_until_it_is_resolved(a, pager):
    pager.be(result={"repeat_after": 100})
    mend = refuse_start(a)
    until(lambda: len(pager.taken()) > 2)
    with a.away():
        before = len(pager.taken())
    until(lambda: len(pager.taken()) > before)
    mend()
    until(lambda: pager.story().count(RESOLVED) > 1)
    pager.be()
    until(lambda: not files(a))
    assert pager.story() == sorted(pager.story(), reverse=True)


def test_with_one_pager_down_and_one_hanging_the_third_gets_the_page_once_and_they_get_it_later(a, clock):
    down, hanging, up = (Pager(a.cluster, name) for name in ("down", "hanging", "up"))
    a.configure(moves=QUICK, **wired(down.be(outcome=1), hanging.be(hang=True), up))
    mend = refuse_start(a)
    until(up.taken)
    await_failure(a, 1, "down")
    mend()
    until(lambda: up.story() == [FIRED, RESOLVED])
    (listed,) = a.json("page", "list")
    assert listed["pending"] and listed["resolved_at"]
    assert ["start-check", "firing", "down", "pending", "1"] in [
        line.split()[2:7] for line in a.run("page", "list").stdout.splitlines()]
    down.be()
    hanging.be()
    clock.turn(minutes=1)
    until(lambda: not files(a))
    assert down.story() == hanging.story() == up.story() == [FIRED, RESOLVED]


@pytest.mark.parametrize("point, times", [("core.page.attempt", 1), ("core.page.sent", 2)])
def test_a_crash_around_a_send_loses_no_page_and_repeats_it_under_one_key(a, pager, clock, point, times):
    a.with_faults()
    replace(a.faults / "kill", f"{point} 1")
    refuse_start(a)
    assert a.agent.wait() == -signal.SIGKILL
    assert deliveries(a)["oncall"]["tries"] == 1
    clock.turn(minutes=1)
    a.start()
    until(lambda: deliveries(a)["oncall"]["status"] == "delivered")
    assert [page["key"] for page in pager.taken()] == [f"{HOST}//start-check@{a.name}"] * times


def test_pages_go_out_while_the_store_is_down_even_after_a_restart(cluster, a, pager, clock):
    pager.be(outcome=1)
    refuse_start(a)
    await_failure(a, 1)
    cluster.store.rename(cluster.root / "away")
    with a.away():
        pager.be()
        clock.turn(minutes=1)
    until(lambda: deliveries(a)["oncall"]["status"] == "delivered")
    assert pager.story() == [FIRED]


@contextlib.contextmanager
def full(folder):
    with pytest.raises(OSError) as refused:
        (folder / "filler").write_bytes(os.urandom(1 << 20))
    assert refused.value.errno == errno.ENOSPC
    yield
    (folder / "filler").unlink()


@contextlib.contextmanager
def read_only(folder):
    subprocess.run(["mount", "-o", "remount,ro", folder], check=True)
    yield
    subprocess.run(["mount", "-o", "remount,rw", folder], check=True)


@contextlib.contextmanager
def no_folder(folder):
    replace(folder / "pages", "")
    yield
    (folder / "pages").unlink()


@pytest.mark.parametrize("failing", [full, read_only, no_folder])
def test_without_its_disk_a_page_goes_out_once_and_is_recorded_when_the_disk_is_back(a, clock, failing):
    folder = a.data / "outbox"
    down, up = Pager(a.cluster, "down").be(outcome=1), Pager(a.cluster, "up")
    a.configure(moves=QUICK, **wired(down, up))
    if failing is not no_folder:
        a.cluster.mount(folder, "64k")
    with failing(folder):
        refuse_start(a)
        until(lambda: up.taken() and "down did not take" in a.log())
        a.run("instance", "start", HOST, status=1)
        await_beats(a)
        assert len(down.calls()) == 1 and not files(a) and "in memory only" in a.log()
        clock.turn(minutes=1)
        until(lambda: len(down.calls()) == 2)
    assert await_failure(a, 2, "down") == clock.now() + timedelta(minutes=2)
    assert deliveries(a)["up"]["status"] == "delivered"
    a.kill()
    down.be()
    clock.turn(minutes=2)
    a.start()
    until(down.taken)
    assert up.story() == down.story() == [FIRED]


def test_an_unreadable_file_is_listed_and_left_and_silences_no_page(a, pager):
    file = a.data / "outbox" / "pages" / HOST / "none.start-check.json"
    replace(file, "{")
    refuse_start(a)
    a.run("instance", "start", HOST, status=1)
    assert f"{file}" in a.run("page", "list").stdout and a.json("page", "list")[0]["problem"]
    until(pager.taken)
    assert file.read_text() == "{"
    file.unlink()
    until(file.exists)
    assert pager.story() == [FIRED]


@pytest.mark.parametrize("spoil, words", [
    (lambda box: replace(box.home() / "marker.json", "{"), "[path] is unreadable"),
    (lambda box: box.dir().rename(box.root / "aside"), "its directory [path] is missing"),
], ids=["marker", "directory"])
def test_a_page_leaves_a_path_to_the_log(cluster, a, pager, spoil, words):
    a.run("instance", "stop", HOST)
    spoil(a)
    a.run("instance", "start", HOST, "--no-wait")
    (page, ) = until(pager.taken)
    assert str(cluster.root) not in str(page) and words in page["subject"]
    assert any("paging oncall" in line and str(a.home()) in line for line in a.log().splitlines())


def test_with_no_pager_the_log_warns_once_and_nothing_is_kept(a):
    refuse_start(a)
    for _ in range(2):
        a.run("instance", "start", HOST, status=1)
    assert a.log().count("no pager is wired") == 1 and not files(a)
    assert a.refusal("page", "test")["code"] == "not_armed"


def test_an_offline_move_that_is_closed_while_its_source_is_away_still_warns_once(cluster, a, b, pager):
    b.configure(**wired(pager))
    cluster.advance(b, "sealed")
    cluster.verb("abort")
    cluster.await_gate()
    a.kill()
    last = cluster.verb("finish")["last"]
    a.start()
    until(lambda: pager.taken() and not files(a))
    with a.away():
        pass
    await_beats(a)
    assert [(page["rule"], page["level"], page["move"]) for page in pager.taken()] == [
        ("reverted", "warning", last["id"])]


def test_a_move_goes_through_its_pause_while_a_pager_hangs_on_its_page(cluster, a, b, pager):
    pager.be(hang=True)
    a.configure(hooks={"page": {"plugin": "oncall", "timeout": "1h"}})
    with open(a.dir() / "app.db", "rb"):
        cluster.verb("start", "--to", b.name)
        until(pager.calls)
    until(lambda: cluster.state() == "none")
    assert b.entries() == [1] and deliveries(a)["oncall"]["status"] == "pending" and len(pager.calls()) == 1
    pager.be()
    until(lambda: pager.story() == [("stray-process", True), ("stray-process", False)])


def test_page_test_shows_each_pagers_result_and_resolves_what_it_raised(cluster):
    box = cluster.ops
    up, down, picky = (Pager(cluster, name) for name in ("up", "down", "picky"))
    box.configure(**wired(up, down.be(outcome=2), picky.be(result={"skipped": True})))
    trials = box.json("page", "test", status=1)
    assert [(each["pager"], each["firing"], each["outcome"]) for each in trials] == [
        ("up", True, "ok"), ("up", False, "ok"), ("down", True, "fail"), ("picky", True, "skipped")]
    assert "it is down" in box.run("page", "test", status=1).stdout
    down.be()
    box.run("page", "test", "--level", "warning")
    box.run("page", "test", "--keep-firing")
    assert [(page["level"], page["firing"]) for page in down.taken()] == [
        ("warning", True), ("incident", True)]
    assert down.taken()[1]["key"] == up.taken()[1]["key"] and not files(box)
    assert "incident or warning" in box.run("page", "test", "--level", "loud", status=2).stderr
    box.configure(hooks={"page": ["picky"]})
    box.run("page", "test", status=1)


def test_a_stray_that_comes_back_pages_once_more_and_stays_open_until_the_move_ends(cluster, a, b, pager):
    cluster.verb("start", "--to", b.name, "--offline")
    for _ in range(3):
        with open(a.dir() / "app.db", "rb"):
            until(lambda: f"process {os.getpid()} " in cluster.view()["waiting"])
        cluster.await_gate()
    until(lambda: [firing for _, firing in pager.story()] == [True, False, True])
    cluster.verb("follow")
    until(lambda: [firing for _, firing in pager.story()] == [True, False, True, False])


def test_a_reload_leaves_a_send_to_an_unchanged_pager_alone(a, pager):
    pager.be(hang=True)
    refuse_start(a)
    until(pager.calls)
    a.rewire()
    await_beats(a)
    pager.be()
    until(lambda: deliveries(a)["oncall"]["status"] == "delivered")
    assert len(pager.calls()) == 1


def test_an_app_that_a_reboot_in_a_store_outage_leaves_down_is_an_incident(cluster, a, pager):
    pid = a.json("instance", "show", HOST)["pid"]
    with a.away():
        os.kill(pid, signal.SIGKILL)
        with editing(a.home() / "marker.json") as marker:
            marker.update(checked_in_boot="an earlier boot", had_standby=True)
        a.write_config(moves={"deadlines": {"outage": "1ms"}})
        cluster.store.rename(cluster.root / "away")
    assert "cannot be made" in until(pager.taken)[0]["subject"]
    (cluster.root / "away").rename(cluster.store)
    until(lambda: a.serves() and pager.story() == [FIRED, RESOLVED])
