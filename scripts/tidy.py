"""Runs clang-tidy on sources, in parallel: tidy.py BUILD_FOLDER SOURCE...

Most of clang-tidy's time goes into the headers that every file shares. So sources with the same flags are checked as
one translation unit, and one by one only if they do not compile together. The library's layers have a namespace
each, and go together. Elsewhere a unit is what one target has.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIGURATION = ROOT / ".clang-tidy"
LIBRARY = ROOT / "src"
# The build's flags are GCC's, and its warnings are GCC's to give.
FOR_CLANG = ("-w", "-Qunused-arguments")


@dataclass(frozen=True)
class Group:
    """What sources must share to be checked together."""

    folder: Path
    suffix: str
    target: str
    flags: tuple[str, ...]


def group_of(source: Path, command: str) -> Group:
    words = shlex.split(command)
    output = words.index("-o")  # CMake ends each command with: -o OBJECT -c SOURCE
    flags = tuple(words[1:output])
    if source.is_relative_to(LIBRARY):
        return Group(LIBRARY, source.suffix, "", flags)
    target = words[output + 1].partition(".dir/")[0]  # FOLDER/CMakeFiles/NAME
    return Group(Path(target).parent.parent, source.suffix, target, flags)


def sources_in(unit: Path) -> list[Path]:
    """The build compiles most sources in batches, each a file of CMake's that includes them."""
    if unit.parent.name != "Unity":
        return [unit.resolve()]
    return [Path(name).resolve() for name in re.findall(r'^#include "(.*)"$', unit.read_text(), re.MULTILINE)]


def grouped(build: Path, sources: set[Path]) -> dict[Group, list[Path]]:
    groups: dict[Group, list[Path]] = defaultdict(list)
    left = set(sources)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for source in sorted(left.intersection(sources_in(Path(entry["file"])))):
            left.remove(source)
            groups[group_of(source, entry["command"])].append(source)
    # What the build does not compile, its tests or its users do, with the wrappers.
    for source in left:
        groups[Group(source.parent, source.suffix, source.name, (f"-I{build / 'include'}",))].append(source)
    return groups


def findings_in(source: Path, group: Group) -> str:
    command = ["clang-tidy", "--quiet", f"--config-file={CONFIGURATION}", str(source), "--", *group.flags, *FOR_CLANG]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return f"{result.stdout}{result.stderr}clang-tidy failed in {group.folder}\n" if result.returncode else ""


def findings_in_group(group: Group, sources: list[Path]) -> str:
    if len(sources) > 1:
        with tempfile.NamedTemporaryFile("w", suffix=group.suffix) as combined:
            combined.writelines(f'#include "{source}"  // NOLINT(bugprone-suspicious-include)\n' for source in sources)
            combined.flush()
            findings = findings_in(Path(combined.name), group)
        clashes = [line for line in findings.splitlines() if "[clang-diagnostic-error]" in line]
        if not clashes:
            return findings
        print(f"Checking {group.folder} file by file, which is slow, because of: {clashes[0]}", flush=True)
    return "".join(findings_in(source, group) for source in sources)


def main(build: str, *sources: str) -> int:
    groups = grouped(Path(build).resolve(), {Path(source).resolve() for source in sources})
    largest_first = sorted(groups, key=lambda group: -sum(source.stat().st_size for source in groups[group]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        findings = "".join(pool.map(lambda group: findings_in_group(group, groups[group]), largest_first))
    print(findings, end="")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
