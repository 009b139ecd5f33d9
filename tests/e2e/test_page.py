"""The console's page, in a real browser."""
import contextlib
import json
import os
import re
import signal
import time
from datetime import datetime
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from browser import Browser
from harness import HOST, Ports, editing, end_supervisor, read_json, replace, slow_sealer, until
from outages import crash, main_process, store_unmounted
from sleeping import SleepyEdge
from standby import entries, power_off, replicate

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
    until(lambda: page.texts("#verbs .label") == list(labels), labels)


@contextlib.contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    yield
    process.send_signal(signal.SIGCONT)


def open_list(page):
    page.log_in(f"{page.url}/#/instances", page.token)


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
    page.await_text("#result", "from ie-1 to uk-1 done")
    page.await_text("#stubs", "uk-1\tlanding.env-pin\tok")


def test_the_buttons_drive_an_offline_move_to_its_end_and_abort_another(cluster, a, b, page):
    open_list(page)
    page.click(f"a[href$='{HOST}']")
    choose(page, b)
    page.click("#start-offline")
    page.await_text("dialog", "The app stops now")
    assert cluster.state() == "none"
    page.click("#go-ahead")
    for state, verb in [("stopping", "Seal"), ("sealed", "Flip")]:
        await_buttons(page, verb, "Abort")
        assert page.texts("#state") == page.texts(".timeline .now :first-child") == [state]
        assert page.texts("#health") == ["down"] and all(page.texts("#verbs button small"))
        page.click("#" + verb.lower())
    await_buttons(page, "Open", "Abort")
    page.await_text("#items", "env-pin\tlanding\tok")
    page.photograph("landed")
    page.click("#open")
    page.await_text("dialog", "no way back")
    page.photograph("confirm")
    assert cluster.state() == "landed"
    page.click("#go-ahead")
    for step in (1, 2):
        page.await_text("#finish.primary", f"Step {step} of 2")
        page.click("#finish")
    page.await_text("#result", "from ie-1 to uk-1 done")
    assert re.search(r"Pause\n[\d.]+ (ms|s|min)", page.texts("#result")[0])
    assert page.texts("#states li :first-child") == [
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
    page.await_text("#status", "The move waits for you to click Finish")
    page.click("#finish")
    page.await_text("#result", "from uk-1 to ie-1 aborted")
    page.await_text("#log", "abort\tsealed → reverting\tops")
    page.photograph("aborted")
    until(b.serves)
    assert b.entries() == [1] and not a.serves()


def test_the_keyboard_alone_starts_a_live_move_whose_rate_is_shown_on_a_dark_phone(cluster, a, b, page):
    (a.dir() / "bulk").write_bytes(os.urandom(24 << 20))
    a.configure(hooks={"fault": slow_sealer()}, moves={"bandwidth": "8KiB"})
    page.emulate(360, 740, "dark")
    open_list(page)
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
    open_list(page)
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
    page.await_text("#boxes", "ago, ended")


def test_instances_are_searched_and_paged(cluster, page):
    cluster.box("ie-1").create("--stopped")
    record = cluster.record()
    for host in (f"t{n:03}.example.com" for n in range(120)):
        replace(cluster.record_file(host), json.dumps({**record, "host": host}))
    replace(cluster.record_file("broken.example.com"), "{")
    open_list(page)
    page.await_text("#count", "121 instances, page 1 of 3")
    page.await_text("#instances", "Unreadable records: broken.example.com")
    page.photograph("instances")
    page.click("#next")
    page.await_text("#count", "page 2 of 3")
    assert page.run("return scrollY") == 0
    assert page.texts("#instances a") == [f"t{n:03}.example.com" for n in range(49, 99)]
    page.click("#search")
    page.press("T11 box:ie-1")
    until(lambda: page.texts("#instances a") == [f"t{n}.example.com" for n in range(110, 120)])
    page.driver.refresh()
    page.await_text("#count", "10 instances")
    page.driver.get(f"{page.url}/#/instances?search={'€' * 20000}")
    page.await_text("#instances", "No instance matches")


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
    page.await_text("#totals", "0 instances")
    assert page.token not in page.run("return JSON.stringify([localStorage, document.cookie])")
    page.click("#log-out")
    page.driver.refresh()
    page.log_in(page.url, page.token)
    page.await_text("#totals", "0 instances")
    cluster.ops.run("token", "revoke", "ops")
    page.await_text("#answer", "The session has ended")


def test_the_page_says_when_it_is_out_of_date_and_recovers(cluster, page):
    page.log_in(page.url, page.token)
    page.await_text("#totals", "0 instances")
    cluster.store.rename(cluster.root / "away")
    page.await_text("#trouble", "not up to date")
    (cluster.root / "away").rename(cluster.store)
    until(lambda: not "".join(page.texts("#trouble")))


def test_the_overview_opens_on_a_crashing_app_and_the_list_finds_it_by_its_health(cluster, a, b, page):
    page.log_in(page.url, page.token)
    page.await_text("#problems", "All is well")
    broken = {**a.config["apps"]["ledger"], "command": ["/bin/false"], "port": cluster.free_port()}
    a.rewire(apps={"broken": broken})
    a.run("instance", "create", "shop.example.com", "--app", "broken")
    page.await_text("#problems", "keeps exiting (exit status 1)")
    assert page.texts("#problems code") == ["rehome logs shop.example.com"]
    page.click("#total-unhealthy")
    until(lambda: page.texts("#instances a") == ["shop.example.com"])
    page.click("#filter option[value='']")
    until(lambda: page.texts("#instances a") == ["shop.example.com", HOST])
    assert page.texts("#instances .alarm .badge.bad") == ["unhealthy"]
    page.click("#search")
    page.press("healthy")
    until(lambda: page.texts("#instances a") == [HOST])


def test_a_box_turns_amber_before_it_is_silent_and_counts_a_moving_instance_which_is_red(cluster, a, b, page):
    cluster.advance(b, "sealed")
    b.kill()
    open_list(page)
    until(lambda: page.texts("#instances .alarm .badge.bad") == ["down", "sealed"])
    page.click("#to-boxes")
    for age, look in [(60, ".warn"), (3600, ".bad")]:
        with editing(cluster.store / "fleet" / "uk-1.json") as entry:
            entry["at"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - age))
        page.await_text(f"#boxes tr:last-child .badge{look}", "late" if age == 60 else "60 min ago, silent")
    assert page.texts("#boxes [data-column=Instances], #boxes [data-column=Moves]") == ["1", "1", "0", "1"]
    page.emulate(768)
    assert page.run("return document.documentElement.scrollWidth") <= 768


