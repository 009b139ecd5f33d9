"""The console's page, in a real browser."""
import contextlib
import json
import os
import re

import pytest
from selenium.webdriver.common.keys import Keys

from browser import Browser
from harness import HOST, Ports, editing, replace, slow_sealer, until
from standby import power_off, replicate

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def chromium():
    ports = Ports()
    with contextlib.closing(Browser(ports)) as browser:
        yield browser
    ports.release()


@pytest.fixture
def page(cluster, chromium):
    """At the form for logging in."""
    cluster.ops.run("box", "list")  # That makes the store.
    chromium.url = cluster.console()
    chromium.token = cluster.ops.run("token", "create", "ops", "--role", "operator").stdout.strip()
    chromium.emulate()
    yield chromium
    chromium.driver.get("about:blank")
    assert chromium.complaints() == []


def open_instance(page):
    page.log_in(f"{page.url}/#/instances/{HOST}", page.token)
    page.await_text("h1", HOST)


def await_buttons(page, *labels):
    until(lambda: page.texts("#verbs button") == list(labels), labels)


def choose(page, box):
    page.click(f"#target option[value={box.name}]")


def test_stubs_are_shown_with_the_box_before_a_start_and_with_the_move(cluster, a, b, page):
    b.rewire(hooks={"landing.env-pin": {"stub": "ok"}})
    page.log_in(f"{page.url}/#/boxes", page.token)
    page.await_text("#boxes", "landing.env-pin is stubbed to ok")
    page.driver.get(f"{page.url}/#/instances/{HOST}")
    choose(page, b)
    page.click("#start-live")
    page.await_text("dialog", "the check of the launch environment is skipped")
    page.click("#go-ahead")
    page.await_text("#summary", "from ie-1 to uk-1 done")
    page.await_text("#stubs", "uk-1\tlanding.env-pin\tok")


def test_the_buttons_drive_an_offline_move_to_its_end_and_abort_another(cluster, a, b, page):
    page.log_in(page.url, page.token)
    page.click(f"a[href$='{HOST}']")
    choose(page, b)
    page.click("#start-offline")
    page.await_text("dialog", "The app stops now")
    assert cluster.state() == "none"
    page.click("#go-ahead")
    for state, verb in [("stopping", "Seal"), ("sealed", "Flip")]:
        await_buttons(page, verb, "Abort")
        assert page.texts("#state") == page.texts(".timeline .now :first-child") == [state]
        page.click("#" + verb.lower())
    await_buttons(page, "Open", "Abort")
    page.await_text("#items", "env-pin\tlanding\tok")
    page.photograph("landed")
    page.click("#open")
    page.await_text("dialog", "no way back")
    page.photograph("confirm")
    assert cluster.state() == "landed"
    page.click("#go-ahead")
    for state in ("open", "finishing"):
        until(lambda: page.texts("#state, #verbs button") == [state, "Finish"], state)
        page.click("#finish")
    page.await_text("#summary", "from ie-1 to uk-1 done")
    assert re.search(r"Pause\n[\d.]+ (ms|s|min)", page.texts("#summary")[0])
    assert page.texts(".timeline li :first-child") == [
        "stopping", "sealing", "sealed", "landing", "landed", "open", "finishing", "done"]
    assert {event["by"] for event in cluster.verb("log") if event["step"] in ("start", "open")} == {"ops"}
    assert b.entries() == [1] and b.serves() and not a.serves()

    choose(page, a)
    page.click("#start-offline")
    page.click("#go-ahead")
    page.click("#seal")
    await_buttons(page, "Flip", "Abort")
    page.click("#abort")
    page.click("#cancel")
    assert cluster.state() == "sealed"
    page.click("#abort")
    page.click("#go-ahead")
    await_buttons(page, "Finish")
    page.click("#finish")
    page.await_text("#summary", "from uk-1 to ie-1 aborted")
    page.await_text("#log", "abort\tsealed → reverting\tops")
    page.photograph("aborted")
    until(b.serves)
    assert b.entries() == [1] and not a.serves()


