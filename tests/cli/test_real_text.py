"""Published corpora are read as they are, with the default tokens."""

from harness import SHARED, Case, lines, needs_shared


@needs_shared
class RealText(Case):
    def start_on(self, *names):
        paths = [str(SHARED / "data" / name) for name in names]
        return self.train("--steps 1", data=paths, tokens=None)

    def test_korean_with_an_attribution_column_comes_back_whole(self):
        run = self.start_on("tatoeba/kor.txt")
        self.assertRegex(run.stderr, r"read 5749 pairs from .*; skipped 0")
        rows = (SHARED / "data/tatoeba/kor.txt").read_text().split("\n")[:-1:20]
        targets = [" ".join(row.split("\t")[1].split()) for row in rows]
        flags = "--prefix-file", self.write("korean", lines(targets))
        out = self.heed("translate", run.out, *flags, stdin="Go.\n" * len(targets)).stdout
        for output, target in zip(out.split("\n")[:-1], targets, strict=True):
            self.assertEqual(output[: len(target)], target)

    def test_gzipped_spanish(self):
        self.assertIn("read 123376 pairs", self.start_on("tatoeba/spa.txt.gz").stderr)

    def test_a_tab_within_a_german_line(self):
        run = self.start_on("multi30k/raw/train.de", "multi30k/raw/train.en")
        self.assertRegex(run.stderr, r"read 29000 pairs from .*; skipped 0")

    def test_word_vocabularies_are_the_usual_ones(self):
        paths = [str(SHARED / "data/multi30k/tok" / name) for name in ["train.de", "train.en"]]
        log = self.train("--steps 1 --hold-out 0", data=paths).stderr
        self.assertIn("Source: 7859 words\nTarget: 5921 words", log)
