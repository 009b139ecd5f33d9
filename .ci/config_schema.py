"""The JSON Schema of a box's config. Its keys are listed here, and its hooks come from the catalogue."""

from typing import Any

Json = dict[str, Any]

NAME = "^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$"
# A scalar is text to rehome, and its key decides the type. So most take more than one of JSON's types.
VALUES: Json = {
    "text": {"type": ["string", "number", "boolean"]},
    "name": {"type": ["string", "number", "boolean"], "pattern": NAME},
    "path": {"type": "string", "pattern": "^[^~]"},
    "truth": {"enum": [True, False, "true", "false", "yes", "no", "on", "off"]},
    "duration": {"type": ["string", "integer"], "pattern": r"^(0|([0-9.]+(ms|s|m|h|d))+)$", "maximum": 0},
    "size": {"type": ["string", "number"], "pattern": "^[0-9.]+ *(([KMGTkmgt][Ii]?)?[Bb])?$", "minimum": 0},
    "rate": {"type": ["string", "number"], "pattern": "^[0-9.]+ *(([KMGTkmgt][Ii]?)?[Bb])? *(/s)?$",
             "minimum": 0},
    "texts": {"type": "array", "items": {"$ref": "#/definitions/text"}},
    "command": {"type": "array", "minItems": 1, "items": {"$ref": "#/definitions/text"}},
    "variables": {"type": ["object", "null"], "propertyNames": {"pattern": "^[A-Za-z_][A-Za-z0-9_]*$"},
                  "additionalProperties": {"$ref": "#/definitions/text"}},
    "plugin": {"type": "string", "pattern": NAME, "not": {"enum": ["off", "core"]}},
}


def ref(name: str) -> Json:
    return {"$ref": f"#/definitions/{name}"}


def key(kind: str | Json, description: str, default: object = None) -> Json:
    # Draft 7 ignores whatever stands beside a $ref.
    schema = {"allOf": [ref(kind)]} if isinstance(kind, str) else kind
    return {"description": description, **schema, **({} if default is None else {"default": default})}


def section(keys: Json, *required: str) -> Json:
    return {"type": "object" if required else ["object", "null"], "additionalProperties": False,
            **({"required": list(required)} if required else {}), "properties": keys}


def by_name(entry: Json) -> Json:
    return {"type": ["object", "null"], "propertyNames": {"pattern": NAME}, "additionalProperties": entry}


def list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


def one_of(*words: str) -> Json:
    return {"enum": list(words)}


def count(most: int) -> Json:
    return {"type": ["integer", "string"], "pattern": "^[0-9_]+$", "minimum": 1, "maximum": most}


