"""The watch role: of all the agents that see something overdue, one pages."""
import pytest
from harness import HOST, matching, read_json, replace, until
from paged import Clock, Pager, await_beats, wired

IMPATIENT = {"heartbeat": "200ms", "silent_after": "2s"}


@pytest.fixture
def pager(cluster):
    return Pager(cluster, "oncall")


def watchers(cluster, pager, count=3, **config):
    boxes = [cluster.box(f"w-{n}", region="us", apps=None, **wired(pager)) for n in range(count)]
    for box in boxes:
        box.configure(**config)
        box.start()
    return boxes


def settle(boxes):
    for box in boxes:
        await_beats(box)


def test_of_three_watchers_one_pages_each_hour_of_an_overdue_release_and_resolves_it(cluster, live, pager):
    live.to_probing()
    live.b.stop()
    live.a.configure(hooks={"watch": "off"})
    cluster.verb("abort")
    clock = Clock(cluster, runs=True)
    boxes = watchers(cluster, pager, hooks=clock.hook, moves={"heartbeat": "200ms", "silent_after": "1d"})
    clock.turn(minutes=9)
    settle(boxes)
    assert not pager.calls()
    clock.turn(minutes=1)
    until(pager.taken)
    clock.turn(hours=1)
    until(lambda: len(pager.taken()) >= 3)
    for box in boxes:
        with box.away():
            pass
    settle(boxes)
    assert sorted((page["key"], page["level"]) for page in pager.taken()) == [
        (f"{HOST}/{live.id}/release-overdue/1", "incident"),
        (f"{HOST}/{live.id}/release-overdue/2", "incident"),
        (f"{HOST}/{live.id}/slow-close", "warning")]
    live.b.start()
    live.assert_only(live.a, [1])
    until(lambda: not matching(cluster.root, "w-*/data/outbox/pages/*"))
    assert sorted(pager.story()) == [("release-overdue", False)] * 2 + [("release-overdue", True)] * 2 + [
        ("slow-close", True)]


def test_with_the_store_down_the_source_pages_about_its_own_overdue_rollback(cluster, live):
    clock = Clock(cluster, runs=True)
    live.a.configure(hooks=clock.hook)
    live.to_probing()
    live.b.stop()
    cluster.verb("abort")
    until(lambda: live.phase("source") == "recovering")
    await_beats(live.a)
    cluster.store.rename(cluster.root / "away")
    clock.turn(minutes=10)
    until(lambda: live.pages("release-overdue"))


@pytest.mark.parametrize("has_round", [False, True])
def test_a_long_preparation_is_a_warning_only_with_no_usable_round(cluster, live, pager, has_round):
    if has_round:
        live.to_preparing()
    else:
        live.block(live.a, "sealer/replica.send")
        live.start()
    impatient = {"library": "watch", "config": {"preparing": "1ms"}}
    boxes = watchers(cluster, pager, 1, plugins={"watch": impatient})
    until(lambda: has_round or pager.taken())
    settle(boxes)
    assert pager.story() == ([] if has_round else [("no-round", True)])


@pytest.mark.thorough
def test_a_silent_holder_pages_once_across_restarts_and_again_only_if_the_pagers_box_dies(cluster, a, pager):
    a.kill()
    mute = cluster.box("mute", apps=None, moves=IMPATIENT).start()
    until(lambda: "no pager is wired" in mute.log())
    boxes = watchers(cluster, pager, 2, moves=IMPATIENT)
    (page,) = until(pager.taken)
    assert (page["rule"], page["level"], page["host"]) == ("silent-holder", "incident", HOST)
    assert f"box {a.name} has been silent" in page["subject"]
    (first,) = (box for box in boxes if box.name == page["box"])
    with first.away():
        pass
    settle(boxes)
    assert len(pager.taken()) == 1
    first.kill()
    until(lambda: len(pager.taken()) == 2)
    assert pager.taken()[1]["key"] == page["key"]
    a.configure(moves=IMPATIENT)
    a.start()
    first.start()
    until(lambda: not matching(cluster.root, "w-*/data/outbox/pages/*"))


def test_a_move_that_waits_for_a_silent_box_is_a_warning(cluster, a, b, pager):
    cluster.advance(b, "sealed")
    a.configure(moves=IMPATIENT, **wired(pager))
    b.kill()
    (page,) = until(pager.taken)
    assert page["rule"] == "silent-slot" and f"waits for box {b.name}" in page["subject"]


def test_a_box_whose_clock_is_behind_is_not_silent_while_it_beats(cluster, a, pager):
    yesterday = {"stub": "ok", "result": {"offset": -86_400_000}}
    a.configure(moves={"heartbeat": "100ms"}, hooks={"clock": yesterday})
    (box,) = watchers(cluster, pager, 1, moves={"heartbeat": "200ms", "silent_after": "4s"})
    await_beats(box, 20)
    assert not pager.calls()


def test_unreadable_claims_are_left_and_every_watcher_pages(cluster, a, pager):
    replace(cluster.store / "watch.json", '{"format": 99}')
    a.kill()
    boxes = watchers(cluster, pager, 2, moves=IMPATIENT)
    until(lambda: {page["box"] for page in pager.taken()} == {box.name for box in boxes})
    assert read_json(cluster.store / "watch.json") == {"format": 99} and "watch.json" in boxes[0].log()


@pytest.mark.parametrize("mood", [{"outcome": 2}, {"result": {"skipped": True}}])
def test_a_watcher_whose_pagers_do_not_take_a_page_leaves_it_to_another(cluster, a, pager, mood):
    a.kill()
    useless = Pager(cluster, "useless").be(**mood)
    cluster.box("first", apps=None, moves=IMPATIENT, **wired(useless)).start()
    until(useless.calls)
    boxes = watchers(cluster, pager, 2, moves=IMPATIENT)
    until(pager.taken)
    settle(boxes)
    assert pager.story() == [("silent-holder", True)]


@pytest.mark.parametrize("moves", [IMPATIENT, {}], ids=["silent", "declared lost at once"])
def test_a_stuck_box_that_dies_still_has_its_incident_paged_and_resolved(cluster, live, moves):
    live.a.configure(moves=moves)
    live.to_probing()
    (live.b.dir() / "app.db").rename(cluster.root / "vanished")
    cluster.verb("abort")
    key = until(lambda: live.pages("stuck"))[0]["key"]
    live.b.kill()
    until(lambda: not moves or len(live.pages("stuck")) == 2)
    live.resolve("target-lost")
    until(lambda: live.pages("stuck", firing=False))
    assert {page["key"] for page in live.pages("stuck") + live.pages("stuck", firing=False)} == {key}
