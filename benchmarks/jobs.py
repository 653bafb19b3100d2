"""Runs sweep.c on several MPIs at once, and gives them turns of a few milliseconds.

A shared machine's speed changes within seconds, so only times that were taken side by side can be compared.
"""

import os
import re
import select
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

TURNS = 7
# The turns that a job still gets where one operation takes far longer than a turn should.
FEWEST_TURNS = 3
# Sent instead of a size: the job only reports that it has started.
READY_CHECK = -1


class Turn(NamedTuple):
    # Zero for a pattern that has no size.
    bytes: int
    microseconds: float
    seconds: float


class Job:
    """Between its turns, each rank sleeps on a pipe, from which it reads the size for the next."""

    def __init__(self, title: str, command: list[str], ranks: int, pipe: Path, seconds: float) -> None:
        self.title, self.ranks, self.seconds_left = title, ranks, seconds
        self.pipe, self.log = pipe, pipe.with_suffix(".log")
        os.mkfifo(pipe)
        self.sizes = os.open(pipe, os.O_RDWR)
        self.unread = b""
        self.failed = False
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, pipe.name], cwd=pipe.parent, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log
            )

    def take_turn(self, size: int) -> Turn | None:
        """Returns None if the size does not suit the pattern, or the job has failed."""
        if self.failed:
            return None
        os.write(self.sizes, struct.pack("i", size) * self.ranks)
        words = self.next_report().split()
        return Turn(int(words[0]), float(words[1]), float(words[2])) if words else None

    def next_report(self) -> bytes:
        assert self.process.stdout is not None
        deadline = time.monotonic() + self.seconds_left
        while not (report := re.search(rb"^turn(.*)\n", self.unread, re.MULTILINE)):
            if not select.select([self.process.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
                self.give_up("ran out of time")
                return b""
            more = os.read(self.process.stdout.fileno(), 4096)
            if not more:
                self.give_up(f"failed: {self.log.read_text(errors='replace')[:300]}")
                return b""
            self.unread += more
        self.unread = self.unread[report.end() :]
        self.seconds_left = deadline - time.monotonic()
        return report[1]

    def give_up(self, why: str) -> None:
        print(f"{self.title} {why}", file=sys.stderr)
        self.failed = True
        self.process.terminate()
        self.wait_for_end(5)

    def wait_for_end(self, seconds: float) -> None:
        try:
            self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            if self.failed:
                self.process.kill()
                self.process.wait()
            else:
                self.give_up("did not end")

    def close(self) -> None:
        os.close(self.sizes)
        self.wait_for_end(30)
        assert self.process.stdout is not None
        self.process.stdout.close()
        self.pipe.unlink()


def time_in_turns(jobs: dict[str, Job], size: int, seconds: float) -> dict[str, Turn]:
    """Each job's median turn, out of turns that together last about `seconds`."""
    turns: dict[str, list[Turn]] = {name: [] for name in jobs}
    for number in range(TURNS):
        for name, job in jobs.items():
            enough = number >= FEWEST_TURNS and sum(turn.seconds for turn in turns[name]) > 10 * seconds
            if not enough and len(turns[name]) == number and (turn := job.take_turn(size)):
                turns[name].append(turn)
    return {name: sorted(taken)[len(taken) // 2] for name, taken in turns.items() if taken}
