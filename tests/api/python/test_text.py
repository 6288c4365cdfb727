"""Training and translating from Python give what the command line gives."""

import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import unittest
import xml.etree.ElementTree as ElementTree
from concurrent.futures import ThreadPoolExecutor

import heed
import numpy as np
from harness import PATIENCE, SANITIZED, TINY, Case, json_lines, lines, pairs, tsv
from numpy.testing import assert_allclose, assert_array_equal

SOURCES = [source for source, _ in pairs(30, seed=1)]
FLAGS = {"tokens": "word", "threads": 1, "verbose": False}


class Text(Case):
    @classmethod
    def learn(cls, out, data=None, spec=TINY, **options):
        return heed.train(spec, data or pairs(120), cls.folder / out, **FLAGS | options)

    def same_model(self, first, second):
        self.assertEqual(*(self.read(out, "model.safetensors") for out in (first, second)))


class Training(Text):
    def test_it_is_the_commands_training(self):
        run = self.train("--epochs 2 --batch 16 --lr 0.01 --set Width=8 --optimiser adamw")
        self.write("run.toml", "epochs = 9\nbatch = 16\noptimiser = 'adamw'")
        options = {"epochs": 2, "lr": 0.01, "set": {"Width": 8}, "config": self.folder / "run.toml"}
        sides = [
            self.folder / self.write(f"side{i}", lines(side))
            for i, side in enumerate(zip(*pairs(120), strict=True))
        ]
        for number, data in enumerate([self.folder / "pairs.tsv", sides, iter(pairs(120))]):
            steps, reports = [], []
            trained = self.learn(
                f"same{number}", data, callback=steps.append, on_report=reports.append, **options
            )
            self.same_model(f"same{number}", run.out)
            self.assertEqual([s.steps for s in steps], list(range(1, run.reports[-1]["steps"] + 1)))
            self.assertEqual(
                [(s.epoch, s.train_loss, s.valid_loss) for s in (*reports, trained.status)],
                [(r["epoch"], r["train_loss"], r["valid_loss"]) for r in run.reports],
            )

    def test_whatever_stops_it_loses_nothing(self):
        self.learn("whole", steps=9)

        def fail():
            raise KeyError("mine")

        def stop():
            raise heed.StopTraining

        for name, stopper, raised in (
            ("failed", fail, KeyError),
            ("interrupted", lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt),
        ):
            with self.assertRaises(raised):
                self.learn(name, steps=9, callback=lambda s, f=stopper: s.steps == 3 and f())
            seen = []
            self.learn(name, steps=9, resume=True, callback=seen.append)
            self.assertEqual(seen[0].steps, 4)
            self.same_model(name, "whole")
        early = self.learn("stopped", steps=9, callback=lambda s: s.steps == 2 and stop())
        self.assertEqual(early.status.steps, 2)

    def test_ctrl_c_is_heard_and_other_threads_run_meanwhile(self):
        def press():
            while not (self.folder / "endless" / "history.jsonl").exists():
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)

        with self.assertRaises(KeyboardInterrupt):
            threading.Thread(target=press).start()
            self.learn("endless", steps=10**9, hold_out=0)
        self.assertEqual(len(heed.load(self.folder / "endless").translate(SOURCES)), len(SOURCES))

    def test_examples_in_memory_keep_their_places(self):
        odd = [("a\tb\nc\r", "C B A"), (None, "B"), ("d", math.nan), (["e", "f"], b"F E")]
        clean = [("a b c", "C B A"), ("", "B"), ("d", ""), ("e f", "F E")]
        for name, more in (("odd", odd), ("clean", clean)):
            with self.assertWarnsRegex(heed.HeedWarning, "skipped 2\n  2 with an empty side"):
                self.learn(name, more + pairs(50), steps=3)
        self.same_model("odd", "clean")

    def test_threads_train_at_the_same_time(self):
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(lambda out: self.learn(out, tokens="subword", steps=2), ["t1", "t2"]))
        self.same_model("t1", "t2")

    def test_mistakes_name_keywords(self):
        self.learn("taken", steps=1)
        for message, options in {
            "unknown key `epoch`; the keys are .*epochs": {"epoch": 2},
            "`batch` excludes `batch_tokens`": {"batch": 2, "batch_tokens": 9},
            "`lr` takes a number of at least 0, not `-1`": {"lr": -1},
            "`epochs` takes one value": {"epochs": [1, 2]},
            "replace it with `overwrite`": {},
            "example 1 of `valid` is not a tuple": {"valid": [("a", "A"), ("b",)]},
        }.items():
            with self.subTest(message), self.assertRaisesRegex(heed.UserError, message):
                self.learn("taken", **options)


