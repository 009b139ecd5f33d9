"""What all the bundled pagers have in common: config, HTTP, deadlines and TLS."""
import base64
import json
import os
import re
import signal
import socket
import time
from email.utils import formatdate
from pathlib import Path

import pytest
import yaml

from harness import BUILD, PATIENCE, rehome, until
from pagers import (CANCELLED, COMMAND, HTTP_PAGERS, PAGERS, SECRET, Authority, Sending, Server, Service,
                    config_for, deliver, dripping, hang, page, reset, saying, send, service_for, status)

WEBHOOK = "pager-webhook"
TIMED_OUT = "the service did not answer within the `timeout`"


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


def test_these_tests_know_every_bundled_pager():
    assert sorted(path.stem for path in BUILD.glob("lib/rehome/pager-*.so")) == sorted(PAGERS)


@pytest.mark.parametrize("name", PAGERS)
def test_a_pager_passes_plugin_verify(tmp_path, name):
    with service_for(name) as service:
        (tmp_path / "config.yaml").write_text(json.dumps(service.config()))
        done = rehome("plugin", "verify", name, "--json", "--timeout", f"{PATIENCE}s", "--config",
                      tmp_path / "config.yaml", env={**os.environ, "TMPDIR": str(tmp_path)})
    report = json.loads(done.stdout)
    assert report["ok"] and report["complete"] and {call["outcome"] for call in report["calls"]} == {"ok"}


def test_a_wired_pager_gets_its_secrets_from_the_box_and_can_run_in_a_helper(cluster):
    (cluster.root / "secret").write_text(SECRET + "\n")
    with Service(WEBHOOK) as service:
        config = service.config(url={"env": "URL"}, secret={"file": str(cluster.root / "secret")})
        entry = {"library": WEBHOOK, "isolation": "process", "config": config}
        cluster.ops.configure(plugins={"oncall": entry}, hooks={"page": ["oncall"]})
        cluster.ops.run("hooks", "call", "page", "--args", "-", input=json.dumps(page()),
                        env={**os.environ, "URL": service.config()["url"]})
    assert service.shown == [(page()["subject"], page()["body"])]


def checked(cluster, plugins, **options):
    """What `rehome check` says, which starts pagers and sends nothing."""
    cluster.ops.configure(plugins=plugins, hooks={"page": list(plugins)})
    done = cluster.ops.run("check", **options)
    return done.stdout + done.stderr


def test_each_config_in_the_docs_starts(cluster):
    text = (Path(__file__).parents[2] / "docs" / "pagers.md").read_text()
    plugins = {}
    for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        plugins.update(yaml.safe_load(block)["plugins"])
    assert {entry["library"] for entry in plugins.values()} == set(PAGERS)
    secrets = {"HOOK_SECRET": SECRET, "PAGERDUTY_KEY": "R" * 32, "SLACK_URL": "https://pager.test/hush",
               "NTFY_TOKEN": "tk_hush", "SMTP_PASSWORD": "open sesame"}
    checked(cluster, plugins, env={**os.environ, **secrets})


def test_a_config_that_breaks_a_schema_is_refused_by_its_key(cluster):
    wrong = [(name, {"ulr": "x"}, "ulr: unknown key") for name in PAGERS] + [
        (WEBHOOK, {"secret": None}, "secret: this key is missing"),
        (WEBHOOK, {"levels": ["urgent"]}, "levels.0: expected one of warning, incident"),
        (WEBHOOK, {"levels": []}, "levels: "),
        ("pager-pagerduty", {"routing_key": "short"}, "routing_key: it must match"),
        ("pager-ntfy", {"topic": "a/b"}, "topic: it must match"),
        ("pager-ntfy", {"priority": {"incident": 6}}, "priority.incident: "),
        ("pager-smtp", {"tls": "maybe"}, "tls: expected one of starttls, implicit, none"),
        ("pager-smtp", {"helo": "a\r\nRSET"}, "helo: it must match"),
    ]
    port = cluster.free_port()
    said = checked(cluster, {f"p{n}": {"library": name, "config": config_for(name, port, **changes)}
                             for n, (name, changes, _) in enumerate(wrong)}, status=None)
    assert [words for n, (_, _, words) in enumerate(wrong) if f"p{n}.config.{words}" not in said] == []


