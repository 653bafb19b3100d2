"""The lines of an entry point that serve reports of deadlocks, and WEIR_CHECK."""

import re

from .functions import Function
from .kind import Stage

# Collective over their first communicator, window or file, and not among the rows flagged `collective`.
ON_COMMUNICATORS = re.compile(
    r"Comm_(dup|dup_with_info|create|split|split_type)|Cart_(create|sub)|Graph_create|Dist_graph_create\w*"
    r"|Intercomm_merge|Win_(create|create_dynamic|allocate|allocate_shared)|File_open"
)
ON_OTHERS = re.compile(
    r"Win_(fence|free)|File_(close|sync|preallocate|set_(size|view|info|atomicity)|(read|write)\w*_all)"
)
# They wait for other ranks of their window or communicator.
WAITING = re.compile(
    r"Win_(start|complete|wait|test|lock|lock_all|unlock|unlock_all)|Comm_create_group|Comm_disconnect"
)

# The first that is found in the name of a collective counts.
PATTERNS = (
    ("neighbor|barrier", "no_data"),
    ("reduce_scatter(?!_block)", "reduce_scatter"),
    ("bcast|reduce|scan", "uniform"),
    *((name, name) for name in ("allgather", "alltoall", "gather", "scatter")),
)
# The members of a RawBuffer, and the parameters that may fill each.
SEND = {
    "buffer": ("sendbuf",),
    "count": ("sendcount", "count"),
    "counts": ("sendcounts",),
    "type": ("sendtype", "datatype"),
    "types": ("sendtypes",),
}
RECEIVE = {member: tuple(name.replace("send", "recv") for name in names) for member, names in SEND.items()}


def direction(members: dict[str, tuple[str, ...]], names: set[str]) -> str:
    fields = []
    for member, candidates in members.items():
        for name in names.intersection(candidates):
            fields.append(f".{member} = " + (f"CountArray({name}_, 0)" if member == "counts" else f"{name}_"))
    return "{" + ", ".join(fields) + "}"


def check(function: Function, subject: str, blocking: bool) -> str:
    names = {each.name for each in function.parameters}
    fields = ["DataPattern::no_data", str(blocking).lower()]
    if function.collective:
        pattern = next(pattern for words, pattern in PATTERNS if re.search(words, function.name.lower()))
        fields[0] = f"DataPattern::{pattern}"
        fields += ["root_" if "root" in names else "{}", "&op" if "op" in names else "nullptr"]
        fields += [direction(RECEIVE if "reduce_scatter" in function.name.lower() else SEND, names)]
        fields += [direction(RECEIVE, names)]
        if pattern == "reduce_scatter":
            fields[-2] = "{.buffer = sendbuf_}"
    return f"if (diagnosis::checking) [[unlikely]] check_across_ranks({subject}, {{{', '.join(fields)}}});"


def notes(function: Function) -> list[str]:
    """They run after the arguments are converted."""
    subject = next((each for each in function.parameters if each.kind.stage == Stage.SUBJECT), None)
    if subject is None:
        return []
    name = function.name.removesuffix("_c")
    names = {each.name for each in function.parameters}
    target = f"*{subject.name}" if "*" in subject.kind.c_type else subject.name
    blocking = "request" not in names
    checked = function.collective or (ON_COMMUNICATORS.fullmatch(name) and subject.kind.shown == "comm")
    lines = []
    if blocking and (checked or ON_OTHERS.fullmatch(name)):
        lines.append(f"Call::set_subject({target}, {'root_' if 'root' in names else 'Call::Subject::no_root'});")
    elif WAITING.fullmatch(name):
        lines.append(f"Call::set_subject({target}, Call::Subject::not_collective);")
    return [*lines, check(function, target, blocking)] if checked else lines