class Translating(Text):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.trained = cls.learn("run", epochs=6, lr=0.03, batch=8)

    def printed(self, *flags, command="translate run", given=SOURCES):
        return self.heed(command, *flags, stdin=lines(given)).stdout

    def test_outputs_are_the_commands(self):
        for options in ({}, {"beam": 5}, {"top_k": 3, "seed": 7}, {"prefix": "A", "max_length": 3}):
            flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
            self.assertEqual(lines(self.trained.translate(SOURCES, **options)), self.printed(flags))
        self.assertEqual(self.trained.translate(SOURCES[0]) + "\n", self.printed(given=SOURCES[:1]))
        self.assertEqual(self.trained.translate([]), [])
        with open(self.folder / self.write("in.txt", lines(["", *SOURCES])), encoding="utf-8") as f:
            self.assertEqual(lines(self.trained.translate(f)), "\n" + self.printed())

    def test_an_ensemble(self):
        self.learn("second", epochs=1)
        both = heed.load(self.folder / "run", self.folder / "second")
        self.assertEqual(lines(both.translate(SOURCES)), self.printed("second"))
        with self.assertRaisesRegex(heed.UserError, "ensemble"):
            both.state_dict()

    def test_answers_scores_and_measures_are_the_commands(self):
        printed = json_lines(self.printed("--json --n-best 3"))
        answers = self.trained.answers(SOURCES, n_best=3, watch=True)
        for answer, line in zip(answers, printed, strict=True):
            self.assertEqual(answer.source_tokens, line["source_tokens"])
            for ours, theirs in zip(answer.predictions, line["n_best"], strict=True):
                self.assertEqual((ours.tokens, ours.score), (theirs["tokens"], theirs["score"]))
                name = "attention.weight"
                assert_array_equal(ours.watch[name], theirs["watch"][name])
        test = pairs(20, seed=2)
        scores = self.heed("score run", stdin=tsv(test)).stdout.split()
        assert_allclose(self.trained.score(test), [float(score) for score in scores], atol=1e-6)
        figures = json_lines(
            self.heed("eval run --json --test", self.write("t.tsv", tsv(test))).stdout
        )
        got = self.trained.evaluate(test)
        self.assertLessEqual({"bleu", "perplexity"}, got.keys())
        self.assertLessEqual(got.items(), figures[0].items())

    def test_attention_displays(self):
        picture = self.trained.attention("a <b> c")
        self.printed("--plot map.svg", given=["a <b> c"])
        self.assertEqual(picture._repr_svg_().encode(), self.read("map.svg"))
        self.assertIn("<b>", [node.text for node in ElementTree.fromstring(picture.svg).iter()])

    def test_bad_lines_warn_and_spare_their_neighbours(self):
        with self.assertWarnsRegex(heed.HeedWarning, "line 2: it has more than 8192 tokens"):
            got = self.trained.translate([SOURCES[0], "a " * 9000, "\udcff", SOURCES[0]])
        self.assertEqual((len(got), got[0]), (4, got[3]))
        with self.assertWarnsRegex(heed.HeedWarning, "example 1: it has an empty side"):
            self.assertTrue(math.isnan(self.trained.score([("a", "")])[0]))

    def test_examples_in_memory_keep_their_white_space(self):
        rows = [("a", "x\n\ty"), ("b\tc", "x\ny")]
        recipe = {"tokens": "char", "steps": 200, "lr": 0.05, "verbose": False}
        trained = heed.train(TINY, rows * 20, self.folder / "spaces", **recipe)
        self.assertEqual(trained.translate(["a", ("b\tc",)]), ["x\n\ty", "x\ny"])
        self.assertEqual([len(ids) for ids in trained.encode(rows)["tgt"]], [5, 4])
        test = [("a", "x y", "x\n\ty"), ("b\tc", "x y", "x\n\ty")]
        self.assertEqual(trained.evaluate(test)["exact_match"], 50)
        self.assertEqual(trained.evaluate([(a, more) for a, *more in test])["exact_match"], 50)
        with self.assertRaisesRegex(heed.UserError, "part of a run"):
            trained.model().save(self.folder / "spaces/model.safetensors")

    def test_lines_of_the_wrong_form_are_refused(self):
        for message, given in {
            "it is None": ["a", None],
            "example 0 of `lines` is not a tuple of 1": [("a b", "B A")],
            "not one dict": {"src": SOURCES},
        }.items():
            with self.assertRaisesRegex(heed.UserError, message):
                self.trained.translate(given)
        with self.assertRaisesRegex(heed.UserError, "a string is a path"):
            self.trained.evaluate(SOURCES)
        self.assertEqual(self.trained.score(np.array(pairs(3))), self.trained.score(pairs(3)))

    def test_decomposed_text_is_the_composed_text(self):
        composed, decomposed = [("é a", "A É")], [("\ufeffe\u0301 a", "A E\u0301")]
        self.assertEqual(self.trained.score(decomposed), self.trained.score(composed))
        assert_array_equal(*(self.trained.encode(form)["src"] for form in (decomposed, composed)))

    def test_it_pickles_whole(self):
        again = pickle.loads(pickle.dumps(self.trained))
        self.assertEqual(again.translate(SOURCES), self.trained.translate(SOURCES))

    def test_threads_share_it(self):
        trained = heed.load(self.folder / "run", threads=2)
        expected = trained.translate(SOURCES, beam=3)
        with ThreadPoolExecutor(4) as threads:
            got = list(threads.map(lambda line: trained.translate(line, beam=3), SOURCES))
        self.assertEqual(got, expected)

    def script(self, *lines):
        program = "\n".join(["import heed, os, threading, time", *lines])
        done = subprocess.run(
            [sys.executable, "-c", program], cwd=self.folder, capture_output=True, timeout=PATIENCE
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.decode().split()

    @unittest.skipIf(SANITIZED, "a sanitizer loses track of threads at a fork")
    def test_a_forked_child_uses_it_or_replaces_it(self):
        printed = self.script(
            "trained = heed.load('run', threads=2)",
            "first = trained.translate('a b')",
            "if os.fork(): assert os.wait()[1] == 0",
            "print(trained.translate('a b') == first)",
            "other = heed.load('run', threads=2)",
            "other.translate('a b')",
            "trained = other",
            "print(trained.translate('a b') == first)",
        )
        self.assertEqual(printed, ["True"] * 4)

    def test_python_exits_while_a_daemon_thread_translates(self):
        printed = self.script(
            "trained = heed.load('run', threads=1)",
            "print(bool(trained.translate('a b')))",
            "def serve():",
            "    while True: trained.translate('a b')",
            "threading.Thread(target=serve, daemon=True).start()",
            "time.sleep(0.1)",
        )
        self.assertEqual(printed, ["True"])

    def test_ctrl_c_stops_a_long_translation(self):
        with self.assertRaises(KeyboardInterrupt):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            self.trained.translate(SOURCES * 1000, beam=500, min_length=2000)
        self.assertEqual(lines(self.trained.translate(SOURCES)), self.printed())

    def test_search_on_ids_is_the_same_search(self):
        model, words = self.trained.model(), self.trained.vocabularies["Target"]
        exact = heed.load(self.folder / "run", precision="f32")
        src = exact.encode(SOURCES)["src"]
        for prefix in ({}, {"tgt": [[words.index("B")]] * len(src)}):
            got = model.predict(src, beam=3, max_length=6, **prefix)
            expected = exact.translate(SOURCES, beam=3, max_length=6, prefix="B" * len(prefix))
            self.assertEqual([" ".join(words[i] for i in ids) for ids in got], expected)

    def test_fine_tuning_on_ones_own_batches(self):
        trained, examples = heed.load(self.folder / "run", precision="f32"), [("a b", "G G G")]
        model, batch = trained.model(), trained.encode(examples)
        self.assertEqual(
            [trained.vocabularies["Target"][i] for i in batch["tgt"][0][:2]], ["G"] * 2
        )
        self.assertAlmostEqual(-model(**batch), trained.score(examples)[0], 4)
        trainer = heed.Trainer(model, lr=0.05)
        for _ in range(20):
            trainer.step(**batch)
        self.assertNotEqual(trained.translate("a b", max_length=2), "G G")
        trained.load_state_dict(model.state_dict())
        self.assertEqual(trained.translate("a b", max_length=2), "G G")
        trained.save(self.folder / "tuned")
        self.assertEqual(self.heed("translate tuned --max-length 2", stdin="a b").stdout, "G G\n")
        with self.assertRaisesRegex(heed.UserError, "`overwrite`"):
            trained.save(self.folder / "run")


class OwnBatches(unittest.TestCase):
    BATCH = {"src": [[4, 5, 3], [6, 3]], "tgt": [[7, 3], [8, 8, 3]]}

    def trainer(self, **options):
        return heed.Trainer(heed.compile(TINY, set={"Source": 9, "Target": 9}), **options)

    def test_the_loss_is_for_each_target_token(self):
        model = heed.compile(TINY, set={"Source": 9, "Target": 9, "drop": 0}, precision="f32")
        before = model(**self.BATCH)
        self.assertAlmostEqual(heed.Trainer(model).step(**self.BATCH), before / 5, 5)
        self.assertLess(model(**self.BATCH), before)

    def test_a_classifier_of_floats_predicts_as_it_learns(self):
        spec = """labels Side = 2
        model Sides(x: [S, 2], side: Side) {
          out = Linear(2, Side, init = 0)
          classify side from out(sum(s) x[s])
        }"""
        model, x = heed.compile(spec), [[[1, 0], [2, 0]], [[-1, 0]]]
        trainer = heed.Trainer(model, lr=0.2)
        for sides in ([0, 1], [1, 0]):
            for _ in range(40):
                trainer.step(x, sides)
            self.assertEqual((model.predict(x), model.predict(x[1])), (sides, sides[1]))

    def test_it_resumes_exactly(self):
        whole, resumed = (self.trainer(warmup=4, schedule="inverse-sqrt") for _ in range(2))
        for _ in range(3):
            whole.step(**self.BATCH)
        resumed.load_state_dict(whole.state_dict())
        resumed.model.load_state_dict(whole.model.state_dict())
        self.assertEqual(*([t.step(**self.BATCH) for _ in range(3)] for t in (whole, resumed)))
        with self.assertRaisesRegex(heed.UserError, "another model's or optimiser's"):
            self.trainer(optimiser="sgd").load_state_dict(whole.state_dict())

    def test_a_step_that_is_not_finite_is_skipped(self):
        spec = "fn f(x: [2]) {\n  param w: [2] = 1\n  return w @ x\n}"
        trainer = heed.Trainer(heed.compile(spec, fn="f"), optimiser="sgd", clip=0)
        with self.assertWarnsRegex(heed.HeedWarning, "not finite"):
            self.assertTrue(math.isnan(trainer.step([1, np.inf])))
        self.assertEqual((trainer.step([1, 2], lr=0.5), trainer.steps), (3, 1))
        assert_array_equal(trainer.model.state_dict()["w"], [0.5, 0])
