"""No command loses a model or an input, and a run's folder can be shared."""

import os
import signal
import subprocess

from harness import TINY, Case, json_lines, pairs, tsv


class Overwriting(Case):
    def files(self, out):
        paths = (path for path in (self.folder / out).rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in paths}

    def test_the_old_run_stays_until_the_new_one_has_saved(self):
        out = self.train("--steps 2").out
        before = self.files(out)
        broken = self.write("broken.heed", TINY.replace("tanh(", "sqrt("))
        failed = self.train("--overwrite", spec=broken, tokens="char", out=out, code=1)
        self.assertIn("non-finite gradient", failed.stderr)
        for length in ["", "--steps 1", "--batch 4 --save-every 5"]:
            flags = "--overwrite --optimiser sgd --clip 0 --lr 1e6", length
            self.assertIn("training diverged", self.train(*flags, out=out, code=1).stderr)
        self.assertEqual(self.files(out), before)
        self.train("--overwrite --steps 3", tokens="char", out=out)
        history = json_lines(self.read(out, "history.jsonl").decode())
        self.assertEqual([record["step"] for record in history if "loss" in record], [1, 2, 3])

    def test_a_replacement_that_was_killed_is_completed(self):
        old, new = self.train("--steps 2").out, self.train("--steps 3", tokens="subword").out
        wanted = self.heed("score", new, stdin="a\tA\n").stdout
        (self.folder / new / "checkpoint.safetensors").unlink()
        (self.folder / new / "model.safetensors").rename(self.folder / old / "model.safetensors")
        (self.folder / new).rename(self.folder / old / ".heed-whole-run")
        self.assertEqual(self.heed("score", old, stdin="a\tA\n").stdout, wanted)
        for left_over in ["*.vocab", "checkpoint*", ".heed*"]:
            self.assertEqual(list((self.folder / old).glob(left_over)), [])

    def test_extending_a_run_keeps_a_better_model_from_its_last_step(self):
        flags = "--batch 4 --lr 0.02 --valid-every 1000 --ramp drop=0:0.99:2"
        first = self.train(flags, "--epochs 1")
        before = self.model(first)
        longer = self.train(flags, "--epochs 3 --resume", out=first.out)
        losses = [
            r["valid_loss"]
            for r in json_lines(self.read(first.out, "history.jsonl").decode())
            if "valid_loss" in r
        ]
        self.assertLess(losses[0], losses[1])
        self.assertEqual(longer.reports[-1]["best_step"], first.reports[-1]["steps"])
        self.assertEqual(self.model(longer), before)

    def test_files_that_only_have_a_runs_names_are_not_replaced(self):
        for name in ["history.jsonl", "model.safetensors"]:
            mine = self.write(f"own-{name}/{name}", "mine")
            self.refuses_training("not part of a run", "--overwrite", out=f"own-{name}")
            self.assertEqual(self.read(mine), b"mine")

    def test_a_run_that_links_to_another_leaves_that_alone(self):
        out = self.train("--steps 2").out
        before = self.files(out)
        for option in ["-al", "-rs"]:
            subprocess.run(["cp", option, self.folder / out, f"copy{option}"], cwd=self.folder)
            self.train("--steps 5 --resume", out=f"copy{option}")
            self.assertEqual(self.files(out), before)

    def test_stdout_that_is_full_or_closed_costs_nothing(self):
        wanted = self.model(self.train("--epochs 2"))
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        full = self.enterContext(open("/dev/full", "wb"))
        for how in [{"stdout": full}, {"stdout": writer}, {"preexec_fn": lambda: os.close(1)}]:
            arguments, out = self.training("--epochs 2")
            self.assertEqual(self.start(*arguments, **how).wait(), 1)
            self.assertEqual(self.read(out, "model.safetensors"), wanted)

    def test_nohup_is_respected(self):
        arguments, _ = self.training("--epochs 1000000 --hold-out 0")
        process = self.start(
            *arguments,
            stdout=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
        )
        process.stdout.readline()
        process.send_signal(signal.SIGHUP)
        # More reports than the pipe could have held before the signal.
        self.assertTrue(all(process.stdout.readline() for _ in range(1000)))


