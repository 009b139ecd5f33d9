"""The generated references against the catalogue, the config reader and the example configs."""
import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from harness import REHOME, merged, read_json, rehome

ROOT = Path(__file__).parents[2]
SCHEMA = read_json(ROOT / "config" / "rehome.schema.json")
BOX = {"box": "ie-1", "data_dir": "data", "key_file": "key", "store": "./store"}
STRANGER = "zzzzzzzzzzzzzzzzzzzz"


class EditorsLoader(yaml.SafeLoader):
    """Editors read YAML 1.2, in which `no` and `off` are strings."""


EditorsLoader.add_constructor("tag:yaml.org,2002:bool",
                              lambda _, node: {"true": True, "false": False}.get(node.value, node.value))


def errors_in(config):
    return [error.message for error in jsonschema.Draft7Validator(SCHEMA).iter_errors(config)]


def read_by_rehome(tmp_path, config):
    (tmp_path / "rehome.yaml").write_text(json.dumps(config))
    return rehome("hooks", "--config", tmp_path / "rehome.yaml", status=None)


def sections(schema=SCHEMA, path=()):
    """Each map with fixed keys: where it is, and its keys. Of the hooks, one stands for all."""
    if "$ref" in schema:
        schema = SCHEMA["definitions"][schema["$ref"].split("/")[-1]]
    for form in schema.get("anyOf", []) + schema.get("allOf", []):
        yield from sections(form, path)
    if isinstance(schema.get("additionalProperties"), dict):
        yield from sections(schema["additionalProperties"], (*path, "some"))
    keys = schema.get("properties", {})
    if path == ("hooks",):
        keys = {"page": keys["page"]}
    elif keys:
        yield path, set(keys)
    for name, inner in keys.items():
        yield from sections(inner, (*path, name))


def test_the_references_are_what_the_catalogue_gives(tmp_path):
    subprocess.run([sys.executable, "-B", ROOT / ".ci" / "references.py", REHOME, tmp_path], check=True)
    for name in ("config/rehome.schema.json", "docs/hooks.md"):
        assert (ROOT / name).read_text() == (tmp_path / name).read_text(), "run ./dev references"
    jsonschema.Draft7Validator.check_schema(SCHEMA)


def test_the_schema_has_every_key_that_the_config_reader_knows(tmp_path):
    in_schema = {}
    for path, keys in sections():
        in_schema.setdefault(path, set()).update(keys)
    assert {(), ("apps", "some", "health"), ("hooks", "page"), ("items", "some", "seal")} <= set(in_schema)
    for path, keys in in_schema.items():
        config = {STRANGER: 1}
        for name in reversed(path):
            config = {name: config}
        said = read_by_rehome(tmp_path, merged(BOX, config)).stderr
        listed = re.search(f"{STRANGER}: unknown key; .*?, of (.*)", said)
        assert listed, said
        assert set(listed[1].split(", ")) <= keys, f"add the new key of {path} to .ci/config_schema.py"


def test_the_schema_has_every_key_of_the_configuration_page():
    tables = re.findall(r"^\| Key \|.*?\n\n", (ROOT / "docs" / "config.md").read_text(), re.M | re.S)
    documented = {
        part for table in tables for cell in re.findall(r"^\|(.*?)\|", table, re.M)
        for name in re.findall("`(.*?)`", cell) for part in name.split(".")
    }
    assert len(documented) > 40 and documented - {key for _, keys in sections() for key in keys} == set()


@pytest.mark.parametrize("file", sorted((ROOT / "config").rglob("*.yaml")), ids=lambda file: file.name)
def test_a_config_that_ships_fits_the_schema(file):
    config = yaml.load(file.read_text(), EditorsLoader)
    assert errors_in({**BOX, **config} if file.name == "wiring.yaml" else config) == []


@pytest.mark.parametrize("change, is_valid", [
    ({"hooks": {"page": ["event-log"], "route": {"exec": ["true"], "timeout": "1m30s"}}}, True),
    ({"hooks": {"rollback": "off", "progress": "core", "landing.timers": {"stub": "wait"}}}, True),
    ({"items": {"cert": {"seal": {"exec": ["true"]}, "land": {"stub": "fail"}}}, "x-mine": 1}, True),
    ({"apps": {"shop": {"command": ["shop", 1], "port": "8081", "max_bytes": "1.5GB"}}}, True),
    ({"hooks": {"page": {"exec": ["true"], "pass_env": ["A"], "env": {"B": 1, "C": {"file": "c"}}}}}, True),
    ({"hooks": {"page": {"exec": ["true"], "env": {"A": {"fiel": "c"}}}}}, False),
    ({"hooks": {"page": {"exec": ["true"], "pass_env": ["A=1"]}}}, False),
    ({"hooks": {"page": {"plugin": "event-log", "pass_env": ["A"]}}}, False),
    ({"hooks": {"paeg": "off"}}, False),
    ({"hooks": {"store": {"exec": ["true"]}}}, False),
    ({"hooks": {"before_cut": ["event-log"]}}, False),
    ({"hooks": {"page": "core"}}, False),
    ({"hooks": {"page": {"stub": "ok", "timeout": "1s"}}}, False),
    ({"hooks": {"item.seal": {"stub": "fail"}}}, False),
    ({"items": {"cert": {"seal": "off", "land": {"stub": "fail"}}}}, False),
    ({"apps": {"shop": {"port": 8081}}}, False),
    ({"moves": {"deadlines": {"cut": 30}}}, False),
    ({"plugins": {"mine": {"library": "event-log", "sha256": "abc"}}}, False),
    ({"trace": ["paeg"]}, False),
    ({"store": None}, False),
], ids=lambda each: json.dumps(each))
def test_the_schema_and_the_config_reader_agree(tmp_path, change, is_valid):
    config = merged(BOX, change)
    assert (errors_in(config) == []) == is_valid
    assert read_by_rehome(tmp_path, config).returncode == (0 if is_valid else 2)
