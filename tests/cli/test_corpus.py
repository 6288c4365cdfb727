"""Training text as people have it: other forms give the same model, and faults are named."""

import bz2
import gzip
import io
import json
import lzma
import os
import pty
import resource
import subprocess
import tarfile
import unicodedata
import unittest
import zipfile

from harness import SANITIZED, Case, json_lines, lines, pairs, tsv

PAIRS = pairs(120)
SOURCES, TARGETS = (lines(side) for side in zip(*PAIRS, strict=True))

TABLE = tsv(PAIRS).encode()
LANGUAGE_MODEL = """vocab W
model M(text: [T] of W) {
  param next: [W, W] = 0
  generate text from previous { emit next[previous] }
}
"""


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(name, *versions):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for content in versions:
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def zstd_frame(content):
    """One raw block, as RFC 8878 lays it out."""
    return b"\x28\xb5\x2f\xfd\0\x38" + (len(content) * 8 + 1).to_bytes(3, "little") + content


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
            self.write("[de]", TABLE),
            self.write("t.xz", lzma.compress(TABLE)),
            self.write("t.bz2", bz2.compress(TABLE)),
            self.write("t.zst", zstd_frame(TABLE)),
            self.write("t.tgz", tarred("./data/t.csv", b"old", TABLE.replace(b"\t", b","))),
            self.write("mac.zip", zipped({"d/": "", "d/t.tsv": TABLE, "__MACOSX/d/._t.tsv": "x"})),
            self.write("z.zip", zipped({"é/a": SOURCES, "b": TARGETS})) + "/é/a z.zip/b",
            self.write("t.jsonl", lines(json.dumps({"q": s, "a": t.split()}) for s, t in PAIRS)),
            self.write("unicode.txt", ("source\ttarget\n" + table).encode("utf-16")),
            self.write("latin.tsv", table.encode("cp1252")) + " --encoding windows-1252",
            self.write(
                "pandas.csv", ",q,a\n" + lines(f"{i},{s},{t}" for i, (s, t) in enumerate(PAIRS))
            ),
            self.write("r.tsv", lines(f'"{s}"\t"{t}"' for s, t in PAIRS)),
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
        self.assertRegex(log, r"no --valid, so held out \d+ of them")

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

    def test_stdin_has_an_encoding_too(self):
        command = "translate --json", self.train("--steps 1").out
        wanted = self.heed(*command, stdin="é a\nb\n").stdout
        for encoding, flag in [("utf-16", ""), ("cp1252", "--encoding cp1252")]:
            found = self.heed(*command, flag, stdin="é a\r\nb".encode(encoding))
            self.assertEqual(found.stdout, wanted)

    def test_a_language_model_trains_on_running_text(self):
        spec, book = self.write("lm.heed", LANGUAGE_MODEL), self.write("book", "abc\n" * 2000)
        run = self.train("--window 16 --steps 60 --lr 0.3", spec=spec, data=book, tokens="char")
        self.assertRegex(run.stderr, r"cut them into \d{3} windows")
        windows = self.write("windows", "abc\r\n" * 2000)
        same = self.train("--window 16 --steps 60 --lr 0.3", spec=spec, data=windows, tokens="char")
        self.assertEqual(self.model(same), self.model(run))
        found = self.heed("translate --max-length 6", run.out, stdin="a\n").stdout
        self.assertEqual(found, "abc\\nab\n")
        report = json_lines(self.heed("eval --json --test book", run.out).stdout)[0]
        self.assertLess(report["perplexity"], 1.2)
        self.refuses_training("one input is text", "--window 16")

    def test_control_characters_never_reach_the_terminal(self):
        data = self.write("escapes.tsv", "a\t\x1b[31m\x07\x9b\n" * 3)
        run = self.train("--steps 20 --lr 0.1", data=data)
        self.assertIn("tgt: \\u001b[31m\\u0007\\u009b", run.stderr)
        self.assertEqual(self.heed("translate", run.out, stdin="a\n").stdout, "\x1b[31m\x07\x9b\n")
        screen, terminal = pty.openpty()
        self.start("translate", run.out, stdin=subprocess.PIPE, stdout=terminal).communicate(b"a")
        self.assertEqual(os.read(screen, 100), b"\\u001b[31m\\u0007\\u009b\r\n")
        for descriptor in (screen, terminal):
            os.close(descriptor)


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
            ("name one, as in two.zip/a", self.write("two.zip", zipped({"a": "", "b": ""}))),
            ("extracted first", self.write("twice.zip", zipped({"a.gz": gzip.compress(TABLE)}))),
            ("two.zip holds a, b", "two.zip/c"),
            ("Excel workbook", self.write("t.xlsx", zipped({"xl/workbook.xml": "", "b": ""}))),
            ("other bytes follow", self.write("more.gz", gzip.compress(TABLE) + TABLE)),
            ("cannot read more.bz2", self.write("more.bz2", bz2.compress(TABLE) + TABLE)),
            ("cannot read more.xz", self.write("more.xz", lzma.compress(TABLE) + TABLE)),
            ("cannot read more.zst", self.write("more.zst", zstd_frame(TABLE) + TABLE)),
            ("cannot be unpacked", self.write("short.xz", lzma.compress(TABLE)[:-20])),
            ("cannot be unpacked", self.write("short.zst", zstd_frame(TABLE)[:-20])),
            ("--columns names 3", "pairs.tsv --columns 1,2,3"),
            ("latin:2: this is not valid UTF-8", "pairs.tsv --valid latin"),
        ]:
            with self.subTest(data):
                self.refuses_training(message, data=data)

    def test_labels_that_seem_wrong_ask_for_a_flag(self):
        rows = [(f"item {i} came", ["up", "down", "Up"][i % 3]) for i in range(30)]
        data = self.write("swapped.tsv", tsv((label, text) for text, label in rows))
        self.refuses_training("give --columns 2,1", spec="classifier", data=data)
        self.refuses_training("--label-case fold", "--columns 2,1", spec="classifier", data=data)
        flags = "--columns 2,1 --label-case fold --steps 1 --set Embed=4 --set Hidden=4"
        run = self.train(flags, spec="classifier", data=data)
        self.assertEqual(self.read(run.out, "Class.vocab"), b"up\ndown\n")
        self.assertNotIn("warning", self.heed("eval", run.out, "--test", data).stderr)

    def test_labels_and_tags_that_look_misread_stop_the_run(self):
        for spec, message, rows in [
            ("classifier", "nearly every", [(f"a {i}", f"b {i}") for i in range(60)]),
            ("tagger", "every example is one word", [("a", "X"), ("b", "Y")] * 30),
            ("tagger", "printed lists", [("['a', 'b']", "['X', 'Y']")]),
        ]:
            self.refuses_training(message, spec=spec, data=self.write("odd.tsv", tsv(rows)))

    def test_a_spec_in_utf_16_is_named_as_such(self):
        spec = self.write("wide.heed", LANGUAGE_MODEL.encode("utf-16"))
        self.refuses("saved as UTF-16", "check", spec)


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
