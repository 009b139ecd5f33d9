"""An app gets from its env file what the file's own reader would give it."""
import contextlib
import random

import pytest

from env_readers import READERS
from harness import HOST, editing
from standby import export, power_off, relocate, replicate
from test_services import in_charge, services  # noqa: F401

AMBIGUOUS = ['ARGS=--title="a b" --quiet', "NAME=O'Brien's", "PASSWORD=s3cret #1", r'KEY="BEGIN\nabc"']
NOT_FOR_A_SHELL = ['TLS={certs="/a",key="/b"}', "DSN=Data Source=app.db;Cache=Shared",
                   'JSON={"a": [1, "b"]}', "a.b=1", "my-name=1", "BARE"]
LINES = {
    "shell": [r'''export A="it costs \$5 \n"''', "B='$A' # note", 'C="${A}, $B\nand more"', r"D=a\ b'c'"],
    "systemd": [*AMBIGUOUS, *NOT_FOR_A_SHELL, "; note", "export GONE=1", "  A = $HOME/${B} `x`  ",
                "B=a\\\n  b", r'''C="\$ \" \\ \t" 'd' e'f' ''', "D='one\ntwo'", r"E=C:\data\ ", "F=", "G=é"],
    "dotenv": [*AMBIGUOUS, *NOT_FOR_A_SHELL, "export A = one # note", r'B="\t \" \\ \$ ${A} $A"',
               "C='it\\'s\n'", r"D=C:\data#1", "E=${UNSET_NAME:-two}", "F=", "G=café\u00a0"],
}


def env_file(cluster, content):
    (cluster.root / "env").write_bytes(content.encode())
    return cluster.root / "env"


