"""Checks that plugin.h differs from each frozen header in sdk/abi only by additions.

The facts come from the compiler, so there is no list of them to keep: the type of every field, typedef and
function, the offset of every field, the size and alignment of every struct, and the value of every constant.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

HEADER = "rehome/plugin.h"
MINOR = "REHOME_ABI_MINOR: value"
Facts = dict[str, str]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def children(node: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    return [child for child in node.get("inner", []) if child.get("kind") == kind]


def declarations(header: Path) -> tuple[Facts, Facts]:
    """The types in a header, and a C expression for each of its numbers."""
    tree = json.loads(output_of("clang", "-std=c99", "-fsyntax-only", "-Xclang", "-ast-dump=json", header))
    types = {f"{node['name']}: type": node["type"]["qualType"]
             for node in children(tree, "TypedefDecl") + children(tree, "FunctionDecl")
             if node["name"].startswith("rehome_")}
    constants = [constant["name"] for enum in children(tree, "EnumDecl")
                 for constant in children(enum, "EnumConstantDecl")]
    constants += re.findall(r"#define (REHOME_\w+) +\S", output_of("clang", "-E", "-dM", header))
    numbers = {f"{name}: value": name for name in constants}
    for struct in children(tree, "RecordDecl"):
        name = struct.get("name", "")
        if name.startswith("rehome_") and struct.get("completeDefinition"):
            numbers[f"{name}: size"] = f"sizeof(struct {name})"
            numbers[f"{name}: alignment"] = f"__alignof__(struct {name})"
            for field in children(struct, "FieldDecl"):
                types[f"{name}.{field['name']}: type"] = field["type"]["qualType"]
                numbers[f"{name}.{field['name']}: offset"] = f"offsetof(struct {name}, {field['name']})"
    return types, numbers


def facts_of(header: Path) -> Facts:
    types, numbers = declarations(header)
    lines = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in numbers.values())
    with tempfile.TemporaryDirectory() as scratch:
        source, program = Path(scratch, "measure.c"), Path(scratch, "measure")
        source.write_text(f"#include <stdio.h>\nint main(void) {{\n{lines}}}\n")
        output_of("clang", "-std=c99", "-include", header, source, "-o", program)
        return types | dict(zip(numbers, output_of(program).split(), strict=True))


def breaches(frozen: Facts, current: Facts) -> list[str]:
    problems = []
    for fact, was in frozen.items():
        may_grow = fact == MINOR or fact.endswith(": size")
        if fact not in current:
            problems.append(f"{fact} is gone")
        elif current[fact] != was and not (may_grow and int(current[fact]) > int(was)):
            problems.append(f"{fact} was {was}, and is {current[fact]}")
    added = [fact for fact in current if fact not in frozen]
    for fact in added:
        # A field in the padding leaves the struct's size as it was, so nobody could tell that it is there.
        old_size = frozen.get(f"{fact.partition('.')[0]}: size", "0")
        if fact.endswith(": offset") and int(current[fact]) < int(old_size):
            problems.append(f"{fact} is {current[fact]}, within the frozen {old_size} bytes")
    if added and current.get(MINOR) == frozen[MINOR]:
        problems.append(f"{added[0].partition(':')[0]} is new, so REHOME_ABI_MINOR must rise")
    return problems


def check(root: Path) -> list[str]:
    current = facts_of(root / "sdk/include" / HEADER)
    problems = [f"{HEADER} breaks ABI {folder.name}: {breach}" for folder in sorted(root.glob("sdk/abi/*"))
                for breach in breaches(facts_of(folder / HEADER), current)]
    own_copy = f"sdk/abi/{current['REHOME_ABI_MAJOR: value']}.{current[MINOR]}/{HEADER}"
    if not (root / own_copy).is_file():
        problems.append(f"{HEADER} is of a version that is not frozen; copy it to {own_copy}")
    return problems
