"""Lines are answered whole, and what is cut or unanswered is reported everywhere."""

import resource
import unittest

from harness import SANITIZED, TINY, Case, json_lines, lines, tsv


class LongLines(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.out = cls.train("--epochs 30 --lr 0.05 --max-length 5").out

    def test_a_source_beyond_trainings_limit_is_read_whole(self):
        long = "a " * 300
        answers = self.heed("translate --json", self.out, stdin=lines([long + "b", long + "c"]))
        first, second = json_lines(answers.stdout)
        self.assertEqual(len(first["source_tokens"]), 301)
        self.assertNotEqual(first["log_probability"], second["log_probability"])
        self.assertLess(float(self.heed("score", self.out, stdin=f"{long}\tA\n").stdout), 0)

    def test_a_line_beyond_the_stated_limits_is_unanswered(self):
        text = lines(["a", "a " * 8193, "", "x" * (2 << 20), "a"])
        done = self.heed("translate --json", self.out, stdin=text, code=2)
        answers = json_lines(done.stdout)
        self.assertEqual([i for i, a in enumerate(answers) if a.get("unanswered")], [1, 3])
        self.assertEqual(answers[0], answers[4])
        self.assertIn("stdin:2: it has more than 8192 tokens", done.stderr)
        self.assertIn("stdin:4: it has more than 1 MiB", done.stderr)

    def test_an_output_that_reaches_its_cap_is_reported(self):
        done = self.heed("translate --json --max-length 1", self.out, stdin="a b c d e\n")
        self.assertTrue(json_lines(done.stdout)[0]["cut"])
        self.assertIn("stdin:1: its answer is cut at the --max-length of 1", done.stderr)
        test = self.write("test.tsv", tsv([("a b c d e", "E D C B A"), ("a " * 9000, "A")]))
        done = self.heed("eval --json --max-length 1", self.out, "--test", test, code=2)
        report = json_lines(done.stdout)[0]
        self.assertEqual((report["cut"], report["unanswered"], report["unscored"]), (1, 1, 1))
        self.assertIn("test.tsv:2: it has more than", done.stderr)
        self.assertNotIn(" nan", self.heed("eval", self.out, "--test", test, code=2).stdout)

    @unittest.skipIf(SANITIZED, "sanitizers map far more than the limit")
    def test_a_batch_that_does_not_fit_is_split(self):
        # The softmax's weights, 256 bytes for each pair of positions, must be stored.
        heavy = """  param head: [64, Width] = normal(0.1)
  words[s] = src_embed(src[s])
  score[i, h, j] = head[h] @ (words[i] * words[j])
  weight[i, h] = softmax(score[i, h])
  memory[i] = sum(h, j) weight[i, h, j] * head[h] * words[j]
"""
        text = TINY.replace("  memory[s] = dropout(src_embed(src[s]), drop)\n", heavy)
        out = self.train("--steps 1", spec=self.write("heavy.heed", text)).out

        def limit():
            resource.setrlimit(resource.RLIMIT_AS, (3 << 29,) * 2)

        sources = ["a b " * 350] * 16 + ["a " * 8000]
        command = "translate --threads 1 --json --watch attention.weight --max-length 1", out
        done = self.heed(*command, stdin=lines(sources), code=2, preexec_fn=limit)
        answers = json_lines(done.stdout)
        alone = json_lines(self.heed(*command, stdin=lines(sources[:1])).stdout)
        self.assertEqual(answers[:16], alone * 16)
        self.assertIn("GiB of memory", answers[16]["warning"])
        done = self.heed(
            "score --threads 1", out, stdin=tsv((s, "A") for s in sources), code=2, preexec_fn=limit
        )
        self.assertEqual(
            [bool(score) for score in done.stdout.split("\n")], [True] * 16 + [False] * 2
        )
