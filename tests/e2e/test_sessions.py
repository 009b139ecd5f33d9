"""The page's sessions, as other sites and other programs on the console's host meet them."""
import contextlib
import http.client
import json

import pytest

from harness import PATIENCE, matching
from paged import Clock


class Console:
    def __init__(self, cluster, box=None):
        self.address = cluster.console(box).removeprefix("http://")

    def ask(self, method, path, body=None, **headers):
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=PATIENCE)) as connection:
            connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
            reply = connection.getresponse()
            return reply.status, dict(reply.getheaders()), reply.read()

    def log_in(self, token):
        _, headers, body = self.ask("POST", "/v1/session", Authorization=f"Bearer {token}")
        return {"Cookie": headers["Set-Cookie"].split(";")[0], "Rehome_Proof": json.loads(body)["proof"]}


@pytest.fixture
def console(cluster):
    cluster.ops.run("box", "list")  # That makes the store.
    return Console(cluster)


def token_for(cluster, name="ops", role="operator"):
    return cluster.ops.run("token", "create", name, "--role", role).stdout.strip()


def test_a_cookie_counts_only_with_its_own_proof(cluster, console):
    token = token_for(cluster)
    session, other = console.log_in(token), console.log_in(token)
    unknown = console.ask("GET", "/nowhere")
    assert console.ask("GET", "/v1/boxes", **session)[0] == 200
    both = f"{other['Cookie']}; {session['Cookie']}"
    assert console.ask("GET", "/v1/boxes", **{**session, "Cookie": both})[0] == 200
    assert token not in str(session)
    for headers in [{"Cookie": session["Cookie"]}, {"Rehome_Proof": session["Rehome_Proof"]},
                    {**session, "Rehome_Proof": other["Rehome_Proof"]},
                    {**session, "Cookie": session["Cookie"].replace("~2", "~3", 1)}]:
        for method, path in [("GET", "/v1/boxes"), ("POST", "/v1/instances/a/move/abort"),
                             ("OPTIONS", "/v1/boxes")]:
            assert console.ask(method, path, **headers) == unknown


def test_only_an_operators_token_begins_a_session(cluster, console):
    member = {"Authorization": "Bearer " + token_for(cluster, "dev", "member")}
    for headers in [{}, member, console.log_in(token_for(cluster))]:
        assert console.ask("POST", "/v1/session", **headers) == console.ask("GET", "/nowhere")


def test_the_cookie_is_kept_from_scripts_and_other_sites_and_is_secure_behind_tls(cluster, console):
    bearer = "Bearer " + token_for(cluster)
    for origin, more in [("http://ops", []), ("https://ops", ["Secure"])]:
        cookie = console.ask("POST", "/v1/session", Authorization=bearer, Origin=origin)[1]["Set-Cookie"]
        assert cookie.split("; ")[1:] == ["Max-Age=43200", "HttpOnly", "SameSite=Strict", *more]


def test_a_session_serves_on_any_console_until_its_time_or_its_token_ends(cluster, console):
    session = console.log_in(token_for(cluster))
    assert Console(cluster, cluster.box("second")).ask("GET", "/v1/boxes", **session)[0] == 200
    clock = Clock(cluster, runs=True)
    later = Console(cluster, cluster.box("later", hooks=clock.hook))
    clock.turn(hours=11)
    assert later.ask("GET", "/v1/boxes", **session)[0] == 200
    clock.turn(hours=1)
    assert later.ask("GET", "/v1/boxes", **session)[0] == 404
    cluster.ops.run("token", "revoke", "ops")
    token_for(cluster)
    assert console.ask("GET", "/v1/boxes", **session)[0] == 404


def test_logging_out_ends_that_session_alone_on_every_console(cluster, console):
    token = token_for(cluster)
    session, other = console.log_in(token), console.log_in(token)
    assert console.ask("DELETE", "/v1/session", **session)[0] == 200
    for each in (console, Console(cluster, cluster.box("second"))):
        assert each.ask("GET", "/v1/boxes", **session) == each.ask("GET", "/nowhere")
        assert each.ask("GET", "/v1/boxes", **other)[0] == 200
    assert console.ask("DELETE", "/v1/session", Authorization=f"Bearer {token}")[0] == 200


def test_a_logout_that_cannot_be_stored_is_refused_and_an_expired_one_is_removed(cluster, console):
    token = token_for(cluster)
    session = console.log_in(token)
    read_only = Console(cluster, cluster.box("read-only", hooks={"store.put": {"stub": "wait"}}))
    assert read_only.ask("DELETE", "/v1/session", **session)[0] == 502
    console.ask("DELETE", "/v1/session", **session)
    (first, ) = matching(cluster.store, "logouts/[0-9]*")
    clock = Clock(cluster, runs=True)
    later = Console(cluster, cluster.box("later", hooks=clock.hook))
    for hours, is_kept in [(35, True), (2, False)]:
        clock.turn(hours=hours)
        later.ask("DELETE", "/v1/session", **later.log_in(token))
        assert first.exists() == is_kept


def test_the_pages_files_need_no_token_and_nothing_else_is_served(console):
    status, headers, _ = console.ask("GET", "/")
    policy = headers["Content-Security-Policy"]
    assert status == 200 and "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "http" not in policy
    for path in ("/page/../wiring.yaml", "/page/", "/page/types.d.ts"):
        assert console.ask("GET", path)[0] == 404


@pytest.mark.parametrize("query", ["page=0", "page=x", "limit=5", "health=fine", "search=%zz"])
def test_a_bad_query_is_refused(cluster, console, query):
    status, _, body = console.ask("GET", f"/v1/instances?{query}", **console.log_in(token_for(cluster)))
    assert status == 400 and b"search=WORDS" in body
