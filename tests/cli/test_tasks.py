"""Models other than translators train from text too."""

import math
import random

from harness import MODELS, TINY, Case, json_lines, lines, pairs, tsv

SMALL = "--set Embed=16 --set Hidden=16 --set drop=0 --lr 0.03 --batch 16"
SENTENCES = [source for source, _ in pairs(400)]

MATCH = """\
axis Width = 8
vocab Word
labels Answer

model Match(question: [Q] of Word, passage: [P] of Word, answer: Answer) {
  embed = Embedding(Word, Width)
  out = Linear(2 * Width, Answer)
  classify answer from out(concat(mean(q) embed(question[q]), mean(p) embed(passage[p])))
}
"""

REGRESSION = """\
model Regression(x: [S, 2], y: []) {
  out = Linear(2, 1)
  loss += (out(mean(s) x[s])[0] - y) ^ 2
}
"""


class Tasks(Case):
    def trained(self, spec, rows, flags):
        return self.train(flags, spec=spec, data=self.write("rows.txt", tsv(rows)), tokens=None)

    def report(self, run):
        return json_lines(self.heed("eval --json", run.out, "--test rows.txt").stdout)[0]

    def test_classifier(self):
        rows = [(s, "has an a" if "a" in s else "none") for s in SENTENCES]
        run = self.trained(MODELS / "classifier.heed", rows, SMALL + " --epochs 3")
        out = self.heed("predict", run.out, stdin="b a c\n\nb c\n").stdout
        self.assertEqual(out, "has an a\n\nnone\n")
        self.refuses("gives labels", "translate", run.out, "--prefix maybe", stdin="a\n")
        answer = json_lines(self.heed("predict --json --n-best 9", run.out, stdin="a b").stdout)[0]
        self.assertAlmostEqual(sum(math.exp(p["log_probability"]) for p in answer["n_best"]), 1, 5)
        self.assertAlmostEqual(sum(answer["watch"]["attention.weight"]), 1, 5)
        self.assertEqual(self.report(run)["exact_match"], 100)

    def test_tagger(self):
        rows = [(s, " ".join("V" if w in "aeé" else "C" for w in s.split())) for s in SENTENCES]
        run = self.trained(MODELS / "tagger.heed", [*rows, ("a b", "V")], SMALL + " --epochs 2")
        self.assertIn("1 with unequal numbers of tokens", run.stderr)
        self.assertEqual(self.heed("predict", run.out, stdin="b a c\né\n").stdout, "C V C\nV\n")
        self.assertGreater(self.report(run)["tag_accuracy"], 99)

    def test_language_model(self):
        rows = [("one two three four",)] * 100
        run = self.trained(MODELS / "language_model.heed", rows, SMALL + " --epochs 8")
        out = self.heed("translate", run.out, stdin="one two\n\n").stdout
        self.assertEqual(out, "one two three four\n" * 2)
        self.assertLess(self.report(run)["perplexity"], 1.2)

    def test_transformer_decodes_as_it_scores(self):
        flags = "--set Embed=16 --set Hidden=16 --set Heads=2 --set Depth=1 --steps 20"
        run = self.train(flags, spec=MODELS / "transformer.heed")
        search = "translate --json --precision f32 --n-best 3 --min-length 2 --no-repeat 1"
        found = json_lines(self.heed(search, run.out, stdin="a b c\n").stdout)[0]["n_best"]
        rows = [("a b c", hypothesis["text"]) for hypothesis in found]
        scores = self.heed("score --precision f32", run.out, stdin=tsv(rows)).stdout.split()
        for hypothesis, score in zip(found, scores, strict=True):
            self.assertAlmostEqual(hypothesis["log_probability"], float(score), places=4)

    def test_several_inputs(self):
        rows = [(q, p, q + p) for q in "ab" for p in "cd"] * 30
        run = self.trained(self.write("match.heed", MATCH), rows, "--epochs 30 --lr 0.05")
        done = self.heed("predict", run.out, stdin="a\td\nb\tc\na d\n", code=2)
        self.assertEqual(done.stdout, "ad\nbc\n\n")
        self.assertIn("stdin:3: it has an empty input", done.stderr)

    def test_joint_vocabulary(self):
        joint = TINY.replace("Source, Target", "Word").replace("Source", "Word")
        spec = self.write("joint.heed", joint.replace("Target", "Word"))
        words = self.read(self.train("--steps 1", spec=spec).out, "Word.vocab").decode().split()
        self.assertEqual(sorted(words[4:]), sorted("abcdefgéABCDEFGÉ"))
        self.refuses_training("need one kind of token", spec=spec, tokens="char,word")

    def test_an_input_that_the_model_ignores(self):
        spec = self.write("deaf.heed", TINY.replace(" + attention(x, memory)", ""))
        run = self.train("--steps 1", spec=spec)
        first, second = self.heed("translate", run.out, stdin="a\nb\n").stdout.split("\n")[:2]
        self.assertEqual(first, second)

    def test_numbers_and_a_loss_alone(self):
        rng = random.Random(0)
        points = [(rng.random(), rng.random()) for _ in range(200)]
        rows = [(f"{a} {b} {a} {b}", str(2 * a - b)) for a, b in points] + [("1 two", "3")]
        flags = "--epochs 40 --batch 16 --lr 0.1 --schedule linear"
        run = self.trained(self.write("line.heed", REGRESSION), rows, flags)
        self.assertIn("1 with something other than numbers in `x`", run.stderr)
        weight = self.tensors(run.out, "model.safetensors")["out.weight"][1]
        self.assertLess(math.dist(weight, [2, -1]), 0.02)
        self.refuses("no target to predict", "predict", run.out, stdin=lines(["1 2"]))
