"""What training does with each option."""

import math
import subprocess
import sys

from harness import MODELS, ROOT, TINY, Case, lines, read_tensors, tensor_bytes


class Learning(Case):
    def test_the_demo_recipe_learns_dates(self):
        script = [sys.executable, ROOT / "examples/dates.py", self.folder, "--train", "8000"]
        subprocess.run(script, check=True)
        config = ("--config", ROOT / "examples/dates.toml")
        run = self.train(*config, spec=MODELS / "bahdanau_gru.heed", data="train.tsv", tokens=None)
        self.assertGreater(run.reports[-1]["valid_exact_match"], 90)
        out = self.heed("translate", run.out, stdin="14 July 1989\nOct 3, 2011\n").stdout
        self.assertEqual(out, "1989-07-14\n2011-10-03\n")

    def test_reports_each_epoch_and_the_end(self):
        *epochs, last = self.train("--epochs 3 --batch 16 --lr 0.02").reports
        self.assertEqual([(e["epoch"], e["steps"]) for e in epochs], [(1, 8), (2, 16), (3, 24)])
        self.assertLess(epochs[2]["train_loss"], epochs[0]["train_loss"])
        self.assertEqual(last["valid_perplexity"], min(e["valid_perplexity"] for e in epochs))
        self.assertEqual((last["steps"], last["train_loss"]), (24, epochs[2]["train_loss"]))
        self.assertGreater(last["target_tokens_per_s"], 0)
        self.assertGreater(last["first_step_s"], 0)

    def test_draws_a_bar_on_a_terminal_only(self):
        shown = self.on_terminal("stderr", *self.training("--steps 2")[0])
        self.assertRegex(shown, rb"\repoch 1 \[=+ +\]")
        self.assertNotIn("\r", self.train("--steps 2").stderr)

    def test_the_seed_decides_the_bytes(self):
        first, again, other = (self.train("--steps 4 --threads 2 --seed", s) for s in (7, 7, 8))
        for name in ["model.safetensors", "checkpoint.safetensors", "run.json"]:
            self.assertEqual(self.read(first.out, name), self.read(again.out, name))
        self.assertNotEqual(self.model(first), self.model(other))

    def test_subwords_do_not_depend_on_the_threads(self):
        one, two = (
            self.train("--steps 1 --vocab-size 300 --threads", n, tokens=None) for n in (1, 2)
        )
        self.assertEqual(self.read(one.out, "Source.spm"), self.read(two.out, "Source.spm"))
        self.assertEqual(self.model(one), self.model(two))


