"""What each pager says to its service. Alertmanager and the mail server are real."""
import base64
import re
import time
from datetime import datetime

import pytest

from harness import HOST, PATIENCE, until
from pagers import (SECRET, Alertmanager, Authority, MailServer, Server, Service, config_for, deliver,
                    page, send, signature_of, stamp)

SMTP, ALERTMANAGER = "pager-smtp", "pager-alertmanager"
LOGIN = {"username": "rehome", "password": "open sesame"}


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


def requests_for(name, *pages, **config):
    with Service(name) as service:
        for each in pages:
            deliver(name, service.config(**config), each)
    return service.requests


def test_the_check_that_every_webhook_passes_here_agrees_with_the_standards_own_vector():
    assert signature_of("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330,
                        b'{"test": 2432232314}') == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_a_webhook_holds_the_whole_page():
    fields = page(time="2026-01-02T03:04:05.060Z")
    [request] = requests_for("pager-webhook", fields)
    assert request.json() == {"type": "page.firing", "timestamp": fields.pop("time"), "data": fields}


def test_a_webhooks_id_is_the_same_on_a_retry_and_new_when_the_cause_ends_or_comes_back():
    first = page(time=stamp(3600))
    requests = requests_for("pager-webhook", first, first, {**first, "firing": False}, page())
    ids = [request.headers["webhook-id"] for request in requests]
    assert ids[0] == ids[1] and len(set(ids)) == 3 and requests[2].json()["type"] == "page.resolved"


def test_a_webhook_is_signed_with_each_secret_of_a_rotation():
    secrets = [SECRET] + ["whsec_" + base64.b64encode(bytes(range(size))).decode() for size in (24, 32, 64)]
    [request] = requests_for("pager-webhook", page(), secret=secrets)
    signed = request.headers["webhook-id"], request.headers["webhook-timestamp"], request.body
    assert request.headers["webhook-signature"].split(" ") == [signature_of(one, *signed) for one in secrets]


def test_pagerduty_is_triggered_and_resolved_under_one_key():
    fired, resolved, warned = (request.json() for request in requests_for(
        "pager-pagerduty", page(), page(firing=False), page(level="warning", subject="")))
    assert resolved == {"routing_key": "R" * 32, "event_action": "resolve", "dedup_key": page()["key"]}
    assert (fired["dedup_key"], fired["payload"]["source"]) == (page()["key"], HOST)
    assert [event["payload"]["severity"] for event in (fired, warned)] == ["critical", "warning"]


def test_keys_that_are_too_long_for_pagerduty_stay_apart():
    one, two = ("h" * 253 + "/mv_1/stuck/" + n for n in "12")
    requests = requests_for("pager-pagerduty", page(key=one), page(key=one, firing=False), page(key=two))
    fired, resolved, other = (request.json()["dedup_key"] for request in requests)
    assert fired == resolved != other


def test_slack_gets_no_mention_link_or_markup():
    words = "@here <!channel> <@U1> (@everyone) <https://pager.test|x> &lt;"
    [request] = requests_for("pager-slack", page(subject=words, body=f"{words}\n\nssh root@ie-1"))
    safe = ("@\u2060here &lt;!channel&gt; &lt;@\u2060U1&gt; (@\u2060everyone) "
            "&lt;https://pager.test|x&gt; &amp;lt;")
    assert request.json() == {
        "text": f"[INCIDENT] {safe}\n{safe}\n\nssh root@ie-1", "mrkdwn": False, "parse": "none",
        "link_names": False, "unfurl_links": False, "unfurl_media": False}


def test_ntfy_gets_a_priority_and_a_title_for_each_kind_of_page():
    requests = requests_for("pager-ntfy", page(), page(level="warning"), page(firing=False),
                            priority={"warning": 4})
    assert {each.target for each in requests} == {"/on-call"}
    assert [(each.headers["X-Priority"], each.headers["X-Title"].split()[0]) for each in requests] == [
        ("5", "[INCIDENT]"), ("4", "[WARNING]"), ("2", "[RESOLVED]")]


def seconds_until(written):
    return datetime.fromisoformat(written).timestamp() - time.time()