@pytest.mark.parametrize("config, mended, words", [
    ({"url": "http://pager.test", "topic": "a", "token": "hush"}, {"allow_cleartext_login": True}, "https:"),
    ({"topic": "on-call"}, {"topic": "a4f1c09be27d5836f0aa"}, "guesses the `topic`"),
])
def test_a_pager_whose_login_or_pages_others_could_read_does_not_start(cluster, config, mended, words):
    assert words in checked(cluster, {"phone": {"library": "pager-ntfy", "config": config}}, status=2)
    checked(cluster, {"phone": {"config": mended}})


def test_check_gives_the_reason_for_which_a_pager_does_not_start(cluster):
    config = config_for(WEBHOOK, cluster.free_port(), timeout=10)
    said = checked(cluster, {"oncall": {"library": WEBHOOK, "config": config}}, status=None)
    assert "`timeout` must be a duration" in said


@pytest.mark.parametrize("name, changes, words", [
    (WEBHOOK, {"url": "pager.test/hush"}, "must begin with https://"),
    (WEBHOOK, {"url": "ftp://pager.test/hush"}, "must begin with https://"),
    (WEBHOOK, {"url": "https:///hush"}, "no valid host"),
    (WEBHOOK, {"url": "https://[::1/hush"}, "no valid host"),
    (WEBHOOK, {"url": "https://pager.test:65536/hush"}, "no valid port"),
    (WEBHOOK, {"url": "https://me:hush@pager.test/"}, "may not hold a user name"),
    (WEBHOOK, {"url": "https://pager.test/hush\r\nX: y"}, "percent-encode it"),
    (WEBHOOK, {"secret": "hush"}, "must be whsec_"),
    (WEBHOOK, {"secret": [SECRET, "whsec_hush"]}, "24 to 64 bytes"),
    (WEBHOOK, {"timeout": "10"}, "`timeout` must be a duration"),
    (WEBHOOK, {"timeout": "0s"}, "`timeout` must be a duration"),
    (WEBHOOK, {"timeout": "-1s"}, "`timeout` must be a duration"),
    (WEBHOOK, {"headers": {"X-Team": "hush\r\nX: y"}}, "one line of plain ASCII"),
    (WEBHOOK, {"headers": {"X: y": "hush"}}, "not that of a header"),
    (WEBHOOK, {"headers": {"content-length": "0"}}, "may not set Content-Length"),
    (WEBHOOK, {"ca_file": __file__}, "TLS is off"),
    (WEBHOOK, {"origin": "https://pager.test", "ca_file": "ca.pem"}, "absolute path"),
    (WEBHOOK, {"origin": "https://pager.test", "ca_file": __file__ + ".absent"}, "is not there"),
    (WEBHOOK, {"origin": "https://pager.test", "ca_file": __file__}, "cannot be read as PEM"),
    ("pager-ntfy", {"token": "hush\n"}, "one line of plain ASCII"),
    ("pager-ntfy", {"token": "hush", "username": "me", "password": "hush"}, "give only one of"),
    ("pager-alertmanager", {"password": "hush"}, "go together"),
    ("pager-alertmanager", {"labels": {"key": "mine"}}, "may not set key"),
    ("pager-alertmanager", {"labels": {"1st": "mine"}}, "not begin with a digit"),
    ("pager-smtp", {"host": "pager.test:25"}, "a port goes in `port`"),
    ("pager-smtp", {"from": "Me <me@example.com>"}, "`from` must be a bare address"),
    ("pager-smtp", {"to": ["a@example.com>\r\nRCPT TO:<b@example.com"]}, "`to` must be a bare address"),
    ("pager-smtp", {"username": "me", "password": "hush"}, "allow_cleartext_login"),
])
def test_what_a_schema_cannot_check_is_refused_at_the_start_without_quoting_it(name, changes, words):
    with Server(reset) as server:
        answer = send(name, config_for(name, server.port, **changes))
    assert answer.outcome == "fail" and words in answer.reason and "hush" not in answer.reason + answer.cause
    assert server.connections == 0


@pytest.mark.parametrize("name", PAGERS)
def test_a_page_of_another_level_is_skipped(name):
    with service_for(name) as service:
        for level, other in [("incident", page(level="warning")), ("warning", page(firing=False))]:
            assert deliver(name, service.config(levels=[level]), other).result == {"skipped": True}
        deliver(name, service.config(levels=["incident"]), page(firing=False))
    assert len(service.mails if name == "pager-smtp" else service.requests) == 1


