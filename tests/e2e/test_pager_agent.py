"""The bundled pagers behind a real agent and its outbox."""
import contextlib
import time
from datetime import datetime

from harness import HOST, editing, replace, until
from pagers import (COMMAND, PAGERS, Alertmanager, MailServer, Server, Service, config_for, hang,
                    service_for, status)


def wire(box, **configs):
    """Each keyword is a pager's name without its prefix."""
    plugins = {name: {"library": f"pager-{name}", "config": each} for name, each in configs.items()}
    box.configure(plugins=plugins, hooks={"page": list(configs)})


@contextlib.contextmanager
def incident(box):
    """The start check refuses the instance until the block ends."""
    box.run("instance", "stop", HOST)
    marker = box.home() / "marker.json"
    sound = marker.read_text()
    with editing(marker) as fields:
        fields["generation"] = 7
    box.run("instance", "start", HOST, status=1)
    yield
    replace(marker, sound)


def failed_delivery_of(box):
    """Waits for one that has failed."""
    def tried():
        return [each for listed in box.json("page", "list") for each in listed["pagers"] if each["reason"]]

    return until(tried)[0]


def test_an_alert_outlives_restarts_of_alertmanager_and_of_the_agent_and_then_resolves(cluster, a):
    with Alertmanager(cluster) as manager:
        wire(a, alertmanager=config_for("pager-alertmanager", manager.port, repeat="200ms"))
        with incident(a):
            [first] = until(manager.alerts)
            assert (first["labels"]["rule"], first["labels"]["host"]) == ("start-check", HOST)
            manager.kill()
            manager.start()
            until(manager.alerts)
            with a.away():
                manager.kill()
                manager.start()
                manager.notified.clear()
                assert manager.alerts() == []
            [again] = until(manager.alerts)
            assert (again["fingerprint"], again["startsAt"]) == (first["fingerprint"], first["startsAt"])
            until(lambda: manager.notified)
        until(lambda: manager.notified[-1]["status"] == "resolved")
        assert manager.alerts() == []


def test_an_incident_is_mailed_and_so_is_its_end(a):
    with MailServer() as server:
        wire(a, smtp=server.config())
        with incident(a):
            until(lambda: server.mails)
        until(lambda: len(server.mails) > 1)
        a.stop()
    fired, resolved = server.mails
    assert fired["Subject"].startswith(f"[INCIDENT] {HOST}: ")
    assert fired["References"] == resolved["References"]
    assert resolved["Subject"] == fired["Subject"].replace("INCIDENT", "RESOLVED")
    assert fired.get_content().splitlines()[-1] == COMMAND


def test_the_agent_waits_as_long_as_retry_after_asks_even_across_a_restart(a):
    with Service("pager-webhook", status(429, Retry_After=7200)) as busy, Service("pager-slack") as other:
        wire(a, webhook=busy.config(), slack=other.config())
        with incident(a):
            delivery = failed_delivery_of(a)
            a.stop()
            a.start()
        # By now the agent has sent all that it takes to be due.
        until(lambda: any(subject.startswith("[RESOLVED]") for subject, _ in other.shown))
        a.stop()
    [request] = busy.requests
    assert "answered 429" in delivery["reason"]
    assert datetime.fromisoformat(delivery["next_attempt"]).timestamp() > request.at + 7199


def test_a_service_that_hangs_does_not_hold_up_the_agents_shutdown(a):
    with Server(hang) as server:
        wire(a, webhook=config_for("pager-webhook", server.port, timeout="1h"))
        with incident(a):
            until(lambda: server.connections)
            began = time.monotonic()
            a.stop()
    assert time.monotonic() - began < 20


def test_page_test_reaches_the_service_of_every_pager(cluster):
    with contextlib.ExitStack() as stack:
        services = {name: stack.enter_context(service_for(name)) for name in PAGERS}
        wire(cluster.ops, **{name.removeprefix("pager-"): each.config() for name, each in services.items()})
        trials = cluster.ops.json("page", "test")
    assert {(trial["pager"], trial["outcome"]) for trial in trials} == {
        (name.removeprefix("pager-"), "ok") for name in PAGERS}
