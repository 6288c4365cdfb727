"""Training text as people have it: other forms give the same model, and faults are named."""

import gzip
import resource
import unicodedata
import unittest

from harness import SANITIZED, Case, lines, pairs, tsv

PAIRS = pairs(120)
SOURCES, TARGETS = (lines(side) for side in zip(*PAIRS, strict=True))


class Forms(Case):
    def test_every_form_gives_the_same_bytes(self):
        clean = self.model(self.train("--steps 2"))
        table = tsv(PAIRS)
        saved_by_windows = "\ufeff" + table.replace("\n", "\r\n\r\n").rstrip()
        semicolons = "Id;German;English\n" + lines(f'7;"{t}";{s}' for s, t in PAIRS)
        odd = SOURCES.replace(" ", "\t", 1).replace(" ", "\r", 1).replace(" ", "\u2028", 1)
        for data in [
            f"{self.write('odd', odd)} {self.write('b.gz', gzip.compress(TARGETS.encode()))}",
            self.write("windows.txt", unicodedata.normalize("NFD", saved_by_windows)),
            self.write("credit.tsv", table.replace("\n", '\tCC-BY "x\n')),
            self.write("commas.csv.gz", gzip.compress(table.replace("\t", ",").encode())),
            self.write("excel.csv", semicolons) + " --columns English,German",
        ]:
            with self.subTest(data):
                self.assertEqual(self.model(self.train("--steps 2", data=data)), clean)

    def test_says_what_it_read_and_skipped(self):
        data = self.write("gaps.tsv", "a\t\n" + tsv(PAIRS) + "a b c d e f\tA\n\tB\n")
        log = self.train("--steps 1 --max-length 5", data=data).stderr
        self.assertIn("read 123 pairs from gaps.tsv; skipped 3", log)
        self.assertIn("2 with an empty side, the first at line 1", log)
        self.assertIn("1 with more than 5 tokens (--max-length), the first at line 122", log)
        self.assertIn("first pair:\n  src: {}\n  tgt: {}\n".format(*PAIRS[0]), log)
        self.assertRegex(log, r"no --valid, so held out \d of them")

    def test_validates_on_given_text_or_on_none(self):
        given = self.train("--steps 1 --valid pairs.tsv")
        self.assertIn("validation: read 120 pairs", given.stderr)
        self.assertIn("valid_perplexity", given.reports[-1])
        self.assertNotIn("valid_perplexity", self.train("--steps 1 --hold-out 0").reports[-1])

    def test_each_side_has_its_own_tokens(self):
        run = self.train("--steps 1", tokens="char,word")
        self.assertIn(b"\n \n", self.read(run.out, "Source.vocab"))
        self.assertNotIn(b"\n \n", self.read(run.out, "Target.vocab"))

    def test_subwords_are_the_default_and_come_back_as_text(self):
        target = "안녕, 10 m² 你好 </s>!"
        data = self.write("raw.tsv", tsv([("¿Qué tal?", target)] * 40))
        run = self.train("--steps 1 --vocab-size 32000", data=data, tokens=None)
        self.assertRegex(run.stderr, r"Target: \d{3} subwords")
        out = self.heed("translate", run.out, "--prefix", [target], stdin="hola\n").stdout
        self.assertTrue(out.startswith(target), out)


class Faults(Case):
    def test_stop_the_run_before_it_trains(self):
        self.write("a", SOURCES)
        for message, data in [
            ("a has 120 lines, but b has 121", "a " + self.write("b", TARGETS + "A\n")),
            ("latin:2: this is not valid UTF-8", self.write("latin", b"a\tA\n\xe9\tB\n")),
            ("open.csv:2: a quote", self.write("open.csv", 'a,A\n"b,B\nc,C\n')),
            ("no usable text", self.write("empty", "")),
            ("has no tab-separated columns 1,2", "a"),
            ("cannot read nowhere", "nowhere"),
            ("not 3 files", "a a a"),
            ("--columns names 3", "pairs.tsv --columns 1,2,3"),
            ("latin:2: this is not valid UTF-8", "pairs.tsv --valid latin"),
        ]:
            with self.subTest(data):
                self.refuses_training(message, data=data)


@unittest.skipIf(SANITIZED, "sanitizers add to the memory")
class Memory(Case):
    def peak(self, copies):
        data = self.write("large.tsv", tsv([("a b c d e " * 4, "A B C D E " * 4)]) * copies)
        self.train("--steps 1", data=data)
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024

    def test_grows_by_little_more_than_the_ids(self):
        # Both are large enough to be the largest process so far.
        small, large = self.peak(300_000), self.peak(900_000)
        self.assertGreater(large, small)
        self.assertLess(large - small, 1.35 * 600_000 * 42 * 4)
