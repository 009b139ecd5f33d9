"""What the commands, status and metrics do with instances that sleep."""
import subprocess

from harness import HOST, PATIENCE, editing, until
from sleeping import SleepyEdge, await_asleep, note_of, starts
from standby import export, relocate
from test_monitoring import metrics
from test_sleep import OTHER, through_script, variable


def asleep(cluster, **options):
    edge = SleepyEdge(cluster, "ie-1", **options).start().create()
    edge.box.run("instance", "sleep", HOST)
    await_asleep(edge.box)
    return edge


def health(cluster):
    return {each["host"]: each["health"] for each in cluster.ops.json("instance", "list")}


def runs(box):
    return box.json("instance", "show", HOST)["running"]


def test_instances_are_put_to_sleep_and_woken_by_hand_and_every_view_shows_it(cluster):
    edge = SleepyEdge(cluster, "ie-1", app={"replication": "1h"}).start().create().create(OTHER)
    box, ops = edge.box, cluster.ops
    urls = [f"http://127.0.0.1:{edge.metrics_port}", cluster.console()]
    assert "--yes" in ops.run("instance", "sleep", "--all", status=3).stderr
    assert ops.json("instance", "sleep", "--all", "--yes")["ok"] and not runs(box)
    assert health(cluster) == {HOST: "asleep", OTHER: "asleep"}
    assert ops.run("instance", "sleep", HOST).stdout == f"{HOST}: asleep on box ie-1\n"
    await_asleep(box)
    until(lambda: [each["standby_age_ms"] for each in ops.json("instance", "list")] == [0, 0])
    status = ops.run("status").stdout
    assert "All is well" in status and "2 (2 asleep)" in status and "2 of 2 with a copy" in status
    assert "2 (2 asleep)" in ops.run("box", "list").stdout
    assert cluster.view()["serving"] == "asleep"
    assert box.json("instance", "show", HOST)["asleep_since"] and ops.json("instance", "show", HOST)["asleep"]
    for url in urls:
        found = until(lambda: (now := metrics(url))['instances{state="asleep"}'] == 2 and now)
        assert found['instances{state="stopped"}'] == found["instances_unhealthy"] == 0
    until(lambda: not [name for name in metrics(urls[0]) if name.startswith("standby_age")])

    assert ops.run("instance", "wake", HOST).stdout == f"{HOST}: awake on box ie-1\n"
    assert health(cluster) == {HOST: "healthy", OTHER: "asleep"}
    ops.run("instance", "wake", HOST)
    assert starts(box) == 2


def test_an_order_is_refused_for_an_app_that_does_not_sleep_and_check_says_why(cluster, a):
    a.configure(app={"sleep": {"after": "1s"}})
    assert ["route.doze" in warning for warning in a.json("check")["warnings"]].count(True) == 1
    for order in ("sleep", "wake"):
        assert "does not sleep on box ie-1" in a.refusal("instance", order, HOST)["error"]
    assert "skipped" in a.run("instance", "sleep", "--all", "--yes").stdout
    assert a.serves() and cluster.record()["restart"] is None


def test_start_wakes_a_named_instance_restart_leaves_it_asleep_and_stop_and_delete_end_its_sleep(cluster):
    edge = asleep(cluster)
    box, ops = edge.box, cluster.ops
    assert "asleep" in ops.run("instance", "restart", HOST).stdout
    ops.run("instance", "start", "--all")
    box.run("logs", HOST)
    assert starts(box) == 1
    assert box.json("instance", "start", HOST)["running"]
    ops.run("instance", "sleep", HOST)
    ops.run("instance", "stop", HOST)
    assert health(cluster) == {HOST: "stopped"} and edge.ask() == 503
    assert ops.refusal("instance", "wake", HOST)["code"] == "wrong_state"
    assert box.json("instance", "start", HOST)["running"]
    ops.run("instance", "sleep", HOST)
    ops.run("instance", "delete", HOST)
    assert box.parked("data")