def test_the_keyboard_alone_starts_a_live_move_whose_rate_is_shown_on_a_dark_phone(cluster, a, b, page):
    (a.dir() / "bulk").write_bytes(os.urandom(24 << 20))
    a.configure(hooks={"fault": slow_sealer()}, moves={"bandwidth": "8KiB"})
    page.emulate(360, 740, "dark")
    page.log_in(page.url, page.token)
    page.tab_to(f"host-{HOST}")
    page.press(Keys.ENTER)
    page.tab_to("target")
    page.press(Keys.DOWN)
    page.tab_to("start-live")
    page.press(Keys.ENTER)
    until(lambda: page.focused() == "cancel")
    page.press(Keys.TAB, Keys.ENTER)
    page.tab_to("abort")
    until(lambda: re.search(r"[\d.]+ \w*B.* at [\d.]+ \w*B/s", "".join(page.texts("#progress"))), "a rate")
    assert page.focused() == "abort"
    assert page.run("return document.documentElement.scrollWidth") <= 360
    assert page.run("return getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 27)"
    page.photograph("phone")


def test_a_question_ends_with_its_move_and_a_lost_box_is_declared_after_one(cluster, a, b, page):
    cluster.advance(b, "sealed")
    open_instance(page)
    page.click("#abort")
    page.await_text("dialog", "Abort")
    cluster.abort()
    until(lambda: not page.texts("dialog"))

    cluster.advance(b, "landed")
    b.stop()
    page.await_text("#state", "landed")
    page.click("summary")
    page.click("#target_lost")
    page.await_text("dialog", "you vouch that uk-1 is off")
    page.click("#go-ahead")
    page.await_text("#state", "reverting")
    assert cluster.view()["lost"] == ["uk-1"] and not page.texts("#target_lost")


def test_a_relocation_says_what_it_lands_and_that_an_abort_leaves_nothing_serving(cluster, a, b, page):
    replicate(a)
    power_off(a)
    b.kill()
    relocating = cluster.ops.spawn("relocate", HOST, "--to", b.name, "--yes")
    until(lambda: cluster.state() == "landing")
    relocating.kill()
    open_instance(page)
    page.await_text("#summary", "relocation, from ie-1 to uk-1\nData\nthe standby copy of")
    page.click("#abort")
    page.await_text("dialog", "nothing serves the instance")


def test_a_long_host_name_fits_a_phone(cluster, page):
    host = "northwind.customers.tenants.example.com"
    cluster.box("ie-1").create("--stopped", host=host)
    page.emulate(360, 740)
    page.log_in(page.url, page.token)
    for where in ("#instances", "h1"):
        page.await_text(where, host)
        assert page.run("return document.documentElement.scrollWidth") <= 360
        page.run("location.hash = arguments[0]", f"#/instances/{host}")


def test_boxes_show_what_they_lack_and_a_mode_that_is_blocked_has_no_button(cluster, a, b, page):
    b.configure(hooks={"rollback": "off"})
    cluster.ops.run("box", "cordon", a.name)
    open_instance(page)
    choose(page, b)
    page.await_text("#offers", "rollback")
    assert page.texts("#offers button") == ["Move offline", "Copy ahead"]
    page.click("#to-boxes")
    page.await_text("#boxes", "rollback is off")
    assert "cordoned" in page.texts("#boxes tbody tr")[0]
    page.photograph("boxes")
    b.stop()
    page.await_text("#boxes", "silent since")


def test_instances_are_searched_and_paged(cluster, page):
    cluster.box("ie-1").create("--stopped")
    record = cluster.record()
    for host in (f"t{n:03}.example.com" for n in range(120)):
        replace(cluster.record_file(host), json.dumps({**record, "host": host}))
    replace(cluster.record_file("broken.example.com"), "{")
    page.log_in(page.url, page.token)
    page.await_text("#count", "121 instances, page 1 of 3")
    page.await_text("#instances", "Unreadable records: broken.example.com")
    page.photograph("instances")
    page.click("#next")
    page.await_text("#count", "page 2 of 3")
    assert page.texts("#instances a") == [f"t{n:03}.example.com" for n in range(49, 99)]
    page.click("#search")
    page.press("T11 box:ie-1")
    until(lambda: page.texts("#instances a") == [f"t{n}.example.com" for n in range(110, 120)])
    page.driver.refresh()
    page.await_text("#count", "10 instances")


def test_what_users_named_stays_text(cluster, a, b, page):
    for name in (MARKUP.encode(), b"not-utf8-\xff"):
        os.mkfifo(os.path.join(bytes(a.dir()), name))
    cluster.advance(b, "sealed")
    with editing(cluster.record_file()) as record:
        record["move"]["requested_by"] = MARKUP
    cluster.advance(b, "finishing")
    open_instance(page)
    page.await_text("#summary", MARKUP)
    page.await_text("#left", MARKUP)
    page.await_text("#left", "not-utf8-\\xff")
    assert page.run("return document.images.length") == 0
    as_markup = "try { document.body.innerHTML = '<b>' } catch (error) { return error.name }"
    assert page.run(as_markup) == "TypeError"
    assert all("Trusted" in complaint for complaint in page.complaints())


def test_only_an_operator_gets_in_and_only_until_the_token_is_revoked(cluster, page):
    member = cluster.ops.run("token", "create", "dev", "--role", "member").stdout.strip()
    page.log_in(page.url, member)
    page.await_text("#answer", "not an operator’s token")
    page.photograph("login")
    page.press(page.token, Keys.ENTER)
    page.await_text("#count", "0 instances")
    assert page.token not in page.run("return JSON.stringify([localStorage, document.cookie])")
    page.click("#log-out")
    page.driver.refresh()
    page.log_in(page.url, page.token)
    page.await_text("#count", "0 instances")
    cluster.ops.run("token", "revoke", "ops")
    page.await_text("#answer", "The session has ended")


def test_the_page_says_when_it_is_out_of_date_and_recovers(cluster, page):
    page.log_in(page.url, page.token)
    page.await_text("#count", "0 instances")
    cluster.store.rename(cluster.root / "away")
    page.await_text("#trouble", "not up to date")
    (cluster.root / "away").rename(cluster.store)
    until(lambda: not "".join(page.texts("#trouble")))