def given(box):
    """What the app has from its env file."""
    others = {"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "PORT", "WITNESS"}
    return {name: value for name, value in box.environment().items()
            if name not in others and not name.startswith("REHOME_")}


def create(box, *options, **keywords):
    return box.run("instance", "create", HOST, "--app", "ledger", *options, **keywords)


@pytest.mark.parametrize("form", READERS)
def test_an_app_gets_what_the_real_reader_gives_before_and_after_each_move(cluster, b, form):
    file = env_file(cluster, "\n".join(LINES[form]))
    expected = READERS[form](file)
    a = cluster.box("ie-1").start()
    assert a.create("--env-file", file, "--env-format", form)["env_format"] == form
    assert given(a) == expected and len(expected) > 3
    cluster.verb("run", "--to", b.name)
    assert given(b) == expected and (b.home() / "app.env").read_bytes() == file.read_bytes()
    assert b.json("instance", "show", HOST)["env_format"] == form and not a.home().exists()
    cluster.move(a)
    assert given(a) == expected


@pytest.mark.parametrize("form", ["systemd", "dotenv"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_generated_values_are_read_as_the_real_reader_does(cluster, form, line_end):
    pieces = [" ", "\t", "#", ";", "$", "${V0}", "=", "x", "n", "é", "`", r"\\x", r"\n", r"\"", r"\'", r"\$"]
    rng, lines = random.Random(1), ["V0=first"]
    for number in range(1, 1000):
        quote = rng.choice(["", "'", '"'])
        own = [each for each in pieces if quote != "'" or quote not in each]
        own += {"": ["x'", 'x"'], "'": ['"', "\n"], '"': ["'", "\n", "\\\n"]}[quote]
        value = "".join(rng.choices(own, k=rng.randrange(7)))
        lines.append(f"V{number}={rng.choice(['', ' '])}{quote}{value}{quote}{rng.choice(['', ' ', ' #c'])}")
    file = env_file(cluster, "\n".join(lines).replace("\n", line_end))
    a = cluster.box("a").start()
    a.create("--env-file", file, "--env-format", form)
    assert given(a) == READERS[form](file) and len(given(a)) == 1000


@pytest.mark.parametrize("line", [*AMBIGUOUS, "DATA=$HOME/s3cret"])
def test_a_line_with_several_meanings_is_refused_without_the_flag(cluster, line):
    a = cluster.box("a")
    error = create(a, "--env-file", env_file(cluster, f"# Shop\nA=1\n{line}\n"), status=1).stderr
    assert "env, line 3" in error and "--env-format" in error and line.split("=", 1)[1] not in error
    assert a.json("instance", "list") == [] and not a.home().exists()


@pytest.mark.parametrize("line", NOT_FOR_A_SHELL)
def test_a_line_with_one_meaning_needs_no_flag_though_it_was_saved_on_windows(cluster, line):
    expected = READERS["dotenv"](env_file(cluster, f"A=1\n{line}\nZ=2\n"))
    a = cluster.box("a").start()
    a.create("--env-file", env_file(cluster, f"\ufeffA=1\r\n{line}\r\nZ=2"))
    assert given(a) == expected


def test_a_line_that_systemd_skips_is_named_and_a_wrong_flag_is_refused(cluster):
    a, file = cluster.box("a"), env_file(cluster, "A=1\nexport B=2\n")
    assert "shell, systemd or dotenv" in create(a, "--env-file", file, "--env-format", "ini", status=2).stderr
    assert "needs --env-file" in create(a, "--env-format", "systemd", status=2).stderr
    assert "line 2: it sets nothing" in create(a, "--env-file", file, "--env-format", "systemd").stderr


def test_an_adopted_service_keeps_its_values_and_its_own_file(cluster, services):  # noqa: F811
    file = env_file(cluster, "\n".join(LINES["systemd"]))
    content, expected = file.read_bytes(), READERS["systemd"](file)
    old, new = in_charge(cluster, services, "--env-file", file, "--env-format", "systemd")

    def launched(box):
        return READERS["systemd"](box.data / "run" / HOST / "launch.env")

    assert expected.items() <= launched(old.box).items()
    cluster.verb("run", "--to", "uk-1")
    assert expected.items() <= launched(new.box).items() and file.read_bytes() == content


def test_an_instance_with_no_stored_format_is_read_as_a_shell_does_whatever_the_target_has(cluster, a, b):
    (a.home() / "app.env").write_text("\n".join(AMBIGUOUS[1:]))
    b.home().mkdir(parents=True)
    (b.home() / "app.env.format").write_text("systemd\n")
    cluster.move(b)
    assert given(b) == READERS["shell"](b.home() / "app.env") and b.parked("app.env.format")


def with_password(cluster):
    a = cluster.box("ie-1").start()
    a.create("--env-file", env_file(cluster, "PASSWORD=s3cret #1\n"), "--env-format", "systemd")
    return a


def test_the_format_stays_with_an_export_a_relocation_and_parked_data(cluster, b):
    a = with_password(cluster)
    replicate(a)
    power_off(a)
    export(cluster, "out", "--env-file", cluster.root / "out.env")
    assert (cluster.root / "out.env.format").read_text() == "systemd\n"
    relocate(cluster)
    assert given(b) == {"PASSWORD": "s3cret #1"}
    b.run("instance", "delete", HOST)
    [parked] = b.parked("app.env")
    b.create("--env-file", parked)
    assert given(b) == {"PASSWORD": "s3cret #1"}


def test_a_rollback_leaves_the_format_on_the_source_and_nothing_on_the_target(live):
    (live.a.home() / "app.env.format").write_text("dotenv\n")
    live.to_probing()
    live.b.write(2)
    live.cluster.verb("abort")
    live.assert_only(live.a, [1, 2])
    assert live.a.json("instance", "show", HOST)["env_format"] == "dotenv"


@contextlib.contextmanager
def as_a_release_without_formats(box):
    box.kill()
    with editing(box.cluster.store / "fleet" / f"{box.name}.json") as entry:
        del entry["env_formats"]
    yield
    box.start()


def test_a_box_that_would_misread_the_file_gets_no_such_instance(cluster, b):
    a = with_password(cluster)
    with as_a_release_without_formats(b):
        refusal = cluster.verb("start", "--to", b.name, status=3)
        assert refusal["code"] == "box_too_old" and "systemd format" in refusal["error"]
        refusal = b.refusal("instance", "create", "other.example.com", "--app", "ledger",
                            "--env-file", cluster.root / "env", "--env-format", "dotenv")
        assert refusal["code"] == "box_too_old" and a.serves()
    assert cluster.verb("run", "--to", b.name)["last"]["outcome"] == "done"
