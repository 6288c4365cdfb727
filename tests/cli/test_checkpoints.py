"""A run survives signals, kills, full disks and changes round it, and resumes bit for bit."""

import json
import os
import resource
import shutil
import signal
import subprocess

from harness import TINY, Case, pairs, tsv

# All that has state: moments, an average, a plateau, a ramp, dropout and a best model.
RECIPE = "--batch 8 --accumulate 2 --lr 0.2 --average 0.5 --schedule plateau --ramp drop=0.3:0.1:2"
FILES = ["model.safetensors", "checkpoint.safetensors"]


class Resume(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.whole = cls.train(RECIPE, "--steps 150")

    def finishes_the_same(self, out):
        run = self.train(RECIPE, "--steps 150 --resume", out=out)
        for name in FILES:
            self.assertEqual(self.read(out, name), self.read(self.whole.out, name), name)
        for key in ["steps", "train_loss", "valid_perplexity", "best_step"]:
            self.assertEqual(run.reports[-1][key], self.whole.reports[-1][key])

    def saved(self, out):
        path = self.folder / out / FILES[1]
        return path.read_bytes() if path.exists() else None

    def running(self, out, *flags):
        """Returns once the run has saved a new checkpoint and a model."""
        before = self.saved(out)
        arguments, _ = self.training(RECIPE, "--resume", *flags, out=out)
        process = self.start(*arguments, stderr=subprocess.PIPE)
        model = self.folder / out / FILES[0]
        self.wait_until(lambda: self.saved(out) != before and model.exists(), process)
        return process

    def test_starts_afresh_and_then_has_nothing_to_do(self):
        self.finishes_the_same("fresh")
        self.finishes_the_same("fresh")

    def test_a_shorter_run_can_be_extended(self):
        self.finishes_the_same(self.train(RECIPE, "--steps 13").out)

    def test_a_signal_saves_the_run(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            process = self.running(number.name, "--steps 100000000")
            process.send_signal(number)
            log = process.communicate()[1].decode()
            self.assertEqual(process.returncode, 1)
            steps = int(log.partition("interrupted after step ")[2].partition(",")[0])
            more = f"--steps {steps + 5}"
            resumed = self.train(RECIPE, more, "--resume", out=number.name)
            self.assertIn(f"resuming after step {steps}\n", resumed.stderr)
            self.assertEqual(self.saved(number.name), self.saved(self.train(RECIPE, more).out))

    def test_a_kill_at_any_moment_leaves_a_good_checkpoint(self):
        # Saving is most of each step's time, so most kills fall within a write.
        for flag in ["--save-every 1", "--save-seconds 0"] * 3:
            process = self.running("killed", "--steps 100000000", flag)
            process.kill()
            process.wait()
            self.assertEqual(self.heed("translate killed", stdin="a\n").stdout.count("\n"), 1)
        header = self.saved("killed")
        steps = json.loads(header[8 : 8 + int.from_bytes(header[:8], "little")])["__metadata__"]
        more = f"--steps {int(steps['steps']) + 5}"
        self.train(RECIPE, more, "--resume", out="killed")
        straight = self.train(RECIPE, more).out
        for name in FILES:
            self.assertEqual(self.read("killed", name), self.read(straight, name))

    def test_a_full_disk_keeps_the_last_checkpoint(self):
        out = self.train(RECIPE, "--steps 13").out
        before = [self.read(out, name) for name in FILES]
        arguments, _ = self.training(RECIPE, "--steps 150 --resume", out=out)

        (self.folder / out / "checkpoint.safetensors.heed-partial").symlink_to("/dev/full")
        self.assertIn("No space left on device", self.heed(*arguments, code=1).stderr)

        def fill_midway():
            resource.setrlimit(resource.RLIMIT_FSIZE, (len(before[1]) // 2,) * 2)

        # ThreadSanitizer maps a temporary file of its own if it can, which the limit would cut.
        environment = os.environ | {"TMPDIR": "/nonexistent"}
        log = self.heed(*arguments, code=1, preexec_fn=fill_midway, env=environment).stderr
        self.assertIn(f"cannot write {out}/checkpoint.safetensors", log)
        self.assertEqual([self.read(out, name) for name in FILES], before)
        self.assertEqual(list((self.folder / out).glob("*.heed-partial")), [])
        self.finishes_the_same(out)

    def test_two_runs_cannot_share_a_folder(self):
        self.running("busy", "--steps 100000000")
        self.refuses_training("in use by another run", RECIPE, "--overwrite", out="busy")

    def test_other_settings_or_text_are_refused(self):
        out = self.whole.out
        self.refuses_training("another --lr", RECIPE, "--lr 0.1 --resume", out=out)
        data = self.write("other.tsv", tsv(pairs(120, seed=1)))
        self.refuses_training("other text", RECIPE, "--resume", data=data, out=out)


class Folder(Case):
    def test_is_replaced_only_when_asked_and_only_by_a_run_that_starts(self):
        run = self.train("--steps 1")
        before = self.model(run)
        self.refuses_training("--overwrite", "--steps 2", out=run.out)
        self.refuses_training("nowhere", "--overwrite", data="nowhere", out=run.out)
        self.assertEqual(self.model(run), before)
        self.assertNotEqual(self.model(self.train("--steps 2 --overwrite", out=run.out)), before)
        notes = self.write(f"{run.out}/notes.txt", "mine")
        self.train("--steps 1 --overwrite", tokens="subword", out=run.out)
        self.assertEqual(list((self.folder / run.out).glob("*.vocab")), [])
        self.assertEqual(self.read(notes), b"mine")

    def test_a_refused_replacement_leaves_the_old_run_whole(self):
        run = self.train("--steps 1")
        before = self.heed("score", run.out, stdin="a\tA\n").stdout
        self.write(f"{run.out}/Source.spm", "mine")
        self.refuses_training("not part of a run", "--overwrite", tokens="subword", out=run.out)
        self.assertEqual(self.heed("score", run.out, stdin="a\tA\n").stdout, before)

    def test_fine_tuning_in_place_keeps_the_weights_if_killed(self):
        run = self.train("--steps 5")
        before = self.heed("score", run.out, stdin="a\tA\n").stdout
        flags = "--overwrite --hold-out 0 --epochs 1000000 --init", run.out
        process = self.start(*self.training(*flags, out=run.out)[0], stdout=subprocess.PIPE)
        process.stdout.readline()
        process.kill()
        self.assertEqual(self.heed("score", run.out, stdin="a\tA\n").stdout, before)

    def test_fine_tuning_keeps_the_constants_that_were_set(self):
        spec = self.write(
            "scaled.heed", "const scale = 1\n" + TINY.replace("emit ", "emit scale * ")
        )
        first = self.train("--steps 3 --set scale=0.1", spec=spec)
        second = self.train("--steps 1 --lr 0 --init", first.out, spec=spec)
        self.assertEqual(*(run.reports[-1]["valid_loss"] for run in (first, second)))

    def test_a_users_own_file_is_never_replaced(self):
        mine = self.write("project/lib/attention.heed", "# mine\n")
        self.refuses_training("is not part of a run", "--steps 1", out="project")
        self.assertEqual(self.read(mine), b"# mine\n")

    def test_opens_if_killed_between_the_first_checkpoint_and_its_model(self):
        run = self.train("--steps 1")
        before = self.heed("score", run.out, stdin="a\tA\n").stdout
        (self.folder / run.out / "model.safetensors").unlink()
        self.assertEqual(self.heed("score", run.out, stdin="a\tA\n").stdout, before)

    def test_outlives_the_spec_and_its_imports(self):
        self.write("own/parts/squash.heed", "fn squash(x) { return tanh(x) }\n")
        text = 'import "parts/squash.heed"\n' + TINY.replace("tanh(", "squash(")
        spec = self.write("own/m.heed", text)
        straight, run = (self.train("--steps", steps, spec=spec) for steps in (4, 2))
        shutil.rmtree(self.folder / "own")
        self.train("--steps 4 --resume", spec=self.write(spec, "broken"), out=run.out)
        self.assertEqual(self.model(run), self.model(straight))
        (self.folder / run.out).rename(self.folder / "moved")
        self.assertEqual(
            *(self.heed("score", out, stdin="a\tA\n").stdout for out in ("moved", straight.out))
        )

    def test_uses_its_own_copy_of_the_library(self):
        run = self.train("--steps 1")
        manifest = json.loads(self.read(run.out, "run.json"))
        manifest["library"] = [e for e in manifest["library"] if "attention" not in e["file"]]
        self.write(f"{run.out}/run.json", json.dumps(manifest))
        self.refuses("`Dot`", "translate", run.out)

    def test_damage_and_later_formats_are_named(self):
        run = self.train("--steps 1")
        resume, _ = self.training("--steps 2 --resume", out=run.out)
        translate = ["translate", run.out]

        def flip(data):
            return data[:-2] + bytes([data[-2] ^ 1]) + data[-1:]

        for name, change, message, command in [
            ("model.safetensors", flip, "fails its checksum", translate),
            ("model.safetensors", lambda data: data[:-9], "truncated", translate),
            ("checkpoint.safetensors", flip, "fails its checksum", resume),
            ("Target.vocab", flip, "Target.vocab has changed", translate),
            ("run.json", lambda data: data[:50], "run.json is damaged", translate),
            ("run.json", lambda d: d.replace(b'"format": 2', b'"format": 3'), "version 3", resume),
        ]:
            good = self.read(run.out, name)
            self.write(f"{run.out}/{name}", change(good))
            self.refuses(message, *command)
            self.write(f"{run.out}/{name}", good)
