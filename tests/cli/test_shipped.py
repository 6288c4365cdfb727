"""The shipped models by name, `heed new`, and the examples in --help."""

import os
import re
import subprocess
from pathlib import Path

from harness import HEED, MODELS, PATIENCE, TINY, Case, lines, npy_bytes, pairs

SHIPPED = sorted(path.stem for path in MODELS.glob("*.heed"))


class Names(Case):
    def test_each_model_is_listed_and_is_its_file(self):
        listed = dict(line.split(maxsplit=1) for line in self.heed("models").stdout.splitlines())
        self.assertEqual(list(listed), SHIPPED)
        for name, summary in listed.items():
            text = (MODELS / f"{name}.heed").read_text()
            self.assertEqual(self.heed("models", name).stdout, text)
            self.assertTrue(text.replace("\n#", "").startswith(f"# {summary}."), summary)

    def test_a_name_does_what_the_file_does(self):
        for command in ["check", "ir --after batch"]:
            by_file = self.heed(command, MODELS / "tagger.heed").stdout
            self.assertEqual(self.heed(command, "tagger").stdout, by_file)

    def test_a_file_wins_but_a_folder_does_not(self):
        (self.folder / "luong_dot").mkdir()
        self.assertIn("Translator:", self.heed("check luong_dot").stdout)
        self.write("luong_dot.heed", TINY)
        self.assertIn("Tiny:", self.heed("check luong_dot").stdout)
        self.write("plain_lstm", TINY)
        self.assertIn("Tiny:", self.heed("check plain_lstm").stdout)
        (self.folder / "classifier.heed").symlink_to("moved.heed")
        self.addCleanup((self.folder / "classifier.heed").unlink)
        self.refuses("cannot read classifier.heed", "check classifier")

    def test_a_run_named_after_its_model_resumes(self):
        small = "--set Embed=4 --set Hidden=4 --resume"
        for steps in [1, 2]:
            run = self.train(small, f"--steps {steps}", spec="bahdanau_gru", out="bahdanau_gru")
            self.assertNotIn("has changed", run.stderr)
        self.assertEqual(self.heed("translate bahdanau_gru", stdin="a b\n").stdout.count("\n"), 1)

    def test_an_unknown_name_lists_the_models(self):
        for command in ["check", "models", "new other --from"]:
            self.refuses(", ".join(SHIPPED), command, "transfromer")
            self.refuses("did you mean `transformer`?", command, "transfromer")
        self.refuses("did you mean `tagger`?", "check tagger.heed")
        self.refuses("cannot read no/tagger: No such file", "check no/tagger")
        self.refuses("it is a folder", "check .")

    def test_output_does_not_replace_a_spec_given_without_its_ending(self):
        self.refuses("would replace an input", "ir tiny -o tiny.heed")


class New(Case):
    def test_it_copies_a_model(self):
        self.heed("new first")
        self.heed("new second.heed --from tagger")
        self.assertEqual(self.read("first.heed"), (MODELS / "bahdanau_gru.heed").read_bytes())
        self.assertEqual(self.read("second.heed"), (MODELS / "tagger.heed").read_bytes())

    def test_its_advice_can_be_pasted(self):
        advice = self.heed("new", ["it's $(mine)"]).stdout.splitlines()[1]
        self.assertIn("Translator:", shell(advice, self.folder).stdout)

    def test_it_replaces_nothing(self):
        self.refuses("tiny.heed exists already", "new tiny")
        self.assertEqual(self.read("tiny.heed").decode(), TINY)
        (self.folder / "link.heed").symlink_to("nowhere")
        self.refuses("link.heed exists already", "new link")
        self.refuses("not a name", "new folder/")
        self.refuses("cannot write no/spec.heed", "new no/spec")


def shell(line, folder):
    environment = os.environ | {"PATH": f"{Path(HEED).parent}:{os.environ['PATH']}"}
    options = {"capture_output": True, "text": True, "timeout": PATIENCE}
    return subprocess.run(["bash", "-c", line], cwd=folder, env=environment, **options)


class Examples(Case):
    def test_every_command_has_examples_that_run(self):
        for name, count in [("train", 12), ("test", 2)]:
            for side, ending in enumerate(["de", "en"]):
                self.write(f"{name}.{ending}", lines(pair[side] for pair in pairs(count)))
        self.write("reviews.csv", lines(["a fine film,good", "a dull film,bad"] * 10))
        self.write("reviews.txt", "a fine film\n")
        self.write("maths.heed", "fn pool(x: [3]) {\n  return sum(i) x[i]\n}\n")
        self.write("x.npy", npy_bytes([3], [1, 2, 3]))

        listing = self.heed("--help").stdout.lower().split("subcommands:")[1]
        commands = re.findall(r"(?m)^  (\w+) ", listing)
        self.assertLessEqual({"new", "train", "completion"}, set(commands))
        for command in commands:
            examples = re.split(r"Examples?:\n", self.heed(command, "--help").stdout)[1]
            for example in examples.strip().splitlines():
                with self.subTest(example):
                    self.assertIn(f"heed {command}", example)
                    done = shell(example, self.folder)
                    self.assertEqual(done.returncode, 0, done.stderr)
