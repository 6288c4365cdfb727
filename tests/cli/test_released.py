"""The runs that released versions saved open, answer as they did, and resume."""

import shutil

from harness import SHARED, Case, json_lines, lines, needs_shared


@needs_shared
class Released(Case):
    def samples(self):
        """Each in turn is copied into the folder. Yields the flags that trained it."""
        found = sorted((SHARED / "released").glob("format-*/*"))
        self.assertTrue(found)
        for sample in found:
            shutil.rmtree(self.folder / "run", ignore_errors=True)
            shutil.copytree(sample, self.folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
            yield self.read("command").decode().removeprefix("heed")

    def assert_answers_as_before(self, run):
        rows = self.read("test.tsv").decode().splitlines()
        sources = lines(row.split("\t")[0] for row in rows)
        # Those runs made one space of any white space.
        for text in [sources, sources.replace(" ", " \u00a0")]:
            outputs = self.heed("translate --precision f32", run, stdin=text).stdout
            self.assertEqual(outputs, self.read("outputs.txt").decode())
        scores = self.heed("score --precision f32 --test test.tsv", run).stdout.split()
        for score, wanted in zip(scores, self.read("scores.txt").split(), strict=True):
            self.assertAlmostEqual(float(score), float(wanted), delta=1e-3)

    def test_they_answer_as_before_and_can_be_started_from(self):
        for command in self.samples():
            with self.subTest(command):
                self.assert_answers_as_before("run")
                self.assertIn(b'"inputs"', self.read(self.heed("report run").stdout.strip()))
                self.heed(command, "--init run --out again --overwrite --lr 0 --steps 1")
                self.assert_answers_as_before("again")

    def test_they_resume_on_the_same_validation_and_lose_no_model(self):
        for command in self.samples():
            with self.subTest(command):
                history = json_lines(self.read("run/history.jsonl").decode())
                best = [record for record in history if record.get("best")][-1]
                steps = history[-1]["step"]
                resume = command, "--resume --json --precision f32"
                same = json_lines(self.heed(*resume).stdout)[-1]
                self.assertEqual(same["best_step"], best["step"])
                self.assertAlmostEqual(same["valid_loss"], best["valid_loss"], delta=0.01)
                self.assert_answers_as_before("run")
                for more in (20, 40):
                    last = json_lines(self.heed(*resume, "--steps", steps + more).stdout)[-1]
                    self.assertEqual(last["steps"], steps + more)
                    self.assertLessEqual(last["valid_loss"], same["valid_loss"])
                self.refuses("another --beta1", *resume, "--beta1 0.5")
