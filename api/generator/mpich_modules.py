"""Writes the symbols that gfortran generates for MPICH's modules. Programs built with those modules need them."""

from .c_header import GENERATED
from .constants import Constant
from .fortran_interfaces import HANDLE_TYPES

F08_SIZES = {"character": 1, "logical": 4}
F08_SIZES |= {f"xint{bits}": bits // 8 for bits in (8, 16, 32, 64)}
F08_SIZES |= {f"xreal{bits}": bits // 8 for bits in (32, 64, 128)}
F08_SIZES |= {f"xcomplex{bits}": bits // 4 for bits in (32, 64, 128)}
# MPI_SIZEOF's procedures in the module mpi: MPICH 4.0's names come first. Each has a variant for vectors.
MPI_SIZES = {"ch": 1, "cx": 8, "d": 8, "i": 4, "l": 4, "r": 4, "ch1": 1}
MPI_SIZES |= {name: int(name.lstrip("cilrx")) for name in ("cx8", "cx16", "i1", "i2", "i4", "i8", "l4", "r4", "r8")}

PROLOGUE = f"""\
// {GENERATED}
#include "bindings/fortran/argument_conversion.hpp"

using namespace weir::fortran;

/// What gfortran knows of a derived type, for polymorphic variables.
struct TypeTable {{
    int hash;
    std::size_t size;
    const void* parent;
    const void* default_value;
    const void* copy;
    const void* finalize = nullptr;
    const void* deallocate = nullptr;
}};

extern "C" {{

int same_handle(void* left, void* right) {{ return integer(left) == integer(right); }}
int other_handle(void* left, void* right) {{ return integer(left) != integer(right); }}
"""


def type_hash(name: str) -> int:
    """The number by which SELECT TYPE knows a type, from the names of its module and itself."""
    value = 0
    for character in name:
        value = (value * 65599 + ord(character)) % 2**32
    return value % 100_000_000


def type_table(module: str, c_type: str) -> list[str]:
    name = f"{module}_{c_type.capitalize()}"
    default, copy, table = (f"__{module}_MOD___{part}_{name}" for part in ("def_init", "copy", "vtab"))
    value = "MPI_Status" if c_type == "MPI_Status" else "MPI_Fint"
    return [
        f"WEIR_EXPORT {value} {default};",
        f"WEIR_EXPORT void {copy}(const {value}* from, {value}* to) {{ *to = *from; }}",
        f"WEIR_EXPORT TypeTable {table}{{{type_hash(name)}, sizeof({value}), nullptr, &{default}, (void*){copy}}};",
    ]


def comparisons(c_type: str) -> list[str]:
    """With a handle of the same type, or with an INTEGER on either side."""
    name = c_type.lower()
    lines = []
    for operator, function in (("eq", "same_handle"), ("neq", "other_handle")):
        symbols = [f"__mpi_f08_types_MOD_{name}_{form.format(operator)}" for form in ("{}", "f08_{}_f", "f_{}_f08")]
        symbols.append(f"__mpi_constants_MOD_{name.removeprefix('mpi_')}{operator}")
        lines += [f"WEIR_WEAK_ALIAS({symbol}, {function});" for symbol in symbols]
    return lines


def size_functions() -> list[str]:
    sizes = {f"__mpi_f08_types_MOD_mpi_sizeof_{name}": size for name, size in F08_SIZES.items()}
    sizes |= {f"__mpi_sizeofs_MOD_mpi_sizeof_{name}{v}": size for name, size in MPI_SIZES.items() for v in ("", "v")}
    return [
        f"WEIR_EXPORT void {symbol}(void*, void* size, void* ierror) {{ integer(size) = {size}; store(ierror, 0); }}"
        for symbol, size in sizes.items()
    ]


def status_conversions() -> list[str]:
    return [
        f"WEIR_EXPORT void __mpi_f08_types_MOD_{name.lower()}(void* from, void* to, void* ierror) "
        f"{{ store(ierror, {name}(Reference(from), Reference(to))); }}"
        for name in (f"{prefix}_Status_{form}" for prefix in ("MPI", "PMPI") for form in ("f2f08", "f082f"))
    ]


def source(constants: list[Constant]) -> str:
    lines = [PROLOGUE]
    for module in ("mpi_constants", "mpi_f08_types"):
        lines += [line for c_type in (*HANDLE_TYPES, "MPI_Status") for line in type_table(module, c_type)]
    lines += [line for c_type in HANDLE_TYPES for line in comparisons(c_type)]
    lines += [
        f"WEIR_EXPORT extern const MPI_Fint __mpi_f08_compile_constants_MOD_{each.name.lower()} = {each.value};"
        for each in constants
        if each.type in HANDLE_TYPES
    ]
    return "\n".join([*lines, *size_functions(), *status_conversions(), "}", ""])
