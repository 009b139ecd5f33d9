"""What a refusal says after a slip of the hand, or without permission."""
import pytest

from harness import HOST


@pytest.mark.parametrize("arguments, guess", [
    (["mvoe", "list"], "'move'"),
    (["move", "stauts", HOST], "'status'"),
    (["instnace", "list"], "'instance'"),
    (["status", HOST], "'move status'"),
    (["move", "run", HOST, "--to", "b", "--ofline"], "'--offline'"),
    (["box", "list", "--jsno"], "'--json'"),
    (["frobnicate"], None),
])
def test_a_mistyped_command_or_option_gets_a_suggestion(cluster, arguments, guess):
    said = cluster.ops.run(*arguments, status=2).stderr
    assert f"did you mean {guess}?" in said if guess else "did you mean" not in said


def test_a_mistyped_host_box_or_app_gets_a_suggestion(cluster, a, b):
    for arguments, guess in [
        (["move", "status", "acme.exmaple.com"], HOST),
        (["move", "run", "acem.example.com", "--to", "uk-1"], HOST),
        (["instance", "stop", "acme"], HOST),
        (["move", "run", HOST, "--to", "ku-1"], "uk-1"),
        (["box", "cordon", "ku-1"], "uk-1"),
        (["instance", "create", "new.example.com", "--app", "legder"], "ledger"),
    ]:
        assert f"did you mean '{guess}'?" in a.refusal(*arguments)["error"]
    assert "did you mean" not in a.refusal("move", "status", "quite.another.org")["error"]


def test_a_deleted_instance_is_not_suggested(cluster, a):
    a.run("instance", "delete", HOST)
    assert "did you mean" not in a.refusal("move", "status", "acem.example.com")["error"]


def test_a_permission_error_does_not_say_to_wait_for_the_store(cluster):
    box = cluster.box("a")
    cluster.drop_root()
    cluster.store.chmod(0)
    for command in (["instance", "list"], ["move", "status", HOST]):
        said = box.run(*command, status=1).stderr
        assert "Permission denied" in said and "a user who has permission" in said and "try again" not in said


@pytest.mark.parametrize("rate, status", [
    ("20MiB/s", 0), ("1.5 GB/s", 0), ("20MiB", 0), ("20Mbit/s", 2), ("/s", 2)])
def test_a_bandwidth_may_be_written_as_a_rate(cluster, rate, status):
    said = cluster.box("a", moves={"bandwidth": rate}).run("check", status=status).stderr
    assert status == 0 or "is not a rate in bytes" in said