class Options(Case):
    def rates(self, flags):
        return [r["lr"] for r in self.train("--batch 200 --lr 0.1", flags).reports[:-1]]

    def assert_close(self, got, wanted, tolerance=1e-9):
        self.assertEqual(len(got), len(wanted))
        self.assertLess(math.dist(got, wanted), tolerance)

    def test_schedules(self):
        self.assert_close(self.rates("--epochs 3 --warmup 2"), [0.05, 0.1, 0.1])
        self.assert_close(self.rates("--steps 4 --schedule linear"), [0.1, 0.075, 0.05, 0.025])
        self.assert_close(
            self.rates("--epochs 4 --warmup 2 --schedule inverse-sqrt"),
            [0.05, 0.1, 0.1 * (2 / 3) ** 0.5, 0.1 * 0.5**0.5],
        )
        self.refuses_training("needs --warmup", "--schedule inverse-sqrt")

    def test_a_plateau_lowers_the_rate_and_stalls_stop_the_run(self):
        # So small a rate changes no weight, and so no validation improves on the first.
        run = self.train("--batch 200 --lr 1e-25 --schedule plateau --plateau-factor 0.1")
        self.assert_close([r["lr"] * 1e25 for r in run.reports[:-1]], [1, 1, 0.1, 0.01])
        self.assertIn("3 validations in a row", run.stderr)

    def test_keeps_the_best_model_by_each_metric(self):
        for metric, key in [("bleu", "bleu"), ("chrf", "chrf"), ("exact", "exact_match")]:
            flags = "--lr 0.3 --batch 8 --valid pairs.tsv --valid-every 4 --patience 2 --metric"
            run = self.train(flags, metric, "--steps 400")
            *reports, last = (r for r in run.reports if "valid_loss" in r)
            best = max(reports, key=lambda r, key=key: (r[f"valid_{key}"], -r["valid_loss"]))
            lowest = min(reports, key=lambda r: r["valid_loss"])
            highest = max(reports, key=lambda r, key=key: r[f"valid_{key}"])
            self.assertEqual(last["best_step"], best["steps"])
            self.assertEqual(last["steps"], max(lowest["steps"], highest["steps"]) + 8)
            measured = self.heed("eval --json --test pairs.tsv", run.out).stdout
            self.assertIn(f'"{key}":{best[f"valid_{key}"]}', measured)

    def test_accumulation_equals_a_larger_batch(self):
        flags = "--steps 2 --set drop=0 --optimiser sgd --lr 0.5 --precision f32 --hold-out 0"
        whole, parts = (self.train(flags, b) for b in ["--batch 120", "--batch 50 --accumulate 3"])
        for name, (_, values) in self.tensors(whole.out, "model.safetensors").items():
            self.assert_close(self.tensors(parts.out, "model.safetensors")[name][1], values, 1e-5)

    def test_batches_by_tokens(self):
        data = self.write("even.tsv", "a b c d\tA B\n" * 60)
        run = self.train("--epochs 1 --hold-out 0 --batch-tokens 52", data=data)
        self.assertEqual(run.reports[-1]["steps"], 6)

    def test_saves_the_moving_average(self):
        start, run = (self.train("--steps 1 --average 0.9 --lr", lr) for lr in (0, 0.1))
        before = self.tensors(start.out, "model.safetensors")["out.bias"][1]
        after = self.tensors(run.out, "checkpoint.safetensors")["weights.out.bias"][1]
        wanted = [(2 * old + 9 * new) / 11 for old, new in zip(before, after, strict=True)]
        self.assert_close(self.tensors(run.out, "model.safetensors")["out.bias"][1], wanted, 1e-6)

    def test_a_ramp_moves_a_constant(self):
        spec = self.write("offset.heed", "const c = 0\nmodel M(x: []) {\nparam w: [] = 0\n"
                          "loss += c + w * x\n}\n")  # fmt: skip
        data = self.write("zeros", "0\n" * 4)
        run = self.train("--epochs 4 --ramp c=1:0.5:3", spec=spec, data=data, tokens=None)
        self.assertEqual([r["train_loss"] for r in run.reports[:-1]], [1, 0.75, 0.5, 0.5])
        self.assertEqual(self.train("--epochs 2 --ramp forced=1:0:2").reports[-1]["epoch"], 2)

    def test_config_is_flags_and_the_command_line_wins(self):
        text = 'lr = 0.02\nbatch_tokens = 90\nsteps = 9\ncolumns = [1, 2]\noptimiser = "adamw"\n'
        text += "init-only = []\nrename = {}\n"
        config = self.write(
            "c.toml",
            text + "resume = true\noverwrite = false\n[set]\nWidth = 4\ndrop = 0.3\n",
        )
        configured = self.train("--steps 2 --set Width=8 --config", config)
        flags = "--lr 0.02 --batch-tokens 90 --steps 2 --optimiser adamw"
        spelled = self.train(flags, "--set Width=8 --set drop=0.3", ["--config", ""])
        self.assertEqual(self.model(configured), self.model(spelled))
        for message, content in [
            ("c.toml:2: unknown key `learning_rate`", "steps = 1\nlearning_rate = 1\n"),
            ("c.toml:1:", "steps = = 1\n"),
            ("not empty", 'cpu = ""\n'),
            ("c.toml:1: --steps takes a whole number", "steps = 1.5\n"),
            ("--lr takes one value", "lr = [1, 2]\n"),
            ("cannot give `spec`", 'spec = "other.heed"\n'),
        ]:
            self.refuses_training(message, "--config", self.write("c.toml", content))

    def test_refuses_a_model_that_cannot_fit(self):
        self.write(
            "wide.heed", TINY.replace("  out =", "  big[l in 200] = Linear(Width, Width)\n  out =")
        )
        self.refuses_training("GiB of memory", "--set Width=40000", spec="wide.heed")


