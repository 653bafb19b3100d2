"""Works out what a function does with its buffers, which decides how an array section can reach it."""

import re

from .fortran_passing import Passing
from .functions import Function
from .rows import Parameter

# These functions read or write at most the first element of a buffer.
ADDRESS_ONLY = re.compile(r"Get_address|Free_mem|Win_detach|Fetch_and_op|Compare_and_swap|File_\w+_end")
# These functions keep using their buffers after they return, and no request's completion says until when.
INDEFINITE = re.compile(r"\w*attach\w*|Win_create|Put|Get|Accumulate|Get_accumulate|File_\w+_begin|P(send|recv)_init")


def passed(function: Function) -> list[Parameter]:
    return [each for each in function.parameters if each.kind.passing is not Passing.ABSENT]


def buffers_of(function: Function) -> list[int]:
    """The positions of the arguments that may be of any type."""
    return [index for index, each in enumerate(passed(function)) if each.kind.passing is Passing.MEMORY]


def lifetime(function: Function) -> str:
    name = function.name.removesuffix("_c")
    if ADDRESS_ONLY.fullmatch(name):
        return "address_only"
    if INDEFINITE.fullmatch(name):
        return "indefinite"
    return "request" if function.parameters[-1].kind.c_type == "MPI_Request *{}" else "call"


def is_typed(function: Function, index: int) -> bool:
    """In a collective, and in MPI_Reduce_local, a count and a datatype describe more than one buffer or block."""
    following = [each.kind.c_type for each in passed(function)[index + 1 : index + 3]]
    describes_one = "collective" not in function.flags and index - 1 not in buffers_of(function)
    return following == ["int {}", "MPI_Datatype {}"] and describes_one


def plan(function: Function) -> str:
    """The definition of the function's fortran::SectionPlan."""
    parameters = passed(function)
    error_object = "none, 0"
    if parameter := function.error_object:
        error_object = f"{parameter.spelling}, {parameters.index(parameter)}"
    buffers = [
        f"{{{index}, {not parameters[index].kind.c_type.startswith('const')}, {is_typed(function, index)}}}".lower()
        for index in buffers_of(function)
    ]
    return (
        f'static constexpr SectionPlan {function.name}_plan{{{{"{function.c_name}"}}, {str(function.wide).lower()}, '
        f"SectionPlan::{lifetime(function)}, ErrorObjectKind::{error_object}, {len(parameters)}, "
        f"{len(buffers)}, {{{{{', '.join(buffers)}}}}}}};"
    )
