"""What the generator makes of a row, and what it says of a bad one."""

import tempfile
import unittest
from pathlib import Path

from generator.functions import functions_of
from generator.rows import TableError, read_table


def signatures(content):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "area.txt")
        path.write_bytes(content.encode())
        return [each.signature(each.name) for each in functions_of(read_table(path).rows)]


class Tables(unittest.TestCase):
    def test_a_collective_has_three_forms_in_two_widths(self):
        self.assertEqual(
            signatures("Spread(counts: count[f(1, 2)], comm) [collective] = spread()"),
            [
                "int Spread(const int counts[], MPI_Comm comm)",
                "int Spread_c(const MPI_Count counts[], MPI_Comm comm)",
                "int Ispread(const int counts[], MPI_Comm comm, MPI_Request *request)",
                "int Ispread_c(const MPI_Count counts[], MPI_Comm comm, MPI_Request *request)",
                "int Spread_init(const int counts[], MPI_Comm comm, MPI_Info info, MPI_Request *request)",
                "int Spread_init_c(const MPI_Count counts[], MPI_Comm comm, MPI_Info info, MPI_Request *request)",
            ],
        )

    def test_a_row_replaces_the_wide_variant(self):
        self.assertEqual(
            signatures("F(count) = f()\nF_c(count, tag) = f()"),
            ["int F(int count)", "int F_c(MPI_Count count, int tag)"],
        )

    def test_how_the_file_was_saved_makes_no_difference(self):
        untidy = "\ufeff# A comment\r\n\r\nF(comm,\r\n\t# another\r\n\tsize:  out\tint)\r\n\t= f()"
        self.assertEqual(signatures(untidy), ["int F(MPI_Comm comm, int *size)"])

    def test_a_bad_row_is_named_by_its_line(self):
        for row, cause in (
            ("F(colour) = f()", "there is no kind 'colour'"),
            ("F(comm = f()", "not closed"),
            ("F(comm)", "followed by '='"),
            ("F(comm) [soon] = f()", "there is no flag 'soon'"),
            ("F(buf: buffer) = f()", "takes 2 arguments"),
            ("F(ranks: int[]) = f()", "needs a length"),
        ):
            with self.assertRaisesRegex(TableError, f"area.txt:3: .*{cause}"):
                signatures("G() = g()\n\n" + row)


if __name__ == "__main__":
    unittest.main()
