"""The links of the manual in the checkout. install_test.py checks those of an installation."""

import tempfile
import unittest
from pathlib import Path

from links import dead_links


class Links(unittest.TestCase):
    def test_the_checkout_has_no_dead_link(self):
        self.assertEqual(dead_links(Path(__file__).resolve().parents[2]), [])

    def test_dead_links_are_found(self):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "manual")
            folder.mkdir()
            Path(scratch, "outside").touch()
            (folder / "README.md").write_text(
                "[`a`](a.md#ambers---flag), [b](a.md#no), `c[0](d)`, [e](../outside)"
            )
            (folder / "a.md").write_text(
                "## Amber's `--flag`\n[f](#ambers---flag) ![g](g.png)\n```\n# No\n```\n"
            )
            self.assertEqual(
                dead_links(folder), ["README.md: a.md#no", "README.md: ../outside", "a.md: g.png"]
            )


if __name__ == "__main__":
    unittest.main()