def test_a_lost_targets_result_names_the_dropped_writes_the_true_pause_and_the_next_step(cluster, live, page):
    live.to_probing()
    live.b.write(2)
    open_instance(page)
    page.await_text("#health", "healthy")
    live.b.kill()
    page.click("#abort")
    page.click("#go-ahead")
    page.await_text("#health", "unknown")
    served_at = time.time()
    end_supervisor(read_json(live.b.data / "run" / HOST / "process.json")["supervisor"])
    page.click("summary")
    page.click("#target_lost")
    page.click("#go-ahead")
    page.await_text("#result", "rolled back")
    page.await_text("#result #dropped", "The writes on uk-1 were dropped")
    assert "Pause\nat least" in page.texts("#result")[0] and "Next\nIt is back on ie-1" in page.texts(
        "#result")[0]
    assert page.texts("#states .failed > :first-child") == ["probing"]
    stopped = next(event["at"] for event in cluster.verb("log") if event["to"] == "stopping")
    assert datetime.fromisoformat(stopped).timestamp() + cluster.view()["last"]["pause_ms"] / 1000 < served_at
    page.emulate(768)
    assert page.run("return [...document.querySelectorAll('html, section')]"
                    ".every(each => each.scrollWidth <= each.clientWidth)")
    live.b.start()
    parked = Path(page.texts("#dropped code")[0])
    until(parked.exists)
    assert entries(parked) == [1, 2] and live.a.entries() == [1]


def test_a_move_that_fails_is_red_in_the_list_and_says_what_to_do_next(cluster, a, b, page):
    (cluster.witness / f"only-{HOST}").write_text(str(a.port))
    cluster.verb("run", "--to", b.name, status=4)
    open_list(page)
    page.await_text("#instances .badge.bad", "last move failed")
    page.click("#instances a")
    page.await_text("#result code", f"rehome move run {HOST} --to uk-1 --dry-run")
    assert page.texts("#states .failed > :first-child") == ["probing"]
    assert page.texts("#recent .failed .badge") == ["rolled back"]


def test_finish_warns_while_the_app_crashes_on_the_target(cluster, a, b, page):
    cluster.advance(b, "finishing")
    (cluster.witness / f"only-{HOST}").write_text(str(a.port))
    crash(b)
    open_instance(page)
    page.await_text("#app", "unhealthy: the app keeps exiting")
    assert re.search(r"Restarts\n[1-9]", page.texts("#app")[0])
    page.await_text("#finish.danger", "The app has trouble on uk-1")
    page.click("#finish")
    page.await_text("dialog", "The app is unhealthy on uk-1")
    assert cluster.state() == "finishing"


def test_a_double_click_takes_one_step_and_shows_no_error(cluster, a, b, page):
    cluster.advance(b, "sealed")
    open_instance(page)
    await_buttons(page, "Flip", "Abort")
    ActionChains(page.driver).double_click(page.driver.find_element(By.ID, "flip")).perform()
    await_buttons(page, "Open", "Abort")
    assert page.texts("#answer, dialog") == []


def test_a_sleeping_instance_is_shown_as_well_and_is_woken(cluster, page):
    box = SleepyEdge(cluster, "ie-1").start().create().box
    box.run("instance", "sleep", HOST)
    page.log_in(page.url, page.token)
    page.await_text("#total-asleep.good", "asleep")
    page.await_text("#problems", "All is well")
    page.await_text("#box-ie-1", "1 (1 asleep)")
    page.driver.get(f"{page.url}/#/instances/{HOST}")
    page.await_text("#health", "asleep")
    page.click("#app-wake")
    page.await_text("#health", "healthy")
    page.await_text("#app", "wake at")


