"""What a kind of parameter says: how C declares it, how it is checked and converted, and how Fortran passes it.

In the C++ patterns, {name} is the parameter's name, {raw} the argument as it was passed, {label} the name as a string,
{length} an array's length, {0} and {1} the kind's arguments, and {error_object} the row's first communicator, window,
file or session.
"""

from dataclasses import dataclass
from enum import IntEnum, auto

from .fortran_passing import Passing


class Stage(IntEnum):
    """Arguments are converted in this order, since later ones depend on earlier ones."""

    ERROR_OBJECT = auto()
    SCALAR = auto()
    DEPENDENT = auto()


@dataclass(frozen=True)
class Kind:
    c_type: str  # with {} for the name
    convert: str = ""  # declares {name}
    wide_type: str = ""  # in the _c variant, if it differs
    passing: Passing = Passing.VALUE
    stage: Stage = Stage.SCALAR
    defaults: tuple[str, ...] = ()  # of the kind's arguments; a row must give any whose default is empty
    store: str = ""  # runs after a success
    reset: str = ""  # runs after a failure
    arg_format: str = ""  # how an error message shows the argument: a member of bindings::ArgFormat
    error_target: str = ""  # a bindings::ErrorTarget, which names the object whose handler gets the call's errors


def value(expression: str) -> str:
    return f"auto&& {{name}} = {expression};"


def scalar(c_type: str, expression: str, arg_format: str = "", defaults: tuple[str, ...] = ()) -> Kind:
    return Kind(c_type + " {}", value(expression), arg_format=arg_format, defaults=defaults)


def pointer(c_type: str, expression: str, passing: Passing = Passing.REFERENCE) -> Kind:
    return Kind(c_type + " *{}", value(expression), passing=passing)


def array(c_type: str, expression: str, passing: Passing = Passing.REFERENCE) -> Kind:
    return Kind(c_type + " {}[]", value(expression), passing=passing, stage=Stage.DEPENDENT)


DEREF = "deref({raw}, {label})"
SPAN = "checked_span({raw}, {length}, {label})"


def by_language(c_type: str, expression: str, mpi1: bool = False) -> Kind:
    """Replaces LANGUAGE with the caller's language, which a callback's extra state or else the argument shows."""
    is_callback = "extra_state_" in expression
    fortran = "Language::mpi1_fortran" if mpi1 else "Language::fortran"
    language = f"language_of({'extra_state_' if is_callback else '{raw}'}, {fortran})"
    passing = Passing.REFERENCE if is_callback else Passing.LANGUAGE_MARKED
    return pointer(c_type, expression.replace("LANGUAGE", language), passing)
