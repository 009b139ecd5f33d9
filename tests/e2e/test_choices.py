"""What the console offers for a move, and that an offer is taken only as it was made."""
import json

import pytest

from harness import HOST, until
from test_sessions import Console, token_for

LOST = ["target_lost", "source_lost"]


@pytest.fixture
def desk(cluster):
    class Desk:
        console = Console(cluster)
        bearer = {}

        def ask(self, method, body=None):
            self.bearer = self.bearer or {"Authorization": "Bearer " + token_for(cluster)}
            status, _, answer = self.console.ask(method, f"/v1/instances/{HOST}/move/choices",
                                                 body and json.dumps(body), **self.bearer)
            return status, json.loads(answer)

        def offers(self):
            return {choice["name"]: choice for choice in self.ask("GET")[1]}

        def take(self, choice):
            status, answer = self.ask("POST", choice)
            return status, answer.get("code") or answer["state"]

    return Desk()


def test_an_offline_move_offers_each_verb_only_while_its_gate_is_open(cluster, a, b, desk):
    assert desk.offers() == {}
    a.kill()
    cluster.verb("start", "--to", b.name, "--offline")
    assert list(desk.offers()) == ["abort", *LOST]
    a.start()
    for state, names in [("stopping", ["seal", "abort", *LOST]), ("sealed", ["flip", "abort", *LOST]),
                         ("landed", ["open", "abort", *LOST]), ("open", ["finish", "source_lost"])]:
        cluster.advance(b, state)
        assert list(offers := desk.offers()) == names
    assert desk.take(offers["finish"]) == (202, "finishing")
    cluster.await_gate()
    assert desk.take(offers["finish"]) == (409, "wrong_state")


def test_a_loss_that_has_grown_since_it_was_shown_is_not_accepted(live, desk):
    live.b.configure(app={"health": {"soak": "1h"}})
    live.to_landing()
    harmless, abort = desk.offers()["target_lost"], desk.offers()["abort"]
    assert "no write is lost" in harmless["loss"]
    live.b.start()
    until(live.b.serves)
    live.b.write(2)
    assert desk.take(harmless) == (409, "wrong_state")
    assert desk.take(abort) == (202, "rolling_back")
    live.assert_only(live.a, [1, 2])


def test_an_abort_of_a_staged_copy_does_not_abort_a_later_move(cluster, a, b, desk):
    cluster.verb("stage", "--to", b.name)
    (drop, ) = desk.offers().values()
    cluster.verb("start", "--to", b.name, "--offline")
    assert desk.take(drop) == (409, "wrong_state") and cluster.state() == "stopping"
    assert desk.take({"name": "abort", "mark": ""}) == (400, "invalid_request")


def test_no_other_box_is_declared_lost_than_the_one_that_was_vouched_for(cluster, a, b, desk):
    bystander = cluster.box("ie-2", region="ie").start()
    cluster.verb("start", "--to", b.name, "--offline")
    with bystander.away():
        offer = desk.offers()["source_lost"]
    assert "ie-2 is off" in offer["loss"]
    assert desk.take(offer) == (409, "wrong_state") and cluster.view()["lost"] == []


def test_a_failed_audit_offers_a_retry_and_its_acceptance(live, desk):
    live.to_open()
    (live.a.dir() / "late").write_text("after the seal")
    live.a.start()
    live.await_stuck()
    offers = desk.offers()
    assert list(offers) == ["retry", *LOST, "accept_difference"] and offers["retry"]["loss"] == ""
    assert desk.take(offers["accept_difference"])[0] == 202
    assert live.end()["outcome"] == "done"