def app() -> Json:
    health = section({
        "http": key({"type": "string", "pattern": r"^/\S*$"}, "A path to GET on the app's port."),
        "command": key("command", "Instead of http: a command that succeeds when the app is healthy."),
        "timeout": key("duration", "How long the app has to become healthy.", "30s"),
        "soak": key("duration", "How long it must stay healthy on a move's target.", "5s"),
        "interval": key("duration", "The time between the checks of a healthy app.", "10s"),
        "grace": key("duration", "How long it may stay unhealthy before an operator is paged.", "30s"),
        "restart": key("truth", "Whether it is also restarted then.", False),
    })
    keys = section({
        "command": key("command", "The program and its arguments, run in the instance's directory."),
        "port": key({**count(65535), "pattern": "^[0-9]+( *- *[0-9]+)?$"}, "A port, or a range: 8000-8099."),
        "env": key("variables", "Variables that must agree between boxes."),
        "box_env": key("variables", "Variables that may differ between boxes."),
        "user": key("text", "Who runs the app and owns its files, or per-instance. A root agent needs it."),
        "limits": key(section({
            "memory": key("size", "The memory of all its processes."),
            "cpu": key({"type": ["number", "string"], "minimum": 0.01, "maximum": 10000,
                        "pattern": "^[0-9]*[.]?[0-9]+%?$"}, "A number of cores, or a share of one: 50%."),
            "processes": key(count(2**22), "Its processes and threads."),
        }), "What each instance may use, through cgroup v2."),
        "dir": key("path", "The instance's directory, which may hold {host}; else under data_dir."),
        "version": key("command", "Prints the name of the build. Both boxes must print the same."),
        "builds": key(section({
            "channel": key("name", "The channel that its instances follow.", "stable"),
            "trust": key({**list_of({"type": "string", "pattern": "^ed25519:[0-9a-f]{64}$"}), "minItems": 1},
                         "The public keys whose builds may run."),
        }, "trust"), "For a program that is published to the store, and reached through {build}."),
        "health": key(health, "How to tell that the app is healthy."),
        "stop_timeout": key("duration", "How long the app has to stop before it is killed.", "10s"),
        "exclude": key("texts", "Patterns for what stays behind."),
        "databases": key("texts", "Patterns for which SQLite files are databases.", ["*"]),
        "outside": key("texts", "Globs of paths outside the directory that may stay behind."),
        "opens_lazily": key("texts", "Patterns for databases that a healthy app need not have opened yet."),
        "integrity": key(one_of("quick", "full", "off"), "SQLite's check on a landed database.", "quick"),
        "block_on_damage": key("truth", "With true, a database that fails that check may not land.", False),
        "max_entries": key(count(10**9), "A directory with more entries is refused.", 10**6),
        "max_bytes": key("size", "A larger directory is refused.", "256GiB"),
        "regions": key(list_of(ref("name")), "The regions that its instances may move to; else any."),
        "replication": key("duration", "The interval between standby copies of each instance; else none."),
        "sleep": key(section({
            "after": key("duration", "How long an instance must be idle before it is stopped."),
            "evict_after": key("duration", "How long it may sleep before only its stored copy is kept."),
            "ignore_paths": key(list_of({"type": "string", "pattern": "^/[^?]*$"}),
                                "Globs of paths whose requests neither wake it nor keep it awake."),
            "ignore_user_agents": key("texts", "The same for parts of the User-Agent header."),
        }, "after"), "Stops idle instances, and starts them for a request or a timer. It needs the edge."),
        "movable": key("truth", "With false, every move is refused.", True),
        "runtime": key("plugin", "A plugin that serves the runtime hooks for this app."),
    })
    return {**keys, "type": "object", "anyOf": [{"required": ["command"]}, {"required": ["runtime"]}]}


def moves() -> Json:
    deadlines = section({
        "preparing": key("duration", "For sending rounds while the app serves.", "6h"),
        "cut": key("duration", "For stopping the app and sealing.", "5m"),
        "landing": key("duration", "For landing on the target.", "2m"),
        "release": key("duration", "For a rollback's target to let go.", "10m"),
        "stall": key("duration", "How long a cut may make no progress before the source serves again.", "5s"),
        "outage": key("duration", "How long a stopped source waits for the store.", "10s"),
    })
    return section({
        "modes": key(list_of(one_of("offline", "live")), "The kinds of move that may be started here.",
                     ["offline", "live"]),
        "max_moves": key(count(1000), "How many instances that are awake may be moving at once.", 1),
        "max_sleeping_moves": key(count(1000), "How many sleeping instances may be moving at once.", 16),
        "heartbeat": key("duration", "How often the agent writes its fleet entry.", "20s"),
        "silent_after": key("duration", "When a box counts as silent. At least 3 times heartbeat.", "2m"),
        "reserve": key("size", "The disk space that a move must leave free on this box.", "64MiB"),
        "bandwidth": key("rate", "The bytes a second for rounds while the app serves; 0 is no limit.", 0),
        "deadlines": key(deadlines, "A live move's deadlines."),
    })


def console() -> Json:
    tls = section({"certificate_file": key("path", "A PEM file."), "key_file": key("path", "A PEM file.")},
                  "certificate_file", "key_file")
    return section({
        "listen": key({"type": "string", "pattern": "^.+:[0-9]+$"}, "HOST:PORT.", "127.0.0.1:7070"),
        "tls": key(tls, "Turns TLS on."),
        "request_timeout": key("duration", "How long a client has to send its whole request.", "10s"),
    })


