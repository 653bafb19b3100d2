"""Works out what a function does with its buffers, which decides how an array section can reach it."""

import re

from .functions import Function
from .kind import Passing, Stage
from .rows import Parameter

# These read or write at most the first element.
ADDRESS_ONLY = re.compile(r"Get_address|Free_mem|Win_detach|Fetch_and_op|Compare_and_swap|File_\w+_end")
# These use their buffers after they return, and no request's start and completion say from when and until when.
INDEFINITE = re.compile(r"\w*attach\w*|Win_create|Put|Get|Accumulate|Get_accumulate|File_\w+_begin|P(send|recv)_init")
SUBJECTS = {"MPI_Comm {}": "comm", "MPI_Win {}": "win", "MPI_File {}": "file", "MPI_Session {}": "session"}


def passed(function: Function) -> list[Parameter]:
    return [each for each in function.parameters if each.kind.passing is not Passing.ABSENT]


def buffers_of(function: Function) -> list[int]:
    """The places of the arguments that may be of any type."""
    return [place for place, each in enumerate(passed(function)) if each.kind.passing is Passing.MEMORY]


def lifetime(function: Function) -> str:
    name = function.name.removesuffix("_c")
    if ADDRESS_ONLY.fullmatch(name):
        return "address_only"
    if INDEFINITE.fullmatch(name):
        return "indefinite"
    return "request" if function.parameters[-1].kind.c_type == "MPI_Request *{}" else "call"


def is_typed(function: Function, place: int) -> bool:
    """In a collective, and in MPI_Reduce_local, a count and a datatype speak of more than one buffer or block."""
    following = [each.kind.c_type for each in passed(function)[place + 1 : place + 3]]
    return (
        following == ["int {}", "MPI_Datatype {}"] and not function.collective and place - 1 not in buffers_of(function)
    )


def plan(function: Function) -> str:
    """The definition of the function's fortran::SectionPlan."""
    parameters = passed(function)
    subjects = (
        f"ErrorObjectKind::{SUBJECTS[each.kind.c_type]}, {place}"
        for place, each in enumerate(parameters)
        if each.kind.stage == Stage.SUBJECT
    )
    buffers = [
        f"{{{place}, {not parameters[place].kind.c_type.startswith('const')}, {is_typed(function, place)}}}".lower()
        for place in buffers_of(function)
    ]
    return (
        f'static constexpr SectionPlan {function.name}_plan{{{{"{function.c_name}"}}, {str(function.wide).lower()}, '
        f"SectionPlan::{lifetime(function)}, {next(subjects, 'ErrorObjectKind::none, 0')}, {len(parameters)}, "
        f"{len(buffers)}, {{{{{', '.join(buffers)}}}}}}};"
    )