def test_an_incident_fires_in_a_real_alertmanager_and_resolves_there(cluster):
    firing = page(time=stamp(60), move="", subject=b"stuck \xff\0")
    with Alertmanager(cluster) as manager:
        config = config_for(ALERTMANAGER, manager.port, labels={"team": "db"})
        for _ in range(2):
            assert deliver(ALERTMANAGER, config, firing).result == {"repeat_after": 60_000}
        [alert] = manager.alerts()
        assert alert["labels"] == {"alertname": "rehome-stuck", "severity": "critical", "host": HOST,
                                   "rule": "stuck", "key": firing["key"], "team": "db"}
        assert alert["annotations"]["description"] == firing["body"]
        assert seconds_until(alert["endsAt"]) > 29 * 86400
        until(lambda: manager.notified)
        deliver(ALERTMANAGER, config, page(firing=False, move="", box="uk-1"))
        assert manager.alerts() == []
        until(lambda: manager.notified[-1]["status"] == "resolved")
    assert datetime.fromisoformat(manager.notified[-1]["startsAt"]) == datetime.fromisoformat(firing["time"])


@pytest.mark.parametrize("fields, age, ends_in, repeats", [
    ({}, 90 * 86400, 30 * 86400, True),
    ({"firing": False}, 0, 0, True),
    ({"firing": False}, 300, -300, False),
    ({"level": "warning"}, 0, 3600, True),
    ({"level": "warning"}, 2700, 900, False),
    ({"level": "warning"}, 86400, 900, False),
])
def test_an_alert_is_repeated_while_it_matters_and_a_late_warning_is_heard(fields, age, ends_in, repeats):
    with Service(ALERTMANAGER) as service:
        config = service.config(url=f"http://127.0.0.1:{service.port}/behind/", repeat="1m30s")
        answer = deliver(ALERTMANAGER, config, page(time=stamp(age), **fields))
    [request] = service.requests
    assert answer.result == ({"repeat_after": 90_000} if repeats else None)
    assert request.target == "/behind/api/v2/alerts"
    assert ends_in - PATIENCE < seconds_until(request.json()[0]["endsAt"]) <= ends_in


@pytest.mark.parametrize("mechanism", ["PLAIN", "LOGIN"])
def test_mail_goes_by_starttls_unless_told_otherwise_and_logs_in_after_it(ca, mechanism):
    with MailServer(tls_context=ca.server(), require_starttls=True, auth_required=True,
                    auth_exclude_mechanism={"PLAIN", "LOGIN"} - {mechanism}) as server:
        config = server.config(tls=None, ca_file=ca.file, to=["a@example.com", "b@example.org"], **LOGIN)
        deliver(SMTP, config, page(time="2026-01-02T03:04:05Z"))
        wrong = send(SMTP, {**config, "password": "guess"})
    [mail] = server.mails
    assert mail.was_encrypted and server.logins == [mechanism] * 2
    assert (mail.envelope.mail_from, mail.envelope.rcpt_tos) == (config["from"], config["to"])
    assert [each.addr_spec for each in mail["To"].addresses] == config["to"]
    assert mail["Subject"] == "[INCIDENT] " + page()["subject"]
    assert mail["Date"] == "Fri, 02 Jan 2026 03:04:05 +0000"
    assert wrong.outcome == "fail" and "535 to the login" in wrong.reason


def test_mail_goes_by_implicit_tls(ca):
    with MailServer(implicit_tls=ca.server(), auth_require_tls=False) as server:
        deliver(SMTP, server.config(tls="implicit", ca_file=ca.file, to="a@example.com", **LOGIN))
    assert server.mails[0].was_encrypted and server.logins == ["PLAIN"]


def test_a_password_goes_in_the_clear_only_when_that_is_allowed_in_so_many_words():
    with MailServer(auth_require_tls=False) as server:
        answer = send(SMTP, server.config(tls=None, allow_cleartext_login=True, **LOGIN))
        assert "does not offer STARTTLS" in answer.reason and server.logins == server.mails == []
        deliver(SMTP, server.config(allow_cleartext_login=True, **LOGIN))
    assert server.logins == ["PLAIN"]