def listed_variables() -> Json:
    """The keys with which a script or an isolated plugin gets more than the harmless variables."""
    name = VALUES["variables"]["propertyNames"]
    secret = {"type": "object", "minProperties": 1, "maxProperties": 1,
              "propertyNames": one_of("env", "file"), "patternProperties": {"": ref("text")}}
    return {
        "env": key({**VALUES["variables"], "additionalProperties": {"anyOf": [ref("text"), secret]}},
                   "Variables to set. A secret is {env: NAME} or {file: PATH}."),
        "pass_env": key(list_of({"type": "string", **name}), "Variables to pass on from rehome's own."),
    }


def plugin() -> Json:
    return section({
        "library": key("path", "A path if it has a slash or ends in .so; otherwise a bundled plugin's name."),
        "config": key({}, "Handed to the plugin. A secret is {env: NAME} or {file: PATH}."),
        "isolation": key(one_of("none", "process"), "Whether it runs in rehome's process or in a helper."),
        "sha256": key({"type": "string", "pattern": "^[0-9A-Fa-f]{64}$"}, "Pins the library's bytes."),
        **listed_variables(),
    }, "library")


def stub_keys() -> Json:
    codes = one_of("other", "not_found", "conflict", "invalid", "corrupt", "unavailable", "not_wired",
                   "cancelled", "forbidden")
    return {"stub": key(one_of("ok", "wait", "fail", "unknown"), "What it answers."),
            "result": key({}, "The result of an ok stub."),
            "code": key(codes, "The code of any other answer.", "other"),
            "delay": key("duration", "How long the stub takes to answer.")}


def entry_map(has_script: bool, has_after: bool) -> Json:
    """A hook's entry in its long form: a provider, a stub for its first calls, and its extensions."""
    plugins = [ref("plugin"), ref("timed")]
    step = list_of({"anyOf": [*plugins, ref("script")]})
    script = {"exec": key("command", "A program to run."), **listed_variables()}
    keys = {"plugin": key("plugin", "What serves it."), **(script if has_script else {}), **stub_keys(),
            "times": key(count(1_000_000), "The stub answers only this many calls."),
            "timeout": key("duration", "The deadline of each call."),
            "before": key(step, "Run first, and can make the call wait or fail."),
            "around": key(list_of({"anyOf": plugins}), "Plugins that call the next provider."),
            **({"after": key(step, "Run last, and can turn ok into wait or fail.")} if has_after else {})}
    present = {name: {"required": [name]} for name in ("plugin", "exec", "before", "around", "after")}
    lasting_stub = {"required": ["stub"], "not": {"required": ["times"]}}
    providers = [present["plugin"], present["exec"], lasting_stub]
    keeps = {"not": {"anyOf": providers},
             "anyOf": [{"required": ["times"]}, present["before"], present["around"], present["after"]]}
    needs = {**{name: ["stub"] for name in ("result", "code", "delay", "times")},
             "env": ["exec"], "pass_env": ["exec"]}
    idle_timeout = {"required": ["stub", "timeout"],
                    "not": {"anyOf": [{"required": ["times"]}, {"required": ["delay"]}]}}
    return {**section(keys), "type": "object", "oneOf": [*providers, keeps], "dependencies": needs,
            "not": idle_timeout}


def bindings() -> Json:
    timeout = key("duration", "The deadline of each call.")
    return {
        "off": key({"const": "off"}, "Nothing serves it."),
        "core": key({"const": "core"}, "rehome serves it itself."),
        "timed": section({"plugin": key("plugin", "What serves it."), "timeout": timeout}, "plugin"),
        "script": section({"exec": key("command", "A program to run."), "timeout": timeout,
                           **listed_variables()}, "exec"),
        "leaf": entry_map(has_script=True, has_after=True),
        "repeatable": entry_map(has_script=False, has_after=True),
        "unrepeatable": entry_map(has_script=False, has_after=False),
        **{f"{form}s": key({**list_of({"anyOf": [ref("plugin"), ref(form)]}), "uniqueItems": True},
                           "Each of them is called.") for form in ("leaf", "repeatable")},
    }