class Outputs(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.out = cls.train("--steps 60 --lr 0.05").out
        cls.evaluate = "eval", cls.out, "--test pairs.tsv --out"

    def test_none_replaces_an_input_or_any_runs_file(self):
        other = self.train("--steps 1").out
        (self.folder / "link").symlink_to(f"{other}/Source.vocab")
        (self.folder / "hard").hardlink_to(self.folder / self.out / "run.json")
        (self.folder / "map.svg").symlink_to(self.write("prefixes", "A\n"))
        self.write("x.npy", "an array")
        for *command, path in [
            (*self.evaluate, f"{self.out}/model.safetensors"),
            (*self.evaluate, f"./{other}/lib/../lib/basic.heed"),
            (*self.evaluate, "link"),
            (*self.evaluate, "hard"),
            ("ir bahdanau_gru -o", f"{other}/checkpoint.safetensors"),
            ("ir bahdanau_gru -o", "tiny.heed"),
            ("run tiny.heed --input src=x.npy --out", "x.npy"),
            ("translate", self.out, "--prefix-file prefixes --plot", "map.svg"),
        ]:
            with self.subTest(path):
                before = self.read(path)
                self.refuses("would replace", *command, path)
                self.assertEqual(self.read(path), before)

    def test_formatting_a_folder_leaves_its_runs_whole(self):
        spec = self.write("work/untidy.heed", TINY.replace(" = ", "  =  "))
        self.train("--steps 1", spec=spec, out="work/run")
        self.heed("fmt work")
        self.assertEqual(self.read(spec).decode(), TINY)
        self.heed("score work/run", stdin="a\tA\n")

    def test_links_and_streams_are_written_through(self):
        table = self.heed(*self.evaluate, "plain").stdout.encode()
        wanted = self.read("plain")
        (self.folder / "dangling").symlink_to("later")
        (self.folder / "soft").symlink_to(self.write("original", "old"))
        (self.folder / self.write("private", "old")).chmod(0o600)
        for given, written in [("dangling", "later"), ("soft", "original"), ("private", "private")]:
            self.heed(*self.evaluate, given)
            self.assertEqual(self.read(written), wanted)
        self.assertEqual((self.folder / "private").stat().st_mode & 0o777, 0o600)

        # It stands for /dev/stdout, which a fault here would destroy.
        (self.folder / "stdout").symlink_to("/proc/self/fd/1")
        self.assertEqual(self.heed(*self.evaluate, "stdout").stdout.encode(), table + wanted)
        with (self.folder / self.write("log", "so far\n")).open("ab") as log:
            self.assertEqual(self.start(*self.evaluate, "stdout", stdout=log).wait(), 0)
        self.assertEqual(self.read("log"), b"so far\n" + table + wanted)
        self.assertTrue((self.folder / "stdout").is_symlink())

    def test_a_run_holds_no_sentence_and_its_report_reads_the_files(self):
        data = self.write("secret.tsv", tsv((f"my secret {s}", t) for s, t in pairs(120)))
        out = self.train("--steps 1", data=data).out
        page = self.heed("report", out + "/").stdout.strip()
        self.assertEqual(page, f"{out}-report.html")
        self.assertIn(b"my secret", self.read(page))
        for path in (self.folder / out).rglob("*"):
            self.assertFalse(path.is_file() and b"my secret" in path.read_bytes(), path)
        self.write(data, self.read(data).replace(b"my", b"no"))
        self.assertIn("has changed since training", self.heed("report", out).stderr)
        self.assertNotIn(b"secret", self.read(page))

    def test_an_empty_cache_variable_means_the_default(self):
        home = self.folder / "home"
        variables = os.environ | {"XDG_CACHE_HOME": "", "HOME": str(home)}
        variables.pop("HEED_CACHE", None)
        self.heed("translate", self.out, env=variables)
        self.assertTrue(any((home / ".cache/heed").iterdir()))
