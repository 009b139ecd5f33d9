"""The help, the man page and the completion."""
import functools
import os
import re
import shlex
import subprocess

import pytest

from harness import BUILD, rehome


def sections(text):
    """The commands under each heading."""
    listed = re.findall(r"(?ms)^(?!Options|Positionals|Example|Usage)([A-Z][^\n]*):\n(.*?)\n\n", text)
    return {title: re.findall(r"(?m)^  (\S+)", lines) for title, lines in listed}


@functools.cache
def helps(*path):
    """Of a command and all below it."""
    own = rehome(*path, "--help").stdout
    found = {path: own}
    for names in sections(own).values():
        for name in names:
            found |= helps(*path, name)
    return found


def commands():
    return {path: text for path, text in helps().items() if " SUBCOMMAND" not in text}


def test_each_command_has_an_example_that_it_accepts(tmp_path):
    assert len(commands()) > 50
    for path, text in commands().items():
        words = shlex.split(re.search(r"Examples?:\n  rehome (.*)", text)[1])
        assert tuple(words[:len(path)]) == path
        folder = tmp_path / "-".join(path)
        folder.mkdir()
        done = rehome("--config", folder / "none.yaml", *words, status=None, cwd=folder,
                      stdin=subprocess.DEVNULL)
        # It gets as far as looking for a file that is not there.
        missing = re.search(r"none\.yaml|oncall\.so|page\.json|signing-key", done.stdout + done.stderr)
        assert done.returncode == 0 or missing, done


def test_every_top_level_command_is_in_a_group():
    groups = sections(helps()[()])
    assert list(groups)[:2] == ["Running apps", "Moving apps"] and "move" in groups["Moving apps"]
    assert not {"Subcommands", "Other commands"} & set(groups)


def test_the_man_page_has_every_command_and_option_and_renders_with_no_warning():
    done = subprocess.run(["man", "--warnings", "--local-file", BUILD / "share/man/man1/rehome.1"],
                          capture_output=True, text=True,
                          env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C"})
    assert (done.returncode, done.stderr) == (0, "")
    assert rehome("--version").stdout.strip() in done.stdout
    for path, text in commands().items():
        section = re.search(rf"(?ms)^   rehome {' '.join(path)}\b.*?Example: rehome", done.stdout)[0]
        assert set(re.findall(r"(?m)^  (--[\w-]+)", text)) <= set(re.findall(r"--[\w-]+", section))


@pytest.mark.parametrize("line, offered", [
    ("ins", "instance"), ("move s", "start stage seal status"), ("--config move move r", "run resolve"),
    ("--config = move move r", "run resolve"), ("move run shop --to uk --d", "--dry-run"),
    ("move run --to ", ""), ("move run ", ""), ("box list --j", "--json"), ("--v", "--version"),
])
def test_bash_completes_commands_and_options(line, offered):
    script = 'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _rehome; echo "${COMPREPLY[*]}"'
    completion = BUILD / "share/bash-completion/completions/rehome"
    assert subprocess.check_output(["bash", "-c", script, "-", completion, "rehome", *line.split(" ")],
                                   text=True) == offered + "\n"
