"""Jobs over libfabric on one host: on its software providers, and on a mock of RDMA hardware."""

import os
import random
import re
import socket
import subprocess
import unittest

from fabric_jobs import OVER_LIBFABRIC, PROGRAM, SCENARIOS, ProgramTest
from launching import BUILD, MPIEXEC, TIMEOUT, under

MOCK = {"LD_LIBRARY_PATH": str(BUILD / "tests/fabric/mock")}
OTHER_FOLDER = os.environ.get("WEIR_TEST_LIBFABRIC")


class FabricTest(ProgramTest):
    base = OVER_LIBFABRIC

    def job(self, ranks, *command, setup=":", **env):
        return self.start(*under(setup, MPIEXEC, "-n", ranks, *command), env=self.base | env)

    def passes(self, *arguments, **options):
        output, errors = self.finish(self.job(*arguments, **options))
        self.assertEqual(errors, "")
        return output

    def figure(self, name, *arguments, **options):
        return int(re.search(rf"^{name} (\d+)$", self.passes(*arguments, **options), re.MULTILINE)[1])


class Installed(FabricTest):
    providers = ("tcp", "net", "udp", "sockets")

    def test_every_software_provider_carries_the_data(self):
        for provider in self.providers:
            with self.subTest(provider):
                self.passes(3, PROGRAM, "exchange", 100_000, FI_PROVIDER=provider)

    def test_long_messages_with_no_budget(self):
        self.passes(2, PROGRAM, "exchange", 1_500_000, WEIR_MEMORY="0", WEIR_MEMORY_STRICT="1")

    def test_connections_made_at_start(self):
        self.passes(4, PROGRAM, "exchange", 10, MV2_ON_DEMAND_THRESHOLD="4")

    def test_the_process_is_left_alone(self):
        self.passes(2, PROGRAM, "untouched")

    def test_a_rank_that_waits_sleeps(self):
        self.assertLess(self.figure("busy_ms", 2, SCENARIOS / "transfer", "idle", 300), 200)

    def test_a_flood_stays_in_the_budget(self):
        growth = self.figure("growth_kib", 3, SCENARIOS / "growth", "send_flood", 5_000, 1024, WEIR_MEMORY="4M")
        self.assertLess(growth, 8 * 1024)

    def test_the_threads_of_a_provider_hide_no_deadlock(self):
        self.assert_deadlock_is_proven(MPIEXEC, "-n", 2, env=self.base | {"FI_PROVIDER": "sockets"})

    def test_unverified_connections_are_dropped(self):
        job = self.job(2, PROGRAM, "hold")
        listeners = re.findall(r"listens (\S+) (\d+)", self.read_until(job.stdout, "ready", 2))
        self.assertEqual([address for address, _ in listeners], ["127.0.0.1"] * 4)
        for _, port in listeners:
            for junk in (b"", b"x", b"GET / HTTP/1.0\r\n\r\n", random.Random(1).randbytes(4096)):
                client = socket.create_connection(("127.0.0.1", int(port)), TIMEOUT)
                self.addCleanup(client.close)
                client.sendall(junk)
        self.write("go", "")
        self.finish(job)

    def test_the_port_range_holds_for_the_provider(self):
        ports = re.findall(r"listens \S+ (\d+)", self.passes(2, PROGRAM, "listeners", WEIR_PORTS="23400-23499"))
        self.assertEqual([int(port) // 100 for port in ports], [234] * 4)

    def test_a_provider_that_does_not_exist_is_named(self):
        self.assertIn("FI_PROVIDER=carrier", self.report_of(self.job(2, PROGRAM, "placement", FI_PROVIDER="carrier")))


@unittest.skipUnless(OTHER_FOLDER, "WEIR_TEST_LIBFABRIC names no folder with another libfabric.so.1")
class Other(Installed):
    base = OVER_LIBFABRIC | {"LD_LIBRARY_PATH": OTHER_FOLDER}
    providers = ("tcp", "tcp;ofi_rxm", "udp", "sockets")


class Hardware(FabricTest):
    base = OVER_LIBFABRIC | MOCK

    def test_registered_memory_stays_under_the_limit(self):
        for kibibytes in (256, 1024, 8192):
            with self.subTest(kibibytes):
                self.passes(3, PROGRAM, "exchange", 600_000, setup=f"ulimit -S -l {kibibytes}")

    def test_too_low_a_limit_is_named(self):
        self.assertIn("raise ulimit -l", self.report_of(self.job(2, PROGRAM, "placement", setup="ulimit -S -l 64")))

    def test_providers_that_cannot_read_or_complete_out_of_order(self):
        for quirks in ("no-read", "reversed", "no-read reversed"):
            with self.subTest(quirks):
                self.passes(3, PROGRAM, "exchange", 100_000, MOCK_QUIRKS=quirks)

    def test_packets_with_a_wrong_mac_are_dropped(self):
        self.passes(2, PROGRAM, "exchange", 100_000, MOCK_QUIRKS="forged")

    def test_failures_name_the_rank_and_the_cause(self):
        failures = {
            "failing-send": "could not send to its process on .*: No route to host",
            "failing-read": "could not read from its process on .*: No route to host",
            "unknown-kind": "a garbled packet came from",
            "unreachable": "answers over TCP, but libfabric .* makes no connection",
        }
        jobs = [self.job(2, PROGRAM, "exchange", 100_000, MOCK_QUIRKS=each, WEIR_LINK_TIMEOUT="1") for each in failures]
        for job, cause in zip(jobs, failures.values(), strict=True):
            self.assertRegex(self.report_of(job), rf"cannot reach rank [01](.|\n)*{cause}")

    def test_unlike_providers_are_refused(self):
        job = self.job(2, PROGRAM, "placement", ":", "-n", 1, "-env", "MOCK_NAME", "other", PROGRAM, "placement")
        self.assertIn("rank 0 has libfabric's provider mock, and rank 2 has other", self.report_of(job))


class Choice(ProgramTest):
    """Weir's own choice, in a mount namespace where the host seems to have an InfiniBand port."""

    def setUp(self):
        super().setUp()
        if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
            self.skipTest("making a mount namespace takes privilege")

    def run_with_port(self, state, *programs, **env):
        """Returns the number of listeners on each rank, which is 2 over libfabric, and the errors."""
        setup = f"""mkdir -p dev/infiniband; touch dev/null dev/infiniband/uverbs0
            mount --bind /dev/null dev/null; mount --rbind dev /dev
            mount -t tmpfs tmpfs /sys/class; mkdir -p /sys/class/infiniband/mlx5_0/ports/1
            echo '{state}' >/sys/class/infiniband/mlx5_0/ports/1/state"""
        command = under(setup, MPIEXEC, "-n", 4, PROGRAM, "hold", ":", "-n", 1, *programs, PROGRAM, "hold")
        self.write("go", "")
        output, errors = self.finish(self.start("unshare", "--mount", *command, env={"WEIR_SHM": "off"} | env))
        return output.count("listens") / 5, errors

    def test_an_active_port_means_libfabric(self):
        self.assertEqual(self.run_with_port("4: ACTIVE", **MOCK), (2, ""))

    def test_it_is_not_used_unless_it_is_up_needed_and_allowed(self):
        self.assertEqual(self.run_with_port("1: DOWN", **MOCK), (1, ""))
        self.assertEqual(self.run_with_port("4: ACTIVE", WEIR_SHM="on", **MOCK), (0, ""))
        self.assertEqual(self.run_with_port("4: ACTIVE", WEIR_NETWORK="tcp", **MOCK), (1, ""))

    def test_all_fall_back_to_tcp_if_one_must(self):
        for last_rank, cause in (
            (("-env", "LD_LIBRARY_PATH", ""), "rank 4 on .*: libfabric has no RDMA provider"),
            (("-env", "MOCK_NAME", "other"), "rank 3 has libfabric's provider mock, and rank 4 has other"),
        ):
            listeners, errors = self.run_with_port("4: ACTIVE", *last_rank, **MOCK)
            self.assertEqual(listeners, 1)
            self.assertEqual(errors.count("the job uses TCP"), 1, errors)
            self.assertRegex(errors, cause)