def entries_of(catalogue: list[Json]) -> dict[str, list[Json]]:
    """Each hook and group, with the hooks that it covers. A group leaves out those that are wired by name."""
    entries: dict[str, list[Json]] = {}
    for hook in catalogue:
        groups = [] if "by-name" in hook["traits"] else [hook["hook"].split(".")[0]]
        for name in dict.fromkeys([*groups, hook["hook"]]):
            entries.setdefault(name, []).append(hook)
    return entries


def binding_for(name: str, covered: list[Json]) -> str:
    """Names the definition of what an entry may be wired to."""
    shared = set.intersection(*(set(hook["traits"]) for hook in covered))
    form = next((trait for trait in ("leaf", "repeatable") if trait in shared), "unrepeatable")
    forms = ["off", "plugin", form] + [f"{form}s"] * ("observer" in shared)
    return "-or-".join(forms + ["core"] * (name in ("progress", "read_ahead", "resend_routes", "wake")))


def config_schema(catalogue: list[Json]) -> Json:
    entries = entries_of(catalogue)
    half = "plugin-or-leaf"
    hooks, choices = {}, {half}
    for name, covered in entries.items():
        # These are wired under `items`.
        if name.split(".")[0] == "item":
            continue
        about = [hook["contract"] for hook in covered if hook["hook"] == name]
        about += [f"Covers every {name}.* hook."] * any(hook["hook"] != name for hook in covered)
        hooks[name] = key(binding_for(name, covered), " ".join(about))
        choices.add(binding_for(name, covered))
    item = section({
        "seal": key(half, entries["item.seal"][0]["contract"]),
        "land": key(half, entries["item.land"][0]["contract"]),
        "apps": key(list_of(ref("name")), "The apps that have this item; else all."),
    }, "seal", "land")
    top = section({
        "box": key("name", "This box's name, unique in the deployment."),
        "region": key("name", "Its region's name.", "home"),
        "data_dir": key("path", "Where it keeps its registry, journals, instances and parked data."),
        "key_file": key("path", "The deployment's age identity, the same on every box."),
        "store": key("path", "The control store, the same for every box: a URL or a path."),
        "data_store": key("path", "The store for this region's bulk data, or off; else as store."),
        "log_level": key(one_of("debug", "info", "warning", "error"), "The least that is logged.", "info"),
        "log_format": key(one_of("text", "json"), "How each line of the log is written.", "text"),
        "metrics": key(section({"listen": key({"type": "string", "pattern": "^.+:[0-9]+$"}, "HOST:PORT.")},
                               "listen"), "Has the agent serve /metrics and /healthz."),
        "max_wakes": key(count(1000), "How many sleeping instances may be starting at once.", 8),
        "trace": key({"anyOf": [ref("truth"), list_of(one_of(*entries))]},
                     "Logs each call to every hook, or to the listed hooks and groups.", False),
        "allow_unsafe_stubs": key("truth", "Lets a safety hook be stubbed to succeed.", False),
        "apps": key(by_name(app()), "The apps that this box can run, by name."),
        "moves": key(moves(), "Limits and timing of moves."),
        "console": key(console(), "The HTTP console."),
        "plugins": key(by_name(plugin()), "Libraries with their config, by name."),
        "hooks": key(section(hooks), "What serves each hook or group, laid over the default wiring."),
        "items": key(by_name(item), "Further things that a move carries and verifies, by name."),
    }, "box", "data_dir", "key_file", "store")
    wirings = {name: {"anyOf": [ref(form) for form in name.split("-or-")]} for name in sorted(choices)}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": "Generated by `./dev references`.",
        "title": "A box's config for rehome",
        **top,
        "patternProperties": {"^x-": {"description": "Free, to hold anchors."}},
        "definitions": {**VALUES, **bindings(), **wirings},
    }
