"""Pagers and store-s3 behind an HTTP proxy. The proxy listens and connects only on the loopback."""
import base64
import http.client
import json
import os
import select
import socket

import pytest

from harness import HOST
from pagers import Authority, MailServer, Server, Service, deliver, page, send, status

WEBHOOK = "pager-webhook"
LOGIN = "Basic " + base64.b64encode(b"me:hush@1").decode()


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


def read_head(peer):
    with peer.makefile("rb") as stream:
        return stream.readline().decode().split(), http.client.parse_headers(stream)


class Proxy(Server):
    """Serves CONNECT. Whatever host is asked for, it connects to that port of 127.0.0.1."""
    def __init__(self, login=None):
        self.login, self.tunnels, self.headers = login, [], []
        super().__init__(Proxy.tunnel)

    def url(self, login=""):
        return f"http://{login}127.0.0.1:{self.port}"

    def tunnel(self, peer):
        (method, target, _), headers = read_head(peer)
        self.headers.append(headers)
        if method != "CONNECT" or headers["Proxy-Authorization"] != self.login:
            return status(407)(self, peer)
        self.tunnels.append(target)
        with socket.create_connection(("127.0.0.1", int(target.split(":")[-1]))) as server:
            peer.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            other = {peer: server, server: peer}
            while not self.closing.is_set():
                for end in select.select(list(other), [], [], 0.05)[0]:
                    if not (piece := end.recv(65536)):
                        return
                    other[end].sendall(piece)


def secure(service, ca, host="pager.test", **changes):
    return service.config(origin=f"https://{host}", ca_file=ca.file, **changes)


@pytest.mark.parametrize("variable, prefix", [("HTTPS_PROXY", "http://"), ("https_proxy", "")])
def test_a_page_goes_through_the_proxy_which_resolves_the_name_and_sees_no_header(ca, variable, prefix):
    with Proxy() as proxy, Service(WEBHOOK, tls=ca.server("DNS:beyond.test")) as service:
        deliver(WEBHOOK, secure(service, ca, "beyond.test", headers={"X-Key": "hush"}),
                env={variable: f"{prefix}127.0.0.1:{proxy.port}"})
    assert proxy.tunnels == [f"beyond.test:{service.port}"] and "hush" not in str(proxy.headers[0])
    assert len(service.requests) == 1


@pytest.mark.parametrize("host, exceptions, tunnels", [
    ("pager.test", {"NO_PROXY": "other.test, pager.test"}, 0),
    ("pager.test", {"no_proxy": ".test"}, 0),
    ("pager.test", {"NO_PROXY": "*"}, 0),
    ("pager.test", {"NO_PROXY": "ger.test"}, 1),
    ("127.0.0.1", {}, 0),
])
def test_the_loopback_and_the_hosts_in_no_proxy_are_reached_directly(ca, host, exceptions, tunnels):
    with Proxy() as proxy, Service(WEBHOOK, tls=ca.server()) as service:
        deliver(WEBHOOK, secure(service, ca, host), env={"HTTPS_PROXY": proxy.url(), **exceptions})
    assert proxy.connections == tunnels


def test_plain_http_and_mail_never_go_through_a_proxy(ca):
    with Proxy() as proxy, Service(WEBHOOK) as service, MailServer(implicit_tls=ca.server()) as mail:
        env = dict.fromkeys(["HTTPS_PROXY", "http_proxy", "ALL_PROXY"], proxy.url())
        deliver(WEBHOOK, service.config(origin="http://pager.test"), env=env)
        deliver("pager-smtp", mail.config(host="pager.test", tls="implicit", ca_file=ca.file), env=env)
    assert proxy.connections == 0


def test_the_certificate_is_checked_through_the_proxy(ca):
    with Proxy() as proxy, Service(WEBHOOK, tls=ca.server()) as service:
        answer = send(WEBHOOK, secure(service, ca, "other.test"), env={"HTTPS_PROXY": proxy.url()})
    assert "is for another host" in answer.reason and len(proxy.tunnels) == 1 and service.requests == []


def test_the_proxys_login_goes_to_the_proxy_alone_and_a_refusal_is_worth_another_try(ca):
    with Proxy(LOGIN) as proxy, Service(WEBHOOK, tls=ca.server()) as service:
        deliver(WEBHOOK, secure(service, ca), env={"HTTPS_PROXY": proxy.url("me:hush%401@")})
        refused = send(WEBHOOK, secure(service, ca), env={"HTTPS_PROXY": proxy.url("me:hush@")})
    [request] = service.requests
    assert "Proxy-Authorization" not in request.headers
    assert (refused.outcome, refused.cause) == ("wait", "the proxy answered 407")


@pytest.mark.parametrize("url", ["https://me:hush@127.0.0.1:1", "http://me:hush@127.0.0.1:port"])
def test_an_unusable_proxy_is_named_without_its_login_and_is_not_bypassed(ca, url):
    with Service(WEBHOOK, tls=ca.server()) as service:
        answer = send(WEBHOOK, secure(service, ca), env={"HTTPS_PROXY": url})
        assert service.connections == 0
        deliver(WEBHOOK, secure(service, ca), env={"HTTPS_PROXY": url, "NO_PROXY": "pager.test"})
    assert answer.outcome == "wait" and "must be http://" in answer.cause and "hush" not in answer.cause


def without_proxies(**variables):
    return {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()} | variables


@pytest.mark.parametrize("login, entry", [
    ("", {}),
    ("me:hush%401@", {"env": {"HTTPS_PROXY": {"env": "HTTPS_PROXY"}}}),
])
def test_a_pager_in_a_helper_uses_the_proxy_and_gets_its_login_from_its_entry(cluster, ca, login, entry):
    with Proxy(LOGIN if login else None) as proxy, Service(WEBHOOK, tls=ca.server("DNS:far.test")) as service:
        config = secure(service, ca, "far.test")
        entry = {"library": WEBHOOK, "isolation": "process", "config": config, **entry}
        cluster.ops.configure(plugins={"oncall": entry}, hooks={"page": ["oncall"]})
        cluster.ops.run("hooks", "call", "page", "--args", "-", input=json.dumps(page()),
                        env=without_proxies(HTTPS_PROXY=proxy.url(login)))
    assert len(proxy.tunnels) == len(service.requests) == 1


def test_a_bucket_is_reached_through_the_proxy_which_sees_no_signature(cluster, ca):
    signatures = []

    def deny(server, peer):
        signatures.append(read_head(peer)[1]["Authorization"])
        status(403, "<Error><Code>AccessDenied</Code></Error>", Connection="close")(server, peer)

    with Proxy() as proxy, Server(deny, ca.server("DNS:s3.test")) as bucket:
        box = cluster.box("a", store=f"s3://bucket?endpoint=https://s3.test:{bucket.port}")
        env = without_proxies(HTTPS_PROXY=proxy.url(), AWS_CA_BUNDLE=ca.file, AWS_ACCESS_KEY_ID="id",
                              AWS_SECRET_ACCESS_KEY="hush")
        assert "are denied access" in box.json("move", "status", HOST, status=1, env=env)["error"]
    assert set(proxy.tunnels) == {f"s3.test:{bucket.port}"} and "Authorization" not in proxy.headers[0]
    assert "Credential=id/" in signatures[0]
