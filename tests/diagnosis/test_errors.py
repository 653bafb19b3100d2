import subprocess
import unittest

from jobs import HOST, TIMEOUT, Jobs, OverTcp, line_of


class Errors(Jobs):
    def test_the_chain_of_causes_and_the_call_site(self):
        self.says(
            self.fails(2, "truncation"),
            f"weir: rank 1 on {HOST}: MPI_Waitall(count=1) failed: MPI_ERR_IN_STATUS\n"
            "  cause: request 0 failed,\n"
            "         because rank 0 sent 32 bytes, and the buffer holds 16\n"
            f"  at:    truncation {line_of('truncation')}\n"
            "  try:   receive at least 8 MPI_INT",
        )

    def test_the_error_string_has_the_cause(self):
        self.says(
            self.finishes(2, "truncation", "return").stdout, "sent 32 bytes, and the buffer holds 16", "try: receive"
        )

    def test_the_same_error_is_printed_once(self):
        report = self.fails(24, "same_error")
        self.assertEqual(report.count("MPI_ERR_COUNT"), 1, report)
        self.says(report, f"weir: ranks 0-23 on {HOST}: MPI_Send(count=-1", line_of("same_error"))

    def test_errors_that_differ_in_numbers_are_printed_once(self):
        report = self.fails(6, "same_error", "to the next")
        self.assertEqual(report.count("MPI_ERR_COUNT"), 1, report)
        self.says(report, "ranks 1-5")

    def test_a_resource_error_names_the_limit(self):
        self.says(self.finishes(1, "no_descriptors").stdout, "ulimit -n", "40", "raise")


class SharedMemoryLimits(Jobs):
    def test_the_sysctl_is_named_with_its_value(self):
        for name, value, words in (
            ("shmmax", 65536, "segments of 64 KiB"),
            ("shmmni", 0, "0 segments"),
            ("shmall", 4, "4 pages"),
        ):
            apart = ["unshare", "--ipc", "sh", "-c", f'echo {value} >/proc/sys/kernel/{name} && exec "$@"', "sh"]
            if subprocess.run([*apart, "true"], capture_output=True).returncode != 0:
                self.skipTest("this user cannot have an IPC namespace with limits of its own")
            command = self.command(2, ["circle"], {})
            job = subprocess.run(apart + command.pop("args"), **command, capture_output=True, timeout=TIMEOUT)
            self.says(job.stderr, f"the sysctl kernel.{name} allows {words}", f"raise kernel.{name}")


class ErrorsOverTcp(OverTcp, Errors):
    pass


if __name__ == "__main__":
    unittest.main()
