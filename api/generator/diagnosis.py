"""Writes the lines of an entry point that serve deadlock reports and WEIR_CHECK.

The row's flags decide them: `collective PATTERN` (a bindings::DataPattern), `all_ranks` for any other call that is
collective over its communicator, window or file, and `waits` for a call that may wait for some of that object's ranks.
"""

from .functions import Function

# The members of a RawBuffer, and the parameters that may fill each.
SEND = {
    "buffer": ("sendbuf",),
    "count": ("sendcount", "count"),
    "counts": ("sendcounts",),
    "type": ("sendtype", "datatype"),
    "types": ("sendtypes",),
}
RECEIVE = {member: tuple(name.replace("send", "recv") for name in names) for member, names in SEND.items()}


def raw_buffer(members: dict[str, tuple[str, ...]], names: set[str]) -> str:
    fields = []
    for member, candidates in members.items():
        for name in names.intersection(candidates):
            fields.append(f".{member} = " + (f"CountArray({name}_, 0)" if member == "counts" else f"{name}_"))
    return "{" + ", ".join(fields) + "}"


def check(function: Function, comm: str, blocking: bool) -> str:
    """The statement that compares a collective's arguments across ranks."""
    names = {each.name for each in function.parameters}
    pattern = function.flags.get("collective") or "unchecked"
    fields = [f"DataPattern::{pattern}", str(blocking).lower()]
    if "collective" in function.flags:
        # In MPI_Reduce_scatter_block, the receive's count describes the blocks that are sent too.
        send = raw_buffer(RECEIVE if {"op", "recvcount"} <= names else SEND, names)
        fields += ["root_" if "root" in names else "{}", "&op" if "op" in names else "nullptr"]
        fields += ["{.buffer = sendbuf_}" if pattern == "reduce_scatter" else send, raw_buffer(RECEIVE, names)]
    return f"if (diagnosis::checking) [[unlikely]] check_across_ranks({comm}, {{{', '.join(fields)}}});"


def statements(function: Function) -> list[str]:
    """The entry point runs these after it has converted the arguments."""
    parameter = function.error_object
    if parameter is None or function.flags.keys().isdisjoint(("collective", "all_ranks", "waits")):
        return []
    wait_object = f"*{parameter.name}" if "*" in parameter.kind.c_type else parameter.name
    if "waits" in function.flags:
        return [f"Call::set_wait_object({wait_object}, Call::WaitObject::not_collective);"]
    names = {each.name for each in function.parameters}
    blocking = "request" not in names
    root = "root_" if "root" in names else "Call::WaitObject::no_root"
    lines = [f"Call::set_wait_object({wait_object}, {root});"] if blocking else []
    return [*lines, check(function, wait_object, blocking)] if parameter.spelling == "comm" else lines
