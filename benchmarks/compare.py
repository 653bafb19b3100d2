"""Times Weir beside the other MPIs on this machine, and writes a table, the figures as JSON, and plots."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import figures
import installations
import jobs
import plots
from installations import Installation

HERE = Path(__file__).resolve().parent
LARGEST_SIZE = 64 << 20
SHARE_OF_MEMORY = 0.6


def numbers(words: str) -> list[int]:
    values = []
    for word in words.split(","):
        parts = re.fullmatch(r"\s*(\d+)([km]?)\s*", word.lower())
        value = int(parts[1]) << {"": 0, "k": 10, "m": 20}[parts[2]] if parts else 0
        if not 0 < value <= LARGEST_SIZE:
            raise argparse.ArgumentTypeError(f"{word!r} is not a number from 1 to 64M")
        values.append(value)
    return values


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", help="all of them, unless some are named")
    add("--weir", type=Path, required=True, metavar="PREFIX", help="where Weir is installed")
    add("--peer", action="append", metavar="NAME=PREFIX", help="an MPI to compare with, in place of the system's")
    add("--ranks", type=numbers, default=[2], help="as in 2,3,7,16 (2)")
    add("--sizes", type=numbers, default=[1 << n for n in range(27)], help="as in 8,1k,3M (powers of two to 64M)")
    add("--rounds", type=int, default=3, help="runs of each MPI, of which the median counts (3)")
    add("--best", action="store_true", help="count each MPI's best run instead, for a machine whose speed varies")
    add("--milliseconds", type=float, default=20, help="the time for each size in a run (20)")
    add("--timeout", type=float, default=60, help="seconds, after which a run's other sizes are left out (60)")
    add("--untouched", action="store_true", help="neither write nor read the data between steps")
    add("--tcp", action="store_true", help="send everything over TCP")
    add("--out", type=Path, default=Path("build/benchmarks"), help="the folder for the results (build/benchmarks)")
    return parser.parse_args(words)


def find_mpis(options: argparse.Namespace) -> list[Installation]:
    weir = options.weir.resolve()
    peers = [] if options.peer else installations.of_the_system(weir / "include")
    for word in options.peer or []:
        name, _, prefix = word.partition("=")
        if not name or not prefix or name in (figures.WEIR, *(peer.name for peer in peers)):
            raise ValueError(f"--peer {word}: give NAME=PREFIX, with a name that no other MPI has")
        peers.append(installations.in_prefix(name, Path(prefix).expanduser().resolve(), weir / "include"))
    return [*peers, installations.in_prefix(figures.WEIR, weir, weir / "include")]


def start(
    mpi: Installation, program: Path, pattern: str, ranks: int, max_bytes: int, options: argparse.Namespace
) -> jobs.Job:
    launcher = mpi.launcher(ranks, options.tcp, bound=pattern != "threads")
    touch = "untouched" if options.untouched else "touched"
    command = [*launcher, str(program), pattern, touch, str(options.milliseconds / jobs.TURNS), str(max_bytes)]
    title = f"{mpi.name}, {pattern} on {ranks} ranks"
    return jobs.Job(title, command, ranks, program.with_name("sizes"), options.timeout)


def run(
    programs: dict[Installation, Path], pattern: str, ranks: int, options: argparse.Namespace
) -> Iterator[tuple[str, jobs.Turn]]:
    # Every rank of every MPI has two buffers at the same time.
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    max_bytes = min(2 * LARGEST_SIZE, int(SHARE_OF_MEMORY * memory) // (2 * ranks * len(programs)))
    with ExitStack() as stack:
        running = {
            mpi.name: stack.enter_context(closing(start(mpi, program, pattern, ranks, max_bytes, options)))
            for mpi, program in programs.items()
        }
        for job in running.values():
            job.take_turn(jobs.READY_CHECK)
        for size in options.sizes:
            medians = jobs.time_in_turns(running, size, options.milliseconds / 1000)
            yield from medians.items()
            if any(turn.bytes == 0 for turn in medians.values()):
                return


def measure(mpis: list[Installation], options: argparse.Namespace, folder: Path) -> figures.Figures:
    programs = {mpi: folder / str(number) / "sweep" for number, mpi in enumerate(mpis)}
    for mpi, program in programs.items():
        program.parent.mkdir()
        mpi.build([HERE / "sweep.c", HERE / "patterns.c"], program)
    known = subprocess.run([programs[mpis[-1]]], capture_output=True, text=True, check=True).stdout.split()
    if unknown := [pattern for pattern in options.patterns if pattern not in known]:
        raise ValueError(f"there is no pattern {unknown[0]!r}; there are {', '.join(known)}")
    samples: figures.Samples = defaultdict(lambda: defaultdict(list))
    for ranks in options.ranks:
        for pattern in options.patterns or known:
            for _ in range(options.rounds):
                for name, turn in run(programs, pattern, ranks, options):
                    samples[figures.Point(pattern, ranks, turn.bytes)][name].append(turn.microseconds)
    return figures.summarized(samples, options.best)


def main(words: list[str]) -> int:
    options = parse(words)
    try:
        mpis = find_mpis(options)
        options.out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            measured = measure(mpis, options, Path(folder))
    except (ValueError, OSError, subprocess.CalledProcessError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    names = [mpi.name for mpi in mpis]
    print(figures.table(measured, names), end="")
    method = {"touched": not options.untouched, "tcp": options.tcp, "best": options.best}
    figures.save(measured, method, options.out / "figures.json")
    for ranks in options.ranks:
        plots.draw(measured, names, ranks, options.out / f"{ranks}-ranks.png")
    return 0 if any(figures.WEIR in row for row in measured.values()) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