@pytest.mark.parametrize("tls, option", [("starttls", "tls_context"), ("implicit", "implicit_tls")])
def test_a_mail_server_with_the_wrong_certificate_gets_neither_password_nor_mail(ca, tmp_path, tls, option):
    with MailServer(auth_require_tls=False, **{option: ca.server()}) as server:
        misnamed = send(SMTP, server.config(tls=tls, host="other.test", ca_file=ca.file, **LOGIN))
        untrusted = send(SMTP, server.config(tls=tls, ca_file=Authority(tmp_path).file, **LOGIN))
    assert "for another host" in misnamed.reason and "not trusted" in untrusted.reason
    assert server.logins == server.mails == []


def scripted(*replies, **config):
    """Sends to a server that greets and then gives one reply to each line. Gives the answer and the lines."""
    heard = []

    def converse(_, peer):
        peer.sendall(b"220 Hello\r\n")
        with peer.makefile("rb") as lines:
            script = iter(replies)
            for line in lines:
                heard.append(line.decode().strip())
                peer.sendall(next(script, "").format(line=heard[-1]).encode())

    with Server(converse) as server:
        return send(SMTP, config_for(SMTP, server.port, helo="ie-1", **config)), heard


@pytest.mark.parametrize("reply, words", [("454 Not now\r\n", "454 to STARTTLS"),
                                          ("220 Go on\r\n250 AUTH PLAIN\r\n", "sent more in the clear")])
def test_a_starttls_that_is_refused_or_tampered_with_ends_the_attempt(reply, words):
    answer, heard = scripted("250-Hello\r\n250 STARTTLS\r\n", reply, tls=None, **LOGIN)
    assert words in answer.reason and heard == ["EHLO ie-1", "STARTTLS"]


def test_a_login_that_the_server_quotes_is_in_no_cause():
    answer, _ = scripted("250-Hello\r\n250 AUTH=PLAIN\r\n", "500 What is {line}?\r\n",
                         allow_cleartext_login=True, **LOGIN)
    assert answer.cause == "What is AUTH PLAIN [redacted]?"


def test_the_mails_of_one_cause_form_a_thread_and_only_a_retry_repeats_an_id():
    first = page(time=stamp(60))
    with MailServer() as server:
        for each in (first, first, page(firing=False), page(), page(key="another")):
            deliver(SMTP, server.config(), each)
    ids, threads = ([mail[name] for mail in server.mails] for name in ("Message-ID", "References"))
    assert ids[0] == ids[1] and len(set(ids)) == 4 and re.fullmatch(r"<[\w.]+@example.com>", ids[0])
    assert len(set(threads[:4])) == 1 and threads[4] != threads[0] == server.mails[2]["In-Reply-To"]
    assert server.mails[2]["Subject"].startswith("[RESOLVED] ")


def test_dots_spaces_and_long_lines_arrive_as_they_were():
    body = ".\n..\n.hidden\nend \n=41\n" + "." * 2000 + "\n.\nQUIT"
    with MailServer() as server:
        deliver(SMTP, server.config(), page(body=body))
    assert server.mails[0].get_content().splitlines() == body.splitlines()


@pytest.mark.parametrize("to, outcome, words, arrives", [
    (["gone", "here"], "ok", "550 to the recipient gone@", True),
    (["full", "here"], "wait", "452 to the recipient full@", True),
    (["gone"], "fail", "550 to the recipient gone@", False),
])
def test_a_bad_recipient_keeps_the_mail_from_no_other(to, outcome, words, arrives):
    with MailServer(refusals={"gone@example.com": "550 Who?", "full@example.com": "452 Later"}) as server:
        answer = send(SMTP, server.config(to=[f"{name}@example.com" for name in to]))
    assert answer.outcome == outcome and words in answer.reason + answer.log
    assert [mail.envelope.rcpt_tos for mail in server.mails] == [["here@example.com"]] * arrives


def test_a_recipient_who_is_always_put_off_does_not_have_the_others_mailed_for_ever():
    with MailServer(refusals={"full@example.com": "452 Later"}) as server:
        config = server.config(to=["full@example.com", "here@example.com"])
        answer = send(SMTP, config, page(time="2020-01-01T00:00:00Z"))
    assert answer.outcome == "ok" and "452" in answer.log and len(server.mails) == 1
