"""The pages in headless Chromium, attention plots, and the history behind the report."""

import shutil
import unicodedata
import unittest
from xml.etree import ElementTree

from browser import Browser
from harness import MODELS, TINY, Case, json_lines, pairs, tsv

HOSTILE = "</script><img/src=x/onerror=hit=1>&amp;"
TOKENS = ["안녕", "你好", "<b>&\"'", "\x1b[2J"]


@unittest.skipUnless(shutil.which("chromium"), "Chromium is not installed")
class Pages(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)
        cls.write("odd.tsv", tsv([(f"{HOSTILE} {source}", target) for source, target in pairs(60)]))
        cls.trained = cls.train("--epochs 2 --batch 8 --hold-out 4", data="odd.tsv").out

    def tearDown(self):
        self.assertEqual(self.browser.problems, [])

    def open(self, *command):
        self.heed(*command, "-o page.html")
        self.browser.open(self.folder / "page.html")
        self.assertEqual(self.browser.texts("img"), [])
        return self.browser

    def test_a_line_lights_up_what_it_became(self):
        page = self.open("ir --emit html", self.write("<b>.heed", f"# {HOSTILE}\n{TINY}"))
        self.assertIn(f"1# {HOSTILE}", page.texts("#source .line"))
        self.assertEqual(page.texts(".box.attention > .title"), ["attention <t,b>"])
        page.click("#source .line", "x = tgt_embed")
        page.click("#views button", "IR")
        page.click("#stages button", "lower")
        self.assertRegex("".join(page.texts("#view .lit")), r"^%x = gather [^=]*$")
        page.click("#stages button", "differentiate")
        page.click("#views button", "Diff")
        self.assertIn("softmax_grad", "".join(page.texts(".added")))
        page.click("#source .line", "emit")
        self.assertIn("softmax", "".join(page.texts(".remarks:not([hidden])")))
        for view, mark in [("LLVM", "define "), ("Assembly", ".text")]:
            page.click("#views button", view)
            self.assertIn(mark, page.texts("#code")[0])

    def test_the_transformer_is_drawn_at_each_stage(self):
        page = self.open("ir --emit html --mode decode --set Depth=1", MODELS / "transformer.heed")
        for stage in page.texts("#stages button"):
            page.click("#stages button", stage)
            self.assertIn("softmax", page.texts(".drawing")[0])
        self.assertEqual(len(page.texts(".box.attention")), 3)

    def test_the_report_has_curves_and_samples_in_both_themes(self):
        page = self.open("report", self.trained)
        self.assertEqual(page.texts("h2")[:3], ["Loss", "Perplexity", "Learning rate"])
        self.assertEqual(page.texts("#figures b")[:2], ["14", "2"])
        self.assertEqual(len(page.texts(".sample .heat")), 4)
        self.assertIn(HOSTILE, page.texts("dd")[0])
        grounds = set()
        for scheme in ["light", "dark"]:
            page.prefer(scheme)
            grounds.add(page.run("getComputedStyle(document.body).backgroundColor"))
        self.assertEqual(len(grounds), 2)

    def test_the_report_works_during_a_run(self):
        arguments, out = self.training("--steps 100000000 --save-every 50")
        process = self.start(*arguments)
        self.wait_until((self.folder / out / "model.safetensors").exists, process)
        self.assertTrue(self.open("report", out).texts(".sample .heat"))
        self.assertIsNone(process.poll())

    def test_resuming_keeps_the_history_right(self):
        def history(out):
            records = json_lines(self.read(out, "history.jsonl").decode())
            # The shorter run was validated as it ended, too.
            return [r | {"seconds": 0} for r in records if "best" not in r or r["step"] != 3]

        whole, part = self.train("--steps 9").out, self.train("--steps 3").out
        ahead = self.read(whole, "history.jsonl").splitlines(keepends=True)[-4:]
        self.write(
            f"{part}/history.jsonl", self.read(part, "history.jsonl") + b"".join(ahead) + b'{"st'
        )
        self.train("--steps 9 --resume", out=part)
        self.assertEqual(history(part), history(whole))

    def test_plots_show_any_token_as_text(self):
        line, labels = " ".join(TOKENS), [*TOKENS[:3], "\\u001b[2J", "</s>"]
        command = f"translate {self.trained} --min-length 2 --max-length 2 --plot"
        self.heed(command, "map.svg", stdin=line)
        drawing = ElementTree.fromstring(self.read("map.svg"))
        self.assertEqual([n.text for n in drawing.findall(".//*[@class='column']")], labels)
        shades = [float(n.get("fill-opacity")) for n in drawing.findall(".//*[@class='cell']")]
        self.assertAlmostEqual(sum(shades), len(drawing.findall(".//*[@class='row']")), delta=0.08)

        out = self.heed(command, "-", stdin=line).stdout
        self.assertNotIn("\x1b", out)
        heading = next(row for row in out.splitlines() if "녕" in row)
        cells = sum(1 + (unicodedata.east_asian_width(c) == "W") for c in heading)
        self.assertEqual(cells + 1, len(out.splitlines()[-1].rstrip("·")) + out.endswith("·\n") * 2)
        self.refuses(".svg", command, "map.png")
