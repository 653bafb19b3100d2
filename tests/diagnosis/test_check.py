import unittest

from jobs import Jobs, OverTcp, line_of


class Check(Jobs):
    SETTINGS = {"WEIR_CHECK": "1"}

    def test_different_collectives(self):
        self.says(
            self.fails(3, "other_collectives"),
            "MPI_ERR_NOT_SAME",
            f"rank 0 called MPI_Bcast at other_collectives {line_of('bcast')}",
            f"rank 1 called MPI_Gather at other_collectives {line_of('gather')}",
        )
        self.says(self.fails(3, "disagree", "dup"), "rank 0 called MPI_Barrier", "rank 2 called MPI_Comm_dup")

    def test_different_roots(self):
        self.says(self.fails(2, "other_roots"), "roots do not match", "rank 0 passed root 1", "rank 1 passed root 0")

    def test_different_operations(self):
        for way in ("op", "nonblocking"):
            self.says(
                self.fails(4, "disagree", way),
                "operations do not match",
                "passed MPI_SUM",
                f"rank 3 passed MPI_MAX at disagree {line_of(way)}",
            )

    def test_different_data(self):
        self.says(
            self.fails(3, "disagree", "size"), "sizes do not match", "passed 4 MPI_INT", "rank 2 passed 5 MPI_INT"
        )
        self.says(self.fails(3, "disagree", "type"), "types do not match", "rank 2 passed 4 MPI_FLOAT")
        self.says(self.fails(3, "disagree", "own"), "rank 0 passed 1 MPI_INT", "rank 0 passed 2 MPI_INT")
        self.says(self.fails(3, "disagree", "blocks"), "they send 20 bytes in all, and expect 24")

    def test_types_of_a_send_and_its_receive(self):
        for count, budget in ((4, "32M"), (4, "0"), (100_000, "32M")):
            self.says(
                self.fails(2, "mistyped", count, WEIR_MEMORY=budget),
                "MPI_ERR_TYPE",
                f"rank 0 sent {count} MPI_INT at mistyped {line_of('mistyped_send')}",
                f"takes them as {count} MPI_FLOAT",
                f"at:    mistyped {line_of('mistyped_receive')}",
            )
        self.says(self.fails(2, "misordered"), "MPI_ERR_TYPE", "24 bytes of mixed types")

    def test_what_is_left_behind(self):
        self.says(
            self.finishes(3, "leftovers").stderr,
            f"ranks 0-2 leak 1 communicator from MPI_Comm_dup\n    made at named {line_of('named')}",
            f"ranks 0-2 leak 3 datatypes from MPI_Type_create_struct\n    made at pair_of {line_of('pair_of')}",
            f"rank 0 leaks 1 request from MPI_Irecv\n    made at leftovers {line_of('unfinished')}",
            "rank 1 holds an unreceived message from rank 0 with tag 8 on MPI_COMM_WORLD (8 bytes)\n"
            f"    sent at leftovers {line_of('unreceived')}",
        )

    def test_a_near_miss_has_its_call_site(self):
        self.says(self.fails(2, "near_miss", "tag"), f"sent at near_miss {line_of('near_miss')}")

    def test_a_correct_program_gets_no_warning(self):
        for ranks, budget in ((2, "32M"), (4, "32M"), (3, "0")):
            self.assertEqual(self.finishes(ranks, "correct", WEIR_MEMORY=budget).stderr, "")

    def test_nothing_is_checked_unless_asked(self):
        for case in ("mistyped", "leftovers"):
            self.assertEqual(self.finishes(2, case, WEIR_CHECK="0").stderr, "")


class CheckOverTcp(OverTcp, Check):
    pass


if __name__ == "__main__":
    unittest.main()
