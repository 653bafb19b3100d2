"""The libraries show every function of the tables, and nothing else."""

import re
import unittest

from common import BUILD, SOURCE, output_of
from generator.fortran_header import CALLBACKS
from generator.functions import functions_of
from generator.rows import read_table

FUNCTIONS = [each for path in (SOURCE / "api/functions").glob("*.txt") for each in functions_of(read_table(path).rows)]
C_LIBRARY = BUILD / "lib/libmpi.so.12"
FORTRAN_LIBRARY = BUILD / "lib/libmpifort.so.12"

ABI_SYMBOLS = {
    "MPIR_Dup_fn",
    "MPIR_F08_MPI_BOTTOM",
    "MPIR_F08_MPI_IN_PLACE",
    "MPI_UNWEIGHTED",
    "MPI_WEIGHTS_EMPTY",
    *(f"MPI_{language}_{status}_IGNORE" for language in ("F", "F08") for status in ("STATUS", "STATUSES")),
    *(f"MPIR_F08_MPI_{status}_IGNORE_OBJ" for status in ("STATUS", "STATUSES")),
}
COMMON_BLOCKS = ("mpipriv1", "mpipriv2", "mpiprivc", "mpifcmb5", "mpifcmb9", "mpifcmba")


def exports(library):
    lines = output_of("nm", "--dynamic", "--defined-only", library).splitlines()
    return {line.split()[-1] for line in lines}


class Exports(unittest.TestCase):
    def test_c(self):
        expected = {prefix + each.name for each in FUNCTIONS for prefix in ("MPI_", "PMPI_")}
        twins = {each.twin_symbol for each in FUNCTIONS if each.fortran_twin()}
        self.assertEqual(exports(C_LIBRARY), expected | twins | ABI_SYMBOLS)

    def test_fortran(self):
        names = [prefix + each.name for each in FUNCTIONS if each.in_fortran for prefix in ("MPI_", "PMPI_")]
        procedures = {
            spelling
            for name in map(str.lower, names + CALLBACKS)
            for spelling in (name, name + "_", name + "__", name.upper())
        }
        blocks = {spelling for name in COMMON_BLOCKS for spelling in (name, name + "_", name.upper())}
        self.assertEqual(exports(FORTRAN_LIBRARY), procedures | blocks)

    def test_no_function_has_two_rows(self):
        names = sorted(each.name for each in FUNCTIONS)
        self.assertEqual(names, sorted(set(names)))

    def test_the_libraries_need_only_the_c_runtime(self):
        for library in (C_LIBRARY, FORTRAN_LIBRARY):
            dynamic = output_of("readelf", "--dynamic", library)
            self.assertIn(f"Library soname: [{library.name}]", dynamic)
            for needed in re.findall(r"Shared library: \[(.*)\]", dynamic):
                self.assertRegex(needed, r"^(lib(c|m|dl|rt|pthread|mpi|\w+san)\.so|ld-linux)")


if __name__ == "__main__":
    unittest.main()