def test_an_app_is_stopped_started_and_restarted_and_a_deleted_one_is_gone(cluster, a, page):
    open_instance(page)
    page.click("#app-stop")
    page.click("#go-ahead")
    page.await_text("#health", "stopped")
    assert not a.serves()
    page.click("#app-start")
    page.await_text("#health", "healthy")
    before = main_process(a)
    page.click("#app-restart")
    page.click("#go-ahead")
    page.await_text("#app", " done")
    assert main_process(a) != before and a.serves() and cluster.record()["restart"]["requested_by"] == "ops"

    a.run("instance", "delete", HOST)
    page.await_text("#missing", "is no instance")
    assert page.texts("#health .badge, #app, #power") == [] and page.texts("#trouble") == [""]
    for host in ("acne.example.com", "not_a..host", "x" * 20000):
        page.driver.get(f"{page.url}/#/instances/{host}")
        page.await_text("h1", host)
        page.await_text("#missing", "Show all instances")


def test_a_stop_that_no_agent_has_heard_says_that_the_app_may_still_run(cluster, a, page):
    a.stop()
    open_instance(page)
    page.click("#app-stop")
    page.click("#go-ahead")
    page.await_text("#app", "stopped; the app may still run until the agent of ie-1 is back")
    assert a.serves()
    a.start()
    page.await_text("#health", "stopped")
    assert "may still run" not in page.texts("#app")[0]


def test_a_drain_needs_a_ticked_box_and_marks_a_late_one_and_the_boxes_fit_a_tablet(cluster, a, b, page):
    cluster.box("uk-2", region="uk").start().kill()
    with editing(cluster.store / "fleet" / "uk-2.json") as entry:
        entry["at"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 60))
    cluster.ops.run("box", "cordon", a.name)
    page.emulate(768)
    page.log_in(f"{page.url}/#/boxes", page.token)
    page.await_text("#boxes", "late")
    assert page.run("return boxes.scrollWidth <= boxes.clientWidth")
    page.click("#drain-ie-1")
    page.await_text("dialog label:has(#to-uk-2)", "late")
    assert page.texts("#go-ahead:disabled") == ["Drain"]
    page.click("#to-uk-1")
    assert page.texts("#go-ahead:enabled") == ["Drain"]


def test_a_box_is_drained_with_its_progress_and_uncordoned(cluster, live, page):
    live.gate.touch()
    page.log_in(f"{page.url}/#/boxes", page.token)
    page.click("#drain-ie-1")
    page.click("#go-ahead")
    page.await_text("#drains", "the script of before_cut")
    assert "0 of 1 moved" in page.texts("#drains")[0] and cluster.view()["requested_by"] == "ops (drain)"
    page.click("#stop-drain-ie-1")
    page.await_text("#drains", "not finished")
    page.click("#drain-ie-1")
    page.click("#go-ahead")
    page.await_text("#drains", "draining")
    live.unblock()
    page.await_text("#drains", "done\n\n1 of 1 moved")
    assert live.b.entries() == [1] and live.b.serves()
    page.click("#uncordon-ie-1")
    until(lambda: "cordoned" not in page.texts("#boxes")[0])


def test_a_move_between_two_updates_changes_the_boxes_on_offer_and_joins_the_timeline(cluster, a, b, page):
    open_instance(page)
    page.await_text("#target", "uk-1")
    with frozen(cluster.children[-1]):
        page.await_text("#trouble", "does not answer")
        cluster.verb("run", "--to", b.name)
    page.await_text("#recent", "ie-1 → uk-1 done")
    until(lambda: page.run("return [...document.querySelectorAll('#target option')].map(each => each.value)")
          == ["", "ie-1"])
    assert "pause" in page.texts("#recent")[0] and len(page.texts("#recent .bar")) == 2


def test_an_error_goes_once_the_store_is_back(cluster, a, page):
    open_instance(page)
    page.click("#app-stop")
    with store_unmounted(cluster):
        page.click("#go-ahead")
        page.await_text("#answer .bad", "Not done")
    until(lambda: not "".join(page.texts("#trouble, #answer .bad")))
    assert a.serves()


def test_the_page_turns_grey_while_the_store_hangs(s3, minio, chromium):
    cluster = s3(minio, proxy={}, timeout="1h")
    token = cluster.ops.run("token", "create", "ops", "--role", "operator").stdout.strip()
    chromium.log_in(cluster.console(), token)
    chromium.await_text("#problems", "All is well")
    cluster.proxy.down = "silent"
    # Only the page's own alarm says this. A request that times out says that the console "did not" answer.
    chromium.await_text("#trouble", "the console or its store does not answer")
    assert chromium.run(
        "return getComputedStyle(document.querySelector('#problems')).filter") == "grayscale(1)"
    cluster.proxy.down = None
    until(lambda: not "".join(chromium.texts("#trouble, .stale")))
    chromium.driver.get("about:blank")