def test_create_and_start_succeed_for_an_instance_that_falls_asleep_at_once(cluster):
    box = SleepyEdge(cluster, "ie-1", rules={"after": "1ms"}).start().box
    box.run("instance", "create", HOST, "--app", "ledger")
    for count in range(1, 4):
        until(lambda: starts(box) == count and note_of(box))
        box.run("instance", "start", HOST)
    assert box.run("instance", "exec", HOST, "--", "echo", "in").stdout == "in\n"


def test_the_wake_after_a_change_of_settings_has_them(cluster):
    edge = asleep(cluster)
    for colour in ("red", "green", "blue"):
        assert "warning" not in cluster.ops.run("setting", "set", HOST, f"COLOUR={colour}").stderr
        assert edge.served()["revision"] == cluster.record()["revision"] and edge.served()["asleep"]
        assert edge.ask("/healthz") == 200 and variable(edge.box, "COLOUR") == colour
        cluster.ops.run("instance", "sleep", HOST)


def test_a_timer_that_is_added_during_sleep_reaches_the_standby_copy(cluster):
    box = asleep(cluster, app={"replication": "1h"}).box
    target = SleepyEdge(cluster, "uk-1").start().box
    copied_at = note_of(box)["copied_at"]
    added = box.json("timer", "add", HOST, "leap", "--cron", "0 0 29 2 *", "--post", "/leap")
    until(lambda: await_asleep(box)["copied_at"] != copied_at)
    assert starts(box) == 1
    box.kill()
    relocate(cluster)
    assert target.json("timer", "list", HOST) == added


def waiting_command(box):
    """Runs until its input is closed, and then writes a file."""
    command = box.spawn("instance", "exec", HOST, "--", "sh", "-c", "echo begun; cat; echo mended >note",
                        stdin=subprocess.PIPE)
    assert command.stdout.readline() == "begun\n"
    return command


def assert_reaches_standby_copy(box, command):
    command.communicate(timeout=PATIENCE)
    assert command.returncode == 0
    await_asleep(box)
    export(box.cluster, "copy")
    assert (box.cluster.root / "copy/note").read_text() == "mended\n"


def test_a_command_wakes_the_instance_and_keeps_it_awake(cluster):
    edge = asleep(cluster, app={"replication": "1h"})
    command = waiting_command(edge.box)
    edge.set_after("50ms")
    assert "instance exec" in edge.box.json("instance", "sleep", HOST, status=4)["reason"]
    assert runs(edge.box) and cluster.ops.json("status")["problems"] == []
    assert_reaches_standby_copy(edge.box, command)


def test_a_failed_wake_is_unhealthy_with_its_reason_and_a_command_can_mend_the_app(cluster):
    broken = cluster.witness / "broken"
    app = through_script(cluster, f"[ -e {broken} -a ! -e note ] && exit 7")
    box = asleep(cluster, app={**app, "replication": "1h"}).box
    broken.touch()
    assert "the wake failed" in cluster.ops.run("instance", "wake", HOST, status=4).stdout
    assert "exited" in cluster.ops.json("instance", "start", HOST, status=1)["error"]
    (problem, ) = cluster.ops.json("status", status=5)["problems"]
    assert problem["kind"] == "app_unhealthy" and "its wake has failed" in problem["summary"]
    command = waiting_command(box)
    until(lambda: note_of(box)["revision"] == cluster.record()["revision"])
    assert_reaches_standby_copy(box, command)
    cluster.ops.run("instance", "wake", HOST)
    assert health(cluster) == {HOST: "healthy"}


def test_sleeping_instances_that_a_box_only_counts_are_shown_and_no_command_waits_for_them(cluster):
    box, ops = asleep(cluster).box, cluster.ops
    box.kill()
    with editing(cluster.store / "fleet/ie-1.json") as entry:
        entry.update(hosts=[], unlisted_asleep=1, unlisted_standby=1)
    assert health(cluster) == {HOST: "asleep"} and cluster.view()["serving"] == "asleep"
    assert ops.run("instance", "list").stdout.split()[-2:] == ["?", "?"]
    assert ops.json("status")["standby_copies"] == 1 and "1 (1 asleep)" in ops.run("box", "list").stdout
    assert metrics(cluster.console())['instances{state="asleep"}'] == 1
    ops.run("instance", "start", "--all")
    assert "cannot confirm" in ops.run("instance", "delete", HOST).stderr
