"""Each stated limit gives a clear refusal, within a cap on memory and processor time."""
import os
import resource

import pytest

from harness import HOST, SANITIZERS, matching, rehome, replace

MIB = 1 << 20
LAUGHS = "a0: &a0 [ha, ha]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n"
                                        for n in range(1, 25))
MERGES = "m0: &m0 {k: v}\n" + "".join(f"m{n}: &m{n} {{<<: [*m{n - 1}], a{n}: *m{n - 1}, b{n}: *m{n - 1}}}\n"
                                      for n in range(1, 30))
NESTED = f"s: &s {'x' * 500_000}\nn: " + "".join(f"&n{n} [" for n in range(30)) + "*s, " * 60 + "]" * 30
DOUBLED = "A=aaaaaaaa\n" + "A=$A$A\n" * 15


def cap():
    if SANITIZERS:  # They reserve terabytes, and take many times as long.
        return
    resource.setrlimit(resource.RLIMIT_DATA, (512 * MIB, 512 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def complaint(box, *arguments):
    done = rehome("--config", box.file, *arguments, status=None, preexec_fn=cap)
    assert done.returncode in (1, 2, 3) and len(done.stdout + done.stderr) < 4000, done.stderr[:1000]
    return done.stdout + done.stderr


@pytest.mark.parametrize("config, cause", [
    ("# " + "x" * 2 * MIB, "larger than 1"), ("box: " + "[" * 500_000, "deep"),
    (LAUGHS, "alias"), (MERGES, "alias"), (NESTED, "32 MiB")
], ids=["size", "depth", "aliases", "merges", "anchors"])
def test_a_config_beyond_a_limit_is_refused(cluster, config, cause):
    cluster.ops.file.write_text(config)
    assert cause in complaint(cluster.ops, "check")


@pytest.mark.parametrize("env, cause", [
    ("#" * MIB + "\n", "larger than 1"), (DOUBLED + "".join(f"B{n}=$A\n" for n in range(3000)), "1 MiB")
], ids=["size", "expansion"])
def test_an_env_file_beyond_a_limit_is_refused(cluster, env, cause):
    (file := cluster.root / "env").write_text(env)
    box = cluster.box("a")
    assert cause in complaint(box, "instance", "create", HOST, "--app", "ledger", "--env-file", file)


def test_a_key_file_beyond_the_limit_is_refused(cluster):
    os.truncate(cluster.key, 1024 * MIB)
    assert "larger than 64" in complaint(cluster.ops, "check")


@pytest.mark.parametrize("path, cause", [("\u201cdata\u201d", "curly"), ("data\xa0", "no-break space")])
def test_a_path_that_was_pasted_with_its_typography_is_refused(cluster, path, cause):
    cluster.ops.file.write_text(f"box: a\ndata_dir: {path}\nkey_file: {cluster.key}\nstore: file:///x\n")
    assert cause in complaint(cluster.ops, "check")


@pytest.mark.parametrize("make, cause", [
    (lambda: " " * 33 * MIB, "larger than the 32"), (lambda: "[" * 30 * MIB, "deep"),
    (lambda: "[" + "0," * 15 * MIB + "0]", "values"),
    (lambda: "{" + ",".join(f'"{n}":0' for n in range(900_000)) + "}", "unreadable")
], ids=["size", "depth", "values", "keys"])
def test_a_control_object_beyond_a_limit_is_refused_by_its_key(cluster, make, cause):
    cluster.ops.run("check")
    replace(cluster.record_file(), make())
    said = complaint(cluster.ops, "move", "status", HOST)
    assert cause in said and f"records/{HOST}.json" in said


def test_too_many_entries_and_too_long_a_path_are_refused_before_the_stop(cluster, a, b):
    def dry_run():
        return complaint(a, "move", "run", HOST, "--to", b.name, "--dry-run")

    folder = os.open(a.dir(), os.O_RDONLY)
    for _ in range(30):
        os.mkdir("d" * 200, dir_fd=folder)
        above, folder = folder, os.open("d" * 200, os.O_RDONLY, dir_fd=folder)
        os.close(above)
    os.close(folder)
    assert "exclude" in dry_run()
    a.configure(app={"exclude": ["ddd*"], "max_entries": 100})
    for number in range(101):
        (a.dir() / str(number)).touch()
    assert "max_entries" in dry_run()
    a.write(2)


def test_no_host_name_leaves_its_folder_and_no_spelling_makes_a_second_instance(cluster, a):
    too_long = ["x" * 64, "x." * 116 + "x"]
    for name in ("../x", "a/b", ".", "..", "a..b", ".hidden", "a b", "a\nb", "caf\xe9", *too_long):
        assert "not a host name" in complaint(a, "instance", "create", name, "--app", "ledger")
    for name in (HOST.upper(), HOST + "."):
        assert a.refusal("instance", "create", name, "--app", "ledger")["code"] == "already_exists"
    assert matching(cluster.store, "records/*") == [cluster.record_file()]
    assert matching(a.data, "instances/*") == [a.home()]
