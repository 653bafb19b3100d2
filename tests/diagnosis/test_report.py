import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from jobs import HOST, TIMEOUT, Jobs, OverTcp

ODD_NAME = 'communicator "</script><img src=x onerror="document.title=\'broken\'">\\\\xff"'


class InFolder(Jobs):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.page = self.folder / "job.html"
        self.data = self.folder / "job.json"


class Report(InFolder):
    def test_the_data_and_the_findings(self):
        self.assertEqual(self.finishes(4, "lopsided", flags=("-report", self.page)).stderr, "")
        data = json.loads(self.data.read_text())
        self.assertEqual((data["format"], data["version"], data["program"]), ("weir-report", 1, "mistakes"))
        self.says(" ".join(data["findings"]), "The others waited for rank 3, which", "Rank 1 flooded rank 0")
        self.assertEqual([(rank["host"], rank["budget"]) for rank in data["ranks"]], [(HOST, 32 << 20)] * 4)
        self.assertGreaterEqual(data["ranks"][3]["computing"], 1)
        self.assertGreater(data["ranks"][0]["budget_peak"], 2000 * 100)
        self.assertEqual({call["name"]: call["count"] for call in data["calls"]}["MPI_Recv"], 2001)
        self.assertIn({"name": ODD_NAME, "messages": 2001, "bytes": 200_000}, data["communicators"])
        self.assertEqual([cell[:2] for cell in data["traffic"] if cell[3] >= 200_000], [[1, 0]])
        self.assertIn(self.data.read_text(), self.page.read_text())
        self.assertNotRegex(self.page.read_text(), r"<img|https?:")

    def test_a_deadlock_is_in_it(self):
        self.fails(2, "circle", WEIR_REPORT=str(self.data))
        self.assertIn("rank 0 waits for rank 1", json.loads(self.data.read_text())["deadlock"])
        self.assertEqual(list(self.folder.iterdir()), [self.data])


class ReportOverTcp(OverTcp, Report):
    pass


class Files(InFolder):
    def test_another_file_is_not_replaced(self):
        self.data.write_text("the input")
        self.says(self.finishes(2, "correct", WEIR_REPORT=str(self.page)).stderr, "job.json exists")
        self.assertEqual(self.data.read_text(), "the input")
        self.assertIn("No rank flooded another", self.page.read_text())

    def test_a_missing_folder_is_refused_at_the_start(self):
        self.says(self.fails(2, "correct", WEIR_REPORT=str(self.folder / "no/job.html")), "MPI_Init", "No such file")

    @unittest.skipUnless(shutil.which("chromium"), "needs Chromium")
    def test_the_page_in_a_browser(self):
        self.finishes(4, "lopsided", WEIR_REPORT=str(self.page))
        quiet = ["quic", "background-networking", "component-update", "sync", "gpu"]
        flags = ["--headless", "--no-first-run", f"--user-data-dir={self.folder}/profile", "--dump-dom"]
        flags += [f"--disable-{name}" for name in quiet] + ["--no-sandbox"] * (os.geteuid() == 0)
        page = subprocess.run(["chromium", *flags, self.page.as_uri()], capture_output=True, text=True, timeout=TIMEOUT)
        self.says(page.stdout, "<title>Job report: mistakes<", "<li>Rank 1 flooded rank 0", "&lt;/script&gt;&lt;img")
        self.says(page.stdout, "rest of the budget</span>")
        self.assertNotIn("<img", page.stdout)


if __name__ == "__main__":
    unittest.main()
