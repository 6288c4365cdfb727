"""Ranks under mpirun train as one process does, and stop, fail and resume together."""

import os
import shlex
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from harness import HEED, MODELS, PATIENCE, TINY, Case, json_lines, norm, pairs, read_tensors, tsv

PLUGIN = next(Path(HEED).parents[1].glob("lib*/**/libheed_mpi.so"), None)
ENVIRONMENT = os.environ | {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # TCP, as between machines, but on loopback alone. Open MPI 5's launcher ignores its setting,
    # and cannot be held to loopback where there is another interface.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    # Open MPI never frees some of its memory.
    "ASAN_OPTIONS": "detect_leaks=0",
}

needs_mpi = unittest.skipUnless(
    PLUGIN and shutil.which("mpirun") and "thread" not in os.environ.get("HEED_SANITIZE", ""),
    "needs mpirun, the plugin, and no ThreadSanitizer, which Open MPI is not built for",
)

# Wide enough that each of three ranks owns some weights.
WIDE = "--precision f32 --set Width=96 --set forced=0.5 --batch 8"
STATEFUL = f"{WIDE} --accumulate 2 --average 0.5 --schedule plateau --ramp drop=0.3:0.1:2"
FOREVER = "--steps 100000000"

REGRESSION = """\
vocab Word
model Regression(words: [S] of Word, value: []) {
  embed = Embedding(Word, 200)
  param v: [200] = normal(0.1)
  loss += (v @ (mean(s) dropout(embed(words[s]), 0.2)) - value) ^ 2
}
"""


