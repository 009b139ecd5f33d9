"""A reboot of either box in the middle of a move, in good order or by a power cut."""
import pytest

from guide import Guide, orders
from harness import until

pytestmark = [pytest.mark.parametrize("side", ["old", "new"]),
              pytest.mark.parametrize("cut", [False, True], ids=["orderly", "power-cut"])]


def test_an_offline_move_outlasts_a_reboot_in_each_state(site, side, cut):
    guide = Guide(site, "state-directory")
    machine = getattr(guide, side)
    guide.move("start", "--to new-1 --offline")
    for state, verb in [("stopping", "seal"), ("sealed", "flip"), ("landed", "open")]:
        until(lambda: (view := guide.move("status"))["state"] == state and not view["waiting"], state)
        machine.reboot(cut)
        assert [each.show("shop.service", "MainPID") for each in guide.both] == ["0", "0"]
        guide.move(verb, "--wait")
    machine.reboot(cut)
    assert guide.move("follow")["last"]["outcome"] == "done"
    guide.assert_only(guide.new, [1])


def test_a_live_move_outlasts_a_reboot_while_it_prepares(site, side, cut):
    guide = Guide(site, "state-directory")
    hold_up = "hooks: {before_cut: {exec: [sh, -c, 'test -e /go || exit 75']}}"
    guide.configure(guide.old, "\napps:", f"\n{hold_up}\napps:")
    guide.move("start", "--to new-1")
    until(lambda: "cleared the cut: " in guide.move("status")["waiting"])
    getattr(guide, side).reboot(cut)
    guide.assert_only(guide.old, [1])
    guide.old.write("/go", "")
    assert guide.move("follow")["last"]["outcome"] == "done"
    guide.assert_only(guide.new, [1, 2])


def test_a_write_on_probation_outlasts_a_reboot_and_the_rollback(site, side, cut):
    guide = Guide(site, "state-directory")
    guide.configure(guide.new, "/healthz}", "/healthz, soak: 1h}")
    guide.move("start", "--to new-1")
    until(lambda: orders(guide.new) == [1])
    assert orders(guide.new, 2) == [1, 2]
    getattr(guide, side).reboot(cut)
    # The target's reboot may have ended the probation already.
    guide.move("abort", status=None)
    guide.await_state("none")
    assert guide.move("status")["last"]["outcome"] == "rolled_back"
    guide.assert_only(guide.old, [1, 2])