class Init(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.first = cls.train("--steps 3 --lr 0.1 --set Width=6")
        cls.weights = cls.tensors(cls.first.out, "model.safetensors")
        cls.write("new.tsv", "a z\tZ A\n" * 30)

    def test_takes_weights_axes_and_vocabularies_from_a_run(self):
        run = self.train("--steps 1 --lr 0 --init", self.first.out)
        self.assertEqual(self.model(run), self.model(self.first))
        self.assertEqual(*(self.read(r.out, "Target.vocab") for r in (run, self.first)))

    def test_new_words_join_the_vocabulary_and_are_learnt(self):
        still = self.train("--steps 1 --lr 0 --init", self.first.out, data="new.tsv")
        old = self.read(self.first.out, "Target.vocab")
        self.assertEqual(self.read(still.out, "Target.vocab"), old + b"Z\n")
        for name, (_, values) in self.tensors(still.out, "model.safetensors").items():
            saved = self.weights[name][1]
            self.assertEqual(values[: len(saved)], saved, name)
        run = self.train("--steps 40 --lr 0.1 --init", self.first.out, data="new.tsv")
        self.assertEqual(self.heed("translate", run.out, stdin="a z\n").stdout, "Z A\n")

    def test_new_labels_leave_the_old_weights_where_they_were(self):
        text = "vocab W\nlabels C\nmodel M(x: [S] of W, y: C) {\n param w: [W, C] = normal(1)\n"
        spec = self.write("table.heed", text + " classify y from sum(s) w[x[s]]\n}")
        old = self.train("--steps 1", spec=spec, data=self.write("a.tsv", "a\tp\nb\tq\n" * 2))
        data = self.write("b.tsv", "c\tr\na\tP\n" * 2)
        flags = "--steps 1 --lr 0 --label-case fold --init", old.out
        new = self.train(*flags, spec=spec, data=data)
        before, after = (self.tensors(r.out, "model.safetensors")["w"] for r in (old, new))
        self.assertEqual(after[0], [7, 3])
        self.assertEqual([x for i, x in enumerate(after[1][:18]) if i % 3 < 2], before[1])

    def test_takes_a_part_and_freezes_it(self):
        flags = "--steps 2 --set Width=6 --init-only src_* --freeze src_embed --init"
        run = self.train(flags, self.first.out, "--optimiser adamw", data="new.tsv")
        got = self.tensors(run.out, "model.safetensors")
        # The new word stays what it was to the frozen table: the unknown one.
        saved = self.weights["src_embed.weight"][1]
        self.assertEqual(got["src_embed.weight"][1], saved + saved[6:12])
        self.assertEqual(got["out.weight"][0], [6, 6])
        self.refuses_training("matches no parameter", "--init-only encoder --init", self.first.out)

    def test_renames_tensors_from_another_framework(self):
        theirs = {"net." + k.replace("out.", "fc."): v for k, v in self.weights.items()}
        init = "--steps 1 --lr 0 --set Width=6 --init " + self.write("t.st", tensor_bytes(theirs))
        self.refuses_training("have no `src_embed.weight`", init)
        words = self.read(self.first.out, "Target.vocab").decode().split()
        listed = self.write("words.txt", lines(words[:4] + sorted(words[4:])))
        run = self.train(init, f"--rename net.= --rename fc.=out. --vocab Target={listed}")
        self.assertEqual(read_tensors(self.folder / run.out / "model.safetensors")[0], self.weights)
        self.assertEqual(self.read(run.out, "Target.vocab"), self.read(listed))
        config = self.write("order.toml", '[rename]\n"net." = "a."\n"a." = ""\n"fc." = "out."\n')
        self.train(init, "--config", config)
        gap = self.write("gap.txt", lines([*words[:5], "", *words[5:]]))
        self.refuses_training("gap.txt:6: a blank line", f"--vocab Target={gap}")


class NonFinite(Case):
    def test_one_bad_batch_is_skipped(self):
        spec = self.write("log.heed", "model M(x: []) {\nparam w: [] = 1\nloss += w * log(x)\n}\n")
        data = self.write("numbers", "2\n" * 7 + "-1\n")
        flags = "--epochs 1 --batch 1 --optimiser sgd --lr 0.125 --clip 0"
        run = self.train(flags, spec=spec, data=data, tokens=None)
        self.assertEqual(run.reports[-1]["skipped_steps"], 1)
        weight = self.tensors(run.out, "model.safetensors")["w"][1][0]
        self.assertAlmostEqual(weight, 1 - 7 * 0.125 * math.log(2), places=5)

    def test_repeats_stop_the_run_and_name_the_value(self):
        # Within a loop, and after a harmless infinity.
        loop = """  var level = 2.5
  for s in S {
    masked = where(level > 9, log(0 * level), level)
    root = sqrt(masked)
    level = root * root - 1
  }
  loss += level
"""
        spec = self.write("nan.heed", TINY.replace("  generate", loop + "  generate"))
        log = self.train("--batch 200", spec=spec, code=1).stderr
        self.assertIn("5 steps in a row had a non-finite gradient", log)
        self.assertIn("nan.heed:16:12: `root`, the result of `sqrt`, is NaN", log)
        self.assertIn("16 |     root = sqrt(masked)", log)