class Job(Case):
    def launch(self, *ranks, options=()):
        """Each rank is a command. A shell picks it, as Open MPI 5.0.7 crashes on `A : B`."""
        cases = "".join(f"{n}) exec {shlex.join(rank)};; " for n, rank in enumerate(ranks))
        words = ["mpirun", "--oversubscribe", *options, "-n", str(len(ranks))]
        words += ["sh", "-c", f"case $OMPI_COMM_WORLD_RANK in {cases}esac"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        job = self.enterContext(
            subprocess.Popen(words, cwd=self.folder, env=ENVIRONMENT, text=True, **pipes)
        )
        self.addCleanup(job.terminate)
        return job

    def finish(self, job, code=0):
        output, job.log = job.communicate(timeout=PATIENCE)
        self.assertEqual(job.returncode, code, job.log)
        job.reports = json_lines(output)
        return job

    def together(self, ranks, *flags, code=0, **choices):
        """Every rank but the first starts in an empty folder, as on a machine of its own."""
        arguments, out = self.training(*flags, **choices)
        command = self.command(arguments)
        empty = self.folder / "empty"
        empty.mkdir(exist_ok=True)
        job = self.launch(command, *[["env", "--chdir", str(empty), *command]] * (ranks - 1))
        self.finish(job, code).out = out
        self.assertEqual(list(empty.iterdir()), [])
        return job

    def history(self, out):
        return json_lines(self.read(out, "history.jsonl").decode())

    def assert_same_run(self, got, wanted):
        """All of the history and the checkpoint, within the rounding of f32 sums."""
        for ours, theirs in zip(self.history(got), self.history(wanted), strict=True):
            for key in theirs.keys() - {"seconds"}:
                close = {"delta": 1e-5 * abs(theirs[key])} if key.endswith("loss") else {}
                self.assertAlmostEqual(ours[key], theirs[key], msg=(key, theirs), **close)
        for file in ("checkpoint.safetensors", "model.safetensors"):
            ours, theirs = self.tensors(got, file), self.tensors(wanted, file)
            self.assertEqual(ours.keys(), theirs.keys())
            for name, (_, values) in theirs.items():
                error = norm([a - b for a, b in zip(ours[name][1], values, strict=True)])
                self.assertLessEqual(error, 1e-4 * norm(values), name)

    def assert_once(self, message, job):
        self.assertEqual(job.log.count(message), 1, job.log)


@needs_mpi
class Equality(Job):
    def equals_one_process(self, ranks, *flags, **choices):
        alone, job = self.train(*flags, **choices), self.together(ranks, *flags, **choices)
        self.assert_same_run(job.out, alone.out)
        self.assertEqual(*([line["steps"] for line in run.reports] for run in (job, alone)))
        for line in alone.stderr.splitlines():
            self.assert_once(line + "\n", job)
        return job

    def test_with_dropout_the_forcing_coin_and_all_that_has_state(self):
        for ranks in (2, 3):
            self.equals_one_process(ranks, STATEFUL, "--steps 20 --hold-out 20 --metric chrf")

    def test_a_model_of_many_pieces_whose_gradient_is_not_rescaled(self):
        flags = "--set Embed=64 --set Hidden=192 --optimiser sgd --lr 0.5 --clip 0 --hold-out 0"
        spec = MODELS / "bahdanau_gru.heed"
        self.equals_one_process(2, flags, "--precision f32 --batch 30 --steps 3", spec=spec)

    def test_more_ranks_than_examples_validation_lines_or_pieces(self):
        flags = "--precision f32 --batch-tokens 8 --hold-out 2 --metric bleu --steps 12"
        self.equals_one_process(3, flags, tokens="subword")

    def test_fine_tuning_with_frozen_weights_stops_early_at_the_same_step(self):
        start = self.train(WIDE, "--steps 5").out
        flags = "--freeze src_embed --lr 0.05 --valid-every 2 --patience 1 --init", start
        self.assert_once("stopping: ", self.equals_one_process(2, WIDE, *flags))

    def test_a_model_that_is_a_loss_alone(self):
        data = self.write("values.tsv", tsv((text, str(len(text))) for text, _ in pairs(60)))
        spec = self.write("regression.heed", REGRESSION)
        self.equals_one_process(2, "--precision f32 --batch 7 --epochs 2", spec=spec, data=data)

    def test_long_sequences_and_an_import(self):
        self.write("parts/squash.heed", "fn squash(x) { return tanh(x) }\n")
        text = 'import "parts/squash.heed"\n' + TINY.replace("tanh(", "squash(")
        data = self.write("long.tsv", tsv([*pairs(11), ("a b c " * 140, "C B A")]))
        flags = "--precision f32 --max-length 500 --batch 6 --epochs 2 --ramp drop=0.3:0.1:2"
        self.equals_one_process(2, flags, spec=self.write("imports.heed", text), data=data)

    def test_the_same_ranks_resume_bit_for_bit(self):
        whole, out = (self.together(3, STATEFUL, "--steps", steps).out for steps in (12, 5))
        self.together(3, STATEFUL, "--steps 12 --resume", out=out)
        self.assertEqual(*(self.read(run, "checkpoint.safetensors") for run in (out, whole)))


@needs_mpi
class Stopping(Job):
    def running(self, out, *flags):
        """Two ranks, once they have saved a model; and their process ids."""
        command = self.command(self.training(WIDE, FOREVER, *flags, out=out)[0])
        noting = ["sh", "-c", 'echo $$ > "$0"; exec "$@"']
        job = self.launch(*([*noting, f"{out}.{rank}", *command] for rank in range(2)))
        self.wait_until((self.folder / out / "model.safetensors").exists, job)
        return job, [int(self.read(f"{out}.{rank}")) for rank in range(2)]

    def saved_steps(self, out):
        return int(read_tensors(self.folder / out / "checkpoint.safetensors")[1]["steps"])

    def test_a_killed_rank_ends_the_job_which_resumes_with_another_number(self):
        # A low rate keeps rounding from growing, however many steps come before the kill.
        calm = "--hold-out 0 --optimiser sgd --momentum 0.5"
        for victim, ranks in [(0, 1), (1, 3)]:
            out = f"killed{victim}"
            job, processes = self.running(out, calm, "--save-every 1")
            os.kill(processes[victim], signal.SIGKILL)
            self.finish(job, code=128 + signal.SIGKILL)
            steps = self.saved_steps(out)
            flags = WIDE, calm, f"--steps {steps + 5}"
            resumed = self.together(ranks, *flags, "--resume", out=out)
            self.assert_once(f"resuming after step {steps}\n", resumed)
            self.assert_same_run(out, self.train(*flags).out)

    def test_a_signal_to_mpirun_or_to_one_rank_saves_the_run(self):
        for number in (signal.SIGUSR1, signal.SIGTERM):
            job, processes = self.running(number.name)
            os.kill(job.pid if number == signal.SIGUSR1 else processes[1], number)
            self.finish(job, code=1)
            self.assert_once(f"interrupted after step {self.saved_steps(number.name)},", job)
            self.assertFalse(job.reports[-1]["finished"])

    def test_a_full_disk_ends_every_rank_and_keeps_the_checkpoint(self):
        out = self.train(WIDE, "--steps 3").out
        (self.folder / out / "checkpoint.safetensors.heed-partial").symlink_to("/dev/full")
        job = self.together(2, WIDE, FOREVER, "--save-every 2 --resume", out=out, code=1)
        self.assert_once("No space left on device", job)
        self.assertEqual(self.saved_steps(out), 3)

    def test_steps_that_are_not_finite_are_skipped_by_all_and_explained_once(self):
        spec = self.write("root.heed", TINY.replace("tanh(x +", "sqrt(x +"))
        job = self.together(2, spec=spec, code=1)
        self.assertEqual(job.log.count("the update is skipped"), 5)
        self.assert_once("the result of `sqrt`", job)


@needs_mpi
class Mistakes(Job):
    def test_are_reported_once(self):
        self.assert_once("--nonsense", self.together(3, "--nonsense", code=2))
        self.assert_once("cannot read nowhere", self.together(2, data="nowhere", code=2))

    def test_on_one_rank_end_the_job_before_it_touches_the_folder(self):
        for first, second, message in [
            ("--lr 0.1", "--lr 0.2", "ranks 0 and 1 differ in --lr"),
            ("", "--train shard.tsv", "ranks 0 and 1 differ in --train"),
            ("", "--out mine", "ranks 0 and 1 differ in --out"),
            ("--precision f32", "--precision bf16", "ranks 0 and 1 differ in precision"),
            ("", "--config nowhere.toml", f"rank 1, on {os.uname().nodename}: error: "),
        ]:
            ranks = (self.command(self.training(f, out="untouched")[0]) for f in (first, second))
            self.assert_once(message, self.finish(self.launch(*ranks), code=2))
            self.assertFalse((self.folder / "untouched").exists())

    def test_ranks_divide_the_cores_and_warn_of_idle_ones(self):
        cores = len(os.sched_getaffinity(0))
        arguments = "train tiny.heed --train pairs.tsv --tokens word --steps 1 --json --overwrite"
        command = self.command([arguments, "--out cores"])
        shared = self.finish(self.launch(command, command, options=["--bind-to", "none"]))
        self.assert_once(
            f": 2 ranks, with {max(cores // 2, 1) * 2} threads on {cores} core", shared
        )
        pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *command]
        log = self.finish(self.launch(pinned)).log
        self.assertIn(": 1 rank, with 1 thread on 1 core\n", log)
        self.assertTrue(cores == 1 or "give mpirun --bind-to none" in log, log)


class WithoutMpi(Case):
    def test_several_processes_never_train_alone(self):
        moved = self.folder / "prefix/bin/heed"
        moved.parent.mkdir(parents=True)
        shutil.copy(HEED, moved)
        for variable, message in [
            ("OMPI_COMM_WORLD_SIZE", "mpirun started 2 ranks, but Heed cannot use MPI"),
            ("WORLD_SIZE", "torchrun, or a launcher like it, started 2 processes"),
            ("PMI_SIZE", "another MPI's launcher started 2 processes"),
            ("SLURM_STEP_NUM_TASKS", "srun started 2 processes"),
        ]:
            arguments, out = self.training("--steps 1")
            self.refuses(message, *arguments, executable=moved, env=os.environ | {variable: "2"})
            self.assertFalse((self.folder / out).exists())
            self.heed(*arguments, executable=moved, env=os.environ | {variable: "1"})