@pytest.mark.parametrize("name", HTTP_PAGERS)
def test_each_answer_of_a_service_has_its_outcome_after_one_attempt(name):
    with Server(reset) as elsewhere:
        cases = [(status(202), "ok", ""),
                 (status(400, "bad summary"), "fail", "answered 400"),
                 (status(401), "fail", "check the credentials"),
                 (status(429), "wait", "answered 429"),
                 (status(500), "wait", "answered 500"),
                 (status(307, Location=f"http://127.0.0.1:{elsewhere.port}/"), "fail", "are not followed"),
                 (reset, "unknown", "the connection to the service broke")]
        with Service(name, *[reply for reply, _, _ in cases]) as service:
            answers = [send(name, service.config()) for _ in cases]
    for answer, (_, outcome, words) in zip(answers, cases):
        assert answer.outcome == outcome and words in answer.reason, answer
    assert answers[1].cause == "bad summary" and "summary" not in answers[1].reason
    assert (service.connections, elsewhere.connections) == (len(cases), 0)


@pytest.mark.parametrize("reply, outcome, words", [
    (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 204\n\n", "ok", ""),
    (b"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\nPolicy: " + b"x" * 20000 + b"\r\n\r\n", "ok", ""),
    (b"HTTP/1.1 400 No\r\ntransfer-encoding: chunked\r\n\r\n5\r\nno\x1b\xff!\r\n0\r\n\r\n", "fail",
     "no\ufffd\ufffd!"),
    (b"HTTP/1.1 503 No\r\n\r\nuntil the end", "wait", "until the end"),
    (b"HTTP/1.1 2000 OK\r\n\r\n", "unknown", "is not HTTP"),
    (b"220 mail.example.com\r\n", "unknown", "is not HTTP"),
    (b"HTTP/1.1 200 OK\r\n", "unknown", "without an answer"),
    (b"HTTP/1.1 200 OK\r\n" + b"X: y\r\n" * 20000, "unknown", "is too long"),
], ids=range(8))
def test_an_odd_response_is_understood_or_refused(reply, outcome, words):
    with Service(WEBHOOK, saying(reply)) as service:
        answer = send(WEBHOOK, service.config())
    assert answer.outcome == outcome and words in answer.reason + answer.cause


@pytest.mark.parametrize("headers, seconds", [
    ({"Retry_After": "120"}, 120),
    ({"retry_after": "99999999999999999"}, 86400),
    ({"Retry_After": "Sun, 06 Nov 1994 08:49:37 GMT", "Date": "Sun, 06 Nov 1994 08:49:07 GMT"}, 30),
    ({"Retry_After": "Sunday, 06-Nov-94 08:49:37 GMT", "Date": "Sun Nov  6 08:48:37 1994"}, 60),
    ({"Retry_After": "Sun, 06 Nov 1994 08:49:37 GMT"}, 0),
    ({"Retry_After": "-5"}, None),
    ({"Retry_After": "soon"}, None),
])
def test_retry_after_is_passed_on_in_milliseconds(headers, seconds):
    with Service(WEBHOOK, status(429, **headers)) as service:
        result = send(WEBHOOK, service.config()).result
    assert result == (None if seconds is None else {"retry_after": seconds * 1000})


def test_a_retry_date_from_a_service_that_gives_no_date_is_taken_by_this_clock():
    with Service(WEBHOOK, status(503, Retry_After=formatdate(time.time() + 3600, usegmt=True))) as service:
        assert 3600 - PATIENCE < send(WEBHOOK, service.config()).result["retry_after"] / 1000 <= 3600


def test_a_url_is_sent_as_written_with_the_configured_headers_and_through_no_proxy():
    with Service(WEBHOOK) as service, Server(reset) as proxy:
        proxies = dict.fromkeys(["http_proxy", "HTTP_PROXY", "all_proxy"], f"http://127.0.0.1:{proxy.port}")
        config = service.config(url=f"HTTP://pager.test:{service.port}/a%2Fb/../c?x=%41+b",
                                headers={"X-Team": "db", "user-agent": "mine", "Webhook-Id": "mine"})
        deliver(WEBHOOK, config, env=proxies)
    [request] = service.requests
    assert request.target == "/a%2Fb/../c?x=%41+b" and proxy.connections == 0
    assert (request.headers["X-Team"], request.headers["User-Agent"]) == ("db", "mine")


@pytest.mark.parametrize("name", ["pager-ntfy", "pager-alertmanager"])
def test_a_token_or_a_login_becomes_the_authorization(name):
    with Service(name) as service:
        deliver(name, service.config(token="tk_hush"))
        deliver(name, service.config(username="me", password="pass:wörd"))
    assert [request.headers["Authorization"] for request in service.requests] == [
        "Bearer tk_hush", "Basic " + base64.b64encode("me:pass:wörd".encode()).decode()]


def test_a_credential_that_the_service_quotes_is_not_in_the_cause():
    with Service("pager-ntfy", status(401, "Who is tk_hush?")) as service:
        assert send("pager-ntfy", service.config(token="tk_hush")).cause == "Who is [redacted]?"


def test_a_url_that_the_service_quotes_is_in_neither_reason_nor_cause():
    with Service("pager-slack", status(404, "Cannot POST /services/hush?key=hush")) as service:
        url = f"http://127.0.0.1:{service.port}/services/hush?key=hush"
        answer = send("pager-slack", service.config(url=url))
    assert answer.reason == "the service answered 404; check `url`"
    assert answer.cause == "Cannot POST /[redacted]?[redacted]"


@pytest.mark.parametrize("name", HTTP_PAGERS)
def test_a_service_that_hangs_is_given_up_at_the_timeout(name):
    with Service(name, hang) as service:
        assert send(name, service.config(timeout="100ms")).reason == TIMED_OUT


@pytest.mark.parametrize("name, origin, converse", [
    (WEBHOOK, "http://hangs.test", hang),
    (WEBHOOK, "http://pager.test", dripping(b"HTTP/1.1 200 OK\r\nX: ")),
    (WEBHOOK, "https://pager.test", hang),
    (WEBHOOK, "https://pager.test", dripping(b"\x16\x03\x03\x40\x00")),
    ("pager-smtp", "smtp://hangs.test", hang),
    ("pager-smtp", "smtp://pager.test", hang),
    ("pager-smtp", "smtp://pager.test", dripping(b"220-")),
])
def test_the_timeout_bounds_the_lookup_the_handshake_and_a_drip(name, origin, converse):
    with Server(converse) as server:
        # Reading the system's authorities could take all the time by itself.
        answer = send(name, config_for(name, server.port, origin, timeout="0.1s"),
                      env={"SSL_CERT_FILE": os.devnull})
    assert answer.reason == TIMED_OUT


def test_a_status_stands_though_its_body_never_ends():
    with Service(WEBHOOK, dripping(b"HTTP/1.1 429 No\r\nRetry-After: 7\r\n\r\n")) as service:
        assert send(WEBHOOK, service.config(timeout="2s")).result == {"retry_after": 7000}


@pytest.mark.parametrize("name, origin", [(WEBHOOK, "http://pager.test"), (WEBHOOK, "https://pager.test"),
                                          ("pager-smtp", "smtp://pager.test")])
def test_a_cancelled_call_ends_long_before_its_timeout(name, origin):
    with Server(hang) as server:
        sending = Sending(name, config_for(name, server.port, origin, timeout="1h"))
        until(lambda: server.connections)
        sending.process.send_signal(signal.SIGUSR1)
        answer = sending.answer()
    assert (answer.outcome, answer.code) == ("wait", CANCELLED)


def test_a_name_that_does_not_exist_and_a_closed_port_are_worth_another_try():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for host, words in [("absent.test", "cannot be resolved"), ("127.0.0.1", "cannot be reached")]:
            answer = send(WEBHOOK, config_for(WEBHOOK, closed.getsockname()[1], f"http://{host}"))
            assert answer.outcome == "wait" and words in answer.reason


def test_an_address_that_swallows_packets_leaves_time_for_the_next():
    with Service(WEBHOOK) as service, socket.create_server(("127.0.0.2", service.port), backlog=0) as full:
        # With its queue full, the kernel ignores further attempts to connect.
        with socket.create_connection(full.getsockname()):
            deliver(WEBHOOK, service.config(origin="http://two.test", timeout="3s"))


def test_a_peer_that_has_gone_raises_no_sigpipe():
    def leave_before_the_mail(_, peer):
        peer.sendall(b"220 Hello\r\n")
        peer.recv(1000)
        peer.sendall(b"250 Go on\r\n250 Go on\r\n250 Go on\r\n354 Go on\r\n")

    with Server(leave_before_the_mail) as server:
        answer = send("pager-smtp", config_for("pager-smtp", server.port))
    assert answer.outcome in ("wait", "unknown")


@pytest.mark.parametrize("host, names, words", [
    ("pager.test", "DNS:pager.test", ""),
    ("127.0.0.1", "IP:127.0.0.1", ""),
    ("other.test", "DNS:pager.test", "is for another host"),
    ("127.0.0.1", "DNS:pager.test", "is for another host"),
    ("127.0.0.1", "IP:127.0.0.2,DNS:localhost,DNS:127.0.0.1", "is for another host"),
    ("pager.test", "IP:127.0.0.1", "is for another host"),
])
def test_tls_needs_a_certificate_for_the_very_host(ca, host, names, words):
    context, asked_for = ca.server(names), []
    context.sni_callback = lambda _, name, __: asked_for.append(name)
    with Service(WEBHOOK, tls=context) as service:
        answer = send(WEBHOOK, service.config(origin=f"https://{host}", ca_file=ca.file))
    assert (answer.outcome, len(service.requests)) == (("fail", 0) if words else ("ok", 1))
    assert words in answer.reason and asked_for == [host if host.endswith(".test") else None]


def test_the_systems_authorities_are_trusted_unless_a_ca_file_replaces_them(ca, tmp_path):
    system = {"SSL_CERT_FILE": ca.file}
    with Service(WEBHOOK, tls=ca.server()) as service:
        config = service.config(origin="https://pager.test")
        refused = [send(WEBHOOK, config),
                   send(WEBHOOK, {**config, "ca_file": Authority(tmp_path).file}, env=system)]
        assert all("is not trusted" in answer.reason for answer in refused) and service.requests == []
        deliver(WEBHOOK, config, env=system)


def test_https_never_falls_back_to_a_service_without_tls(ca):
    with Server(lambda server, peer: (peer.recv(4096), status(400)(server, peer))) as server:
        answer = send(WEBHOOK, config_for(WEBHOOK, server.port, "https://pager.test", ca_file=ca.file))
    assert (answer.reason, server.connections) == ("TLS with the service failed", 1)


def shown_by(name, **fields):
    """The subject and the body that a person would see."""
    with service_for(name) as service:
        deliver(name, service.config(), page(**fields))
    if name != "pager-smtp":
        assert "X-Injected" not in service.requests[0].headers
        return service.shown[0]
    [mail] = service.mails
    lines = mail.envelope.content.decode("ascii").split("\r\n")
    assert "X-Injected" not in mail and max(map(len, lines)) <= 998
    return mail["Subject"], mail.get_content().replace("\r\n", "\n").removesuffix("\n")


@pytest.mark.parametrize("name", PAGERS)
def test_any_bytes_stay_text(name):
    hostile = (b'a\r\nX-Injected: 1\r\n\r\n"\\ \0\x1b\x7f\xc2\x9b \xff \xc0\xaf \xed\xa0\x80 '
               b"\xf4\x90\x80\x80 " + "\u202e é😀\t=?UTF-8?B?QQ==?= \r.\u2028z".encode() + b"\xe2\x82")
    text = 'a\nX-Injected: 1\n\n"\\ #### # ## ### #### # é😀\t=?UTF-8?B?QQ==?= \n.\nz##'
    text = text.replace("#", "\ufffd")
    subject, body = shown_by(name, subject=hostile, body=hostile, key=hostile, rule=hostile, box=hostile)
    assert subject.endswith(re.sub("[\n\t]", " ", text)) and body == text


@pytest.mark.parametrize("name", PAGERS)
@pytest.mark.parametrize("filler", ["😀", 'é"&'])
def test_long_text_is_cut_between_characters_and_keeps_its_command(name, filler):
    subject, body = shown_by(name, subject="x" + filler * 2000, body=f"x{filler * 30000}\n\n{COMMAND}")
    assert subject.endswith("…") and body.endswith(f"…\n{COMMAND}") and "\ufffd" not in subject + body
