"""Each folder of src/ includes only itself and the layers below it."""

import re
import unittest

from common import SOURCE

LAYERS = [
    "base",
    "introspection",
    "datatype",
    "bootstrap",
    "transport",
    "p2p",
    "coll",
    "comm",
    "io",
    "rma",
    "diagnosis",
    "bindings",
]


def includes(layer):
    for path in sorted((SOURCE / "src" / layer).rglob("*.?pp")):
        for header in re.findall(r'^\s*#\s*include\s*["<](.*)[">]', path.read_text(), re.M):
            yield path.relative_to(SOURCE), header


class Layers(unittest.TestCase):
    def test_every_folder_is_a_layer(self):
        self.assertCountEqual([path.name for path in (SOURCE / "src").iterdir() if path.is_dir()], LAYERS)

    def test_includes_point_downward(self):
        for height, layer in enumerate(LAYERS):
            barred = [*LAYERS[height + 1 :], "tools", ".."]
            self.assertEqual([found for found in includes(layer) if found[1].split("/")[0] in barred], [])

    def test_the_core_knows_no_abi(self):
        for layer in LAYERS[:-1]:
            self.assertEqual([found for found in includes(layer) if found[1] in ("mpi.h", "mpi_types.h")], [])


if __name__ == "__main__":
    unittest.main()
