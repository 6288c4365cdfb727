"""Models and files on which decoding could lose a line, or a user's text."""

from harness import TINY, Case, json_lines, lines


class AwkwardDecoding(Case):
    def test_a_value_that_needs_the_finished_target_is_not_watched(self):
        text = TINY.replace("  generate", "  var total = zeros(Width)\n  generate")
        text = text.replace("    emit", "    total = total + x\n    emit")
        text = text.removesuffix("}\n") + "  watch final = total\n  loss += sum(final ^ 2)\n}\n"
        run = self.train("--steps 1", spec=self.write("late.heed", text))
        answer = json_lines(self.heed("translate --json", run.out, stdin="a b\n").stdout)[0]
        self.assertEqual(list(answer["watch"]), ["attention.weight"])
        self.refuses("whole target", "translate --watch final", run.out, stdin="a\n")

    def test_a_line_past_a_table_of_positions_spares_its_neighbours(self):
        text = TINY.replace("  memory[s] =", "  param place: [7, Width] = normal(1)\n  memory[s] =")
        text = text.replace("src_embed(src[s])", "src_embed(src[s]) + place[position(s)]")
        text = text.replace("previous forcing", "previous at t forcing")
        text = text.replace("tgt_embed(previous)", "tgt_embed(previous) + place[position(t)]")
        run = self.train("--steps 1", spec=self.write("placed.heed", text))
        command = "translate --beam 3 --min-length 2 --max-length 30", run.out
        alone = self.heed(*command, stdin="a b\nc\n").stdout.split("\n")
        done = self.heed(*command, stdin="a b\na b c d e f g a b\nc\n", code=2)
        self.assertEqual(done.stdout, lines([alone[0], "", alone[1]]))
        self.assertIn("stdin:2: its answer is empty", done.stderr)
        self.assertTrue(all(2 <= len(line.split()) <= 6 for line in alone[:2]), alone)

    def test_a_prefix_that_is_cut_says_so(self):
        done = self.heed(
            "translate --max-length 1 --prefix", ["A B"], self.train("--steps 1").out, stdin="a\n"
        )
        self.assertEqual(done.stdout, "A\n")
        self.assertIn("its prefix was cut", done.stderr)

    def test_eval_keeps_outputs_aligned_and_the_references_whole(self):
        out = self.train("--steps 1").out
        test = "--test", self.write("t.src", "a\n\nb c\n"), self.write("t.tgt", "A\n\nC B\n")
        self.refuses("would replace an input", "eval", out, *test, "--out ./t.tgt")
        self.heed("eval --min-length 1", out, *test, "--out got")
        wanted = self.heed("translate --min-length 1", out, stdin=self.read("t.src")).stdout
        self.assertEqual(self.read("got").decode(), wanted)

    def test_no_listing_replaces_a_spec_or_a_model(self):
        out = self.train("--steps 1").out
        self.refuses("would replace an input", "ir tiny.heed -o ./tiny.heed")
        self.refuses("part of a run", "report", out, "-o", f"{out}/model.safetensors")
