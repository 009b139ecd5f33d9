"""The docs against the product."""
import re
from pathlib import Path

from harness import read_json

ROOT = Path(__file__).parents[2]
RUNBOOK = (ROOT / "docs" / "runbook.md").read_text()
REASON = re.compile(r'\b(?:waiting|failure)\(\s*Code::(\w+),\s*((?:"(?:[^"\\]|\\.)*"\s*)+)')

# These never reach the status view: commands check them first, roles handle them, or only a bug gives them.
NEVER_SHOWN = re.compile("|".join([
    r"^\{\}$", "the caller", "is not a key", "is not a host name", "is not a valid", "the prefix",
    "the store has no", "has changed since it was read", "exists already", "cannot be copied",
    "is not a directory", "is not a path below", "its own base", "a segment under", "is larger than",
    "a hold needs", "is not a range", "the timer .* needs", "has no timer", "answered the timer",
    "a setting's name", "the settings of .* would be", "has a NUL byte, which", "is longer than a variable",
    "no port to send", "it is not zstd", "a plugin may call", "there is no hook",
    "^the program", "the signing key", "is published", "--allow-older", "has run no build", "is pinned to",
    "is not in the fleet", "is not the name of a", r"^(peer_address|stand_in|user): ", r"^\{\}: '\{\}' \{\}$"
]))


def reasons_in(*patterns):
    for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
        for _, literals in REASON.findall(path.read_text()):
            yield "".join(re.findall(r'"((?:[^"\\]|\\.)*)"', literals))


def test_the_runbook_has_every_refusal_code():
    codes = read_json(ROOT / "docs" /
                      "openapi.json")["components"]["schemas"]["Refusal"]["properties"]["code"]["enum"]
    assert len(codes) > 30 and [code for code in codes if f"`{code}`" not in RUNBOOK] == []


def test_the_runbook_has_every_reason_that_a_role_or_its_plugins_can_give():
    first_cells = re.findall(r"^\| (`.*?) \|", RUNBOOK[RUNBOOK.index("## Reasons"):], re.MULTILINE)
    parts = [part.replace("…", "{}") for cell in first_cells for part in re.findall("`(.*?)`", cell)]
    reasons = set(
        reasons_in("plugins/*/*/*.cpp", "sdk/cpp/plugin/*.cpp", "sdk/cpp/types/*.cpp",
                   "sdk/internal/box/*.cpp", "sdk/internal/store/*.cpp", "core/host/wiring.cpp",
                   "core/agent/role_*.cpp", "core/agent/transition_driver.cpp", "core/agent/live_cut.cpp",
                   "core/agent/instance_supervisor.cpp"))
    assert len(reasons) > 100
    assert sorted(reason for reason in reasons
                  if not NEVER_SHOWN.search(reason) and not any(part in reason for part in parts)) == []


def test_every_link_between_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text())
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
            ]


def test_each_test_that_the_guarantees_name_exists():
    named = re.findall(r"`(\w{20,})`", (ROOT / "docs/guarantees.md").read_text())
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/*") if path.suffix in (".py", ".cpp"))
    assert len(named) > 30 and [name for name in named if not re.search(rf"\b{name}\b", tests)] == []


def test_the_page_and_the_manual_know_every_state():
    header = (ROOT / "sdk/cpp/types/states.h").read_text()
    states = set(re.findall(r"\w+", re.search(r"(?s)REHOME_ENUM\(State, (.*?)\)", header)[1])) - {"none"}
    timeline = (ROOT / "core/tools/console/page/timeline.js").read_text()
    course = re.search(r"(?s)live: \[(.*?)\]", timeline)
    assert set(re.findall(r"\w+", course[1])) == states - {"reverting", "rolling_back"}
    manual = (ROOT / "docs/moves.md").read_text() + (ROOT / "docs/live-moves.md").read_text()
    assert {state for state in states if not re.search(rf"(?m)^\| ({state} |.*`{state}`)", manual)} == set()
