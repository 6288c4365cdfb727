"""translate, score and eval on a trained model."""

import itertools
import math
import subprocess

from harness import MODELS, Case, json_lines, lines, pairs, tsv

SMALL = "--set Embed=16 --set Hidden=32 --set drop=0 --precision f32"
TEST = pairs(30, seed=5)
SOURCES = lines(source for source, _ in TEST)


class Decoding(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # A word seen once is unknown, and is copied unchanged.
        rare = [(f"{s} x{i}", f"x{i} {t}") for i, (s, t) in enumerate(pairs(300, seed=2))]
        cls.write("many.tsv", tsv(pairs(900) + rare))
        cls.good = cls.recurrent("--epochs 8").out

    @classmethod
    def recurrent(cls, flags):
        recipe = "--lr 0.02 --batch 32 --schedule linear --max-length 12"
        return cls.train(SMALL, recipe, flags, spec=MODELS / "bahdanau_gru.heed", data="many.tsv")

    def translate(self, flags="", stdin=SOURCES):
        return self.heed("translate", self.good, flags, stdin=stdin).stdout.split("\n")[:-1]

    def answers(self, flags="", stdin=SOURCES, folders=None):
        out = self.heed(
            "translate --json --precision f32", folders or self.good, flags, stdin=stdin
        )
        return json_lines(out.stdout)

    def scores(self, rows, folder=None):
        out = self.heed("score --precision f32", folder or self.good, stdin=tsv(rows)).stdout
        return [float(line) for line in out.split()]

    def test_gives_one_line_for_each_line(self):
        stdin = (
            b"\xef\xbb\xbfa b\r\n\n \t\n" + b"c " * 50 + b"\nd \xff\na\rb\xe2\x80\xa8c\ne\xcc\x81"
        )
        done = self.heed("translate", self.good, stdin=stdin)
        out = done.stdout.split("\n")
        self.assertEqual(out[:3] + out[5:], ["B A", "", "", "C B A", "É", ""])
        self.assertIn("stdin:5: this is not valid UTF-8", done.stderr)
        self.assertEqual(self.translate(stdin=""), [])

    def test_does_not_depend_on_batches_threads_or_neighbours(self):
        for search in ["", "--beam 4 --n-best 3", "--sample --temperature 3"]:
            together = self.translate(search + " --json")
            self.assertEqual(self.translate(search + " --json --batch 1 --threads 1"), together)
            alone = self.translate(search + " --json", stdin=TEST[0][0])
            self.assertEqual(alone, together[:1])

    def test_answers_an_open_pipe_at_once(self):
        process = self.start("translate", self.good, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for question, answer in [(b"a b\nc", b"B A\n"), (b" d\n", b"D C\n")]:
            process.stdin.write(question)
            process.stdin.flush()
            self.assertEqual(process.stdout.readline(), answer)

    def test_a_wide_beam_equals_enumeration_by_score(self):
        outputs = [" ".join(t) for n in (1, 2) for t in itertools.product("ABCDEFGÉ?", repeat=n)]
        scores = self.scores([("a b c", output) for output in outputs])
        ranked = sorted(
            ((s / (len(o.split()) + 1), o) for s, o in zip(scores, outputs, strict=True)),
            reverse=True,
        )
        flags = "--beam 100 --n-best 20 --min-length 1 --max-length 2"
        found = self.answers(flags, stdin="a b c\n")[0]["n_best"]
        self.assertEqual(len(found), 20)
        for hypothesis, (score, output) in zip(found, ranked, strict=False):
            self.assertEqual(hypothesis["text"], output.replace("?", "<unk>"))
            self.assertAlmostEqual(hypothesis["score"], score, places=4)

    def test_n_best_stays_on_one_line(self):
        first, empty = self.translate("--n-best 3 --length-penalty 0", stdin="a b\n\n")
        texts, scores = first.split("\t")[::2], [float(x) for x in first.split("\t")[1::2]]
        self.assertEqual((texts[0], len(set(texts)), empty), ("B A", 3, ""))
        self.assertEqual(scores, sorted(scores, reverse=True))

    def test_sampling(self):
        greedy = self.translate()
        self.assertEqual(self.translate("--top-k 1 --temperature 9"), greedy)
        self.assertEqual(self.translate("--top-p 0.01"), greedy)
        hot = [self.translate(f"--temperature 5 --seed {seed}") for seed in (1, 1, 2)]
        self.assertEqual(hot[0], hot[1])
        self.assertNotEqual(hot[0], hot[2])

    def test_constraints(self):
        self.assertEqual(
            {len(o.split()) for o in self.translate("--min-length 3 --max-length 3")}, {3}
        )
        for words in map(str.split, self.translate("--min-length 8 --no-repeat 1 --beam 2")):
            self.assertEqual(len(set(words)), len(words))
        self.assertEqual({o.split()[0] for o in self.translate("--prefix new --beam 2")}, {"new"})
        forced = self.translate("--prefix-file " + self.write("p", "G G\n\n"), stdin="a\nb\n")
        self.assertEqual((forced[0][:3], forced[1]), ("G G", "B"))

    def test_watches_attention_and_copies_what_it_points_at(self):
        answer = self.answers("--beam 3", stdin="a b zebra\n")[0]
        self.assertEqual(answer["source_tokens"], ["a", "b", "zebra"])
        self.assertEqual(answer["tokens"], ["<unk>", "B", "A"])
        weights = answer["watch"]["attention.weight"]
        self.assertEqual([len(row) for row in weights], [4] * 4)
        for row in weights:
            self.assertAlmostEqual(sum(row), 1, places=5)
        # The beam's rows were reordered; forcing its answer takes the same path in one row.
        forced = self.heed(
            "translate --json --precision f32",
            self.good,
            "--prefix",
            ["? B A"],
            stdin="a b zebra\n",
        )
        self.assertEqual(json_lines(forced.stdout)[0]["watch"]["attention.weight"], weights)
        attended = answer["source_tokens"][max(range(3), key=weights[0].__getitem__)]
        self.assertEqual(
            self.translate("--replace-unknown", stdin="a b zebra"), [f"{attended} B A"]
        )
        self.refuses("watches no `gate`", "translate --watch gate", self.good)

    def test_an_ensemble_averages_probabilities(self):
        other = self.recurrent("--steps 5").out
        both = self.answers("--max-length 1 --min-length 1", "a\n", f"{self.good} {other}")[0]
        self.assertEqual(both["text"], "A")
        ends = [
            self.answers("--n-best 20 --max-length 1", "a\n", folders)[0]["n_best"]
            for folders in (self.good, other, f"{self.good} {other}")
        ]
        one, two, mean = (
            math.exp(next(h["log_probability"] for h in found if h["text"] == "")) for found in ends
        )
        self.assertAlmostEqual(mean, (one + two) / 2, places=6)
        alien = self.train("--steps 1", tokens="char").out
        self.refuses("same target vocabulary", "translate", self.good, alien)

    def test_score_keeps_lines_aligned(self):
        files = self.write("s", "a b\n\nc\na b\n"), self.write("t", "B A\n\n\nA B\n")
        done = self.heed("score", self.good, "--test", *files, code=2)
        right, blank, half, wrong = done.stdout.split("\n")[:-1]
        self.assertEqual((blank, half), ("", ""))
        self.assertGreater(float(right), float(wrong))
        self.assertIn("s:3: it has an empty side", done.stderr)

    def test_eval_agrees_with_translate_and_score(self):
        rows = [*TEST, ("a b c d e f g", "G F E D C B zebra")]
        flags = "--json --precision f32 --out got --test " + self.write("test.tsv", tsv(rows))
        report = json_lines(self.heed("eval", self.good, flags).stdout)[0]
        outputs = self.translate("--precision f32", stdin=lines(source for source, _ in rows))
        self.assertEqual(self.read("got").decode(), lines(outputs))
        right = sum(output == target for output, (_, target) in zip(outputs, rows, strict=True))
        self.assertAlmostEqual(report["exact_match"], 100 * right / len(rows))
        tokens = sum(len(target.split()) + 1 for _, target in rows)
        self.assertAlmostEqual(report["perplexity"], math.exp(-sum(self.scores(rows)) / tokens), 5)
        self.assertLess(max(report["bleu"], report["chrf"]), 100)
        bands = [(b["shortest"], b["longest"], b["lines"]) for b in report["by_source_length"]]
        self.assertEqual(bands, [(0, 5, 30), (6, 10, 1)])
        sources = self.write("sources", lines(source for source, _ in rows))
        itself = self.heed("eval", self.good, "--precision f32 --test", sources, "got").stdout
        self.assertRegex(itself, r"\nall +31 .* 100.00 +100.00 +100.00 +0.00 +0.00\n")
