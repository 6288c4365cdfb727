"""check, ir, run and gradcheck, and the flags and exit codes that all commands share."""

import math
import re

from harness import MODELS, TINY, Case, npy_bytes, tensor_bytes

FUNCTIONS = """\
fn pool(x: [S, 2], w: [2]) {
  return sum(s) (x[s] @ w) ^ 2
}
fn halted(x: [3]) {
  return x @ stop_gradient(x)
}
fn stairs(x: [3]) {
  return sum(floor(x * 1e9)) / 1e9
}
"""
SMALL = "--set Width=3 --set Source=6 --set Target=5"


class Flags(Case):
    def test_help_and_version(self):
        self.assertIn("translate", self.heed("--help").stdout)
        self.assertIn("--batch-tokens", self.heed("train --help").stdout)
        self.assertRegex(self.heed("--version").stdout, r"^heed \d+\.\d+")

    def test_mistakes_exit_with_2(self):
        self.refuses("give a command")
        self.refuses("--fast", "check tiny.heed --fast")
        self.refuses("missing.heed", "check missing.heed")
        self.refuses("--set takes NAME=VALUE", "check tiny.heed --set Width")
        self.refuses("Width", "check tiny.heed --set Widht=3")
        self.refuses("--threads takes a whole number", "ir tiny.heed --threads 0")
        self.refuses("auto|f32|bf16", "ir tiny.heed --precision f16")
        self.refuses("z80", "ir tiny.heed --cpu z80")
        self.refuses_training("--lr takes a number", "--lr nan")
        self.refuses_training("--momentum is for --optimiser sgd", "--momentum 0.9")
        self.refuses("--out is required", "train tiny.heed --train pairs.tsv")
        self.refuses("not a folder that `heed train` wrote", "translate .")

    def test_a_full_stdout_exits_with_1(self):
        with open("/dev/full", "wb") as full:
            self.assertEqual(self.start("check tiny.heed", stdout=full).wait(), 1)


class Check(Case):
    def test_lists_parameters(self):
        out = self.heed("check tiny.heed", SMALL).stdout
        self.assertRegex(out, r"out\.weight +\[Target, Width\] +\[5, 3\]")
        self.assertIn(f"Tiny: {6 * 3 + 5 * 3 + 5 * 3 + 5} parameters in 4 tensors", out)

    def test_points_at_a_mistake(self):
        self.write("bad.heed", TINY.replace("tanh(x + ", "tanh(y + "))
        self.refuses("bad.heed:15:19: error", "check bad.heed")


class Ir(Case):
    def test_shows_fused_attention_by_default(self):
        out = self.heed("ir", MODELS / "bahdanau_gru.heed").stdout
        self.assertRegex(out, r"(?m)^ *attention ")
        self.assertRegex(out, r"(?m)^ *attention_grad ")

    def test_shows_each_stage(self):
        everything = self.heed("ir tiny.heed --all").stdout
        lowered = self.heed("ir tiny.heed --after lower").stdout
        self.assertTrue(everything.startswith("# after lower\n" + lowered))
        self.assertTrue(everything.endswith(self.heed("ir tiny.heed").stdout))
        self.assertNotIn("grad.", lowered)
        self.assertIn("grad.", self.heed("ir tiny.heed --after differentiate").stdout)
        self.assertNotIn("grad.", self.heed("ir tiny.heed --mode decode").stdout)
        self.refuses("the passes are lower", "ir tiny.heed --after nothing")

    def test_emits_each_form(self):
        for form, mark in [("loops", "buffer"), ("llvm", "define "), ("asm", ".text")]:
            self.assertIn(mark, self.heed("ir tiny.heed --emit", form).stdout)


class Run(Case):
    def setUp(self):
        self.write("f.heed", FUNCTIONS)

    def result(self, *flags):
        self.heed("run f.heed --fn pool --grad --out y.safetensors", *flags)
        return self.tensors("y.safetensors")

    def test_differentiates_a_function_of_npy_files(self):
        self.write("x.npy", npy_bytes([2, 2], [1, 2, 3, 4]))
        self.write("other.npy", npy_bytes([2], [1, -2]))
        for way in ["", "--interpret"]:
            got = self.result("--input x.npy w=other.npy", way)
            self.assertEqual(got["result"], ([], [34]))
            self.assertEqual(got["grad.x"], ([2, 2], [-6, 12, -10, 20]))
            self.assertEqual(got["grad.w"], ([2], [-36, -52]))
        printed = self.heed("run f.heed --fn pool --input x.npy w=other.npy").stdout
        self.assertIn("result = 34\n", printed)

    def test_a_batch_stops_at_its_lengths(self):
        x = [1, 2, 3, 4, 1, 1, math.nan, math.nan]
        inputs = {"x": ([2, 2, 2], x), "x.length": ([2], [2, 1]), "w": ([2, 2], [1, -2, 1, 1])}
        got = self.result("--input", self.write("in.safetensors", tensor_bytes(inputs)))
        self.assertEqual(got["result"], ([2], [34, 4]))
        self.assertEqual(got["grad.x"][1][4:], [4, 4, 0, 0])

    def test_a_length_under_a_wrong_name_is_refused_and_other_tensors_are_left_out(self):
        inputs = {"x": ([2, 2, 2], [1, 2, 3, 4, 1, 1, 9, 9]), "w": ([2, 2], [1, -2, 1, 1])}
        lengths = ([2], [2, 1])
        self.write("in", tensor_bytes(inputs | {"x.lengths": lengths}))
        self.refuses("`x.lengths`", "run f.heed --fn pool --input in")
        self.write("in", tensor_bytes(inputs))
        self.write("n.npy", npy_bytes(*lengths))
        self.refuses("`sizes`", "run f.heed --fn pool --input in sizes=n.npy")
        self.write("in", tensor_bytes(inputs | {"notes": ([1], [0])}))
        self.assertEqual(self.result("--input in x.length=n.npy")["result"], ([2], [34, 4]))

    def test_reads_out_a_watched_value(self):
        ids = self.write("in", tensor_bytes({"src": ([3], [4, 5, 1]), "tgt": ([2], [4, 3])}))
        self.heed("run tiny.heed", SMALL, "--watch attention.weight --out y --input", ids)
        shape, weights = self.tensors("y")["watch.attention.weight"]
        self.assertEqual(sorted(shape), [2, 3])
        self.assertAlmostEqual(sum(weights), 2, places=5)

    def test_refuses_inputs_that_do_not_fit(self):
        good = {"src": ([1, 2], [4, 5]), "tgt": ([1, 1], [4])}
        for message, inputs in [
            ("the input `tgt` is missing", {"src": good["src"]}),
            ("ids of `Source` run from 0 to 5", good | {"src": ([1, 2], [4, 6])}),
            ("`src` holds 0.5", good | {"src": ([1, 2], [4, 0.5])}),
            ("a batch of 1", good | {"tgt": ([2, 1], [4, 4])}),
            ("whole number from 1 to 2", good | {"src.length": ([1], [3])}),
            ("whole number from 1 to 2", good | {"src.length": ([1], [0])}),
        ]:
            self.write("in", tensor_bytes(inputs))
            self.refuses(message, "run tiny.heed --input in", SMALL)
        self.write("cut", tensor_bytes(good)[:-1])
        self.refuses("cut: tensor `tgt`", "run tiny.heed --input cut")


class Gradcheck(Case):
    def test_lists_every_parameter(self):
        out = self.heed("gradcheck", MODELS / "luong_dot.heed", "--set Embed=3 --set Hidden=5")
        self.assertRegex(out.stdout, r"encoder\.weight_hh +\S+ +\S+ +ok")
        self.assertEqual(out.stdout.count(" ok\n"), 14 + 1)

    def test_shrinks_the_axes_and_keeps_them_distinct_and_divisible(self):
        log = self.heed("gradcheck transformer --set Depth=1").stderr
        sizes = {name: int(size) for name, size in re.findall(r"(\w+)=(\d+)", log)}
        self.assertEqual((sizes["Depth"], sizes["Embed"] % sizes["Heads"]), (1, 0))
        self.assertEqual(len(set(sizes.values())), len(sizes))
        self.assertLess(max(sizes.values()), 20)

    def test_leaves_a_table_the_rows_that_are_read(self):
        text = "axis Rows = 4096\nfn f(x: [S]) {\n param w: [Rows] = normal(1)\n"
        spec = self.write("far.heed", text + " return sum(s) x[s] * w[s + 50]\n}")
        self.assertIn("Rows=96", self.heed("gradcheck --fn f", spec).stderr)

    def test_holds_stop_gradient_still(self):
        out = self.heed("gradcheck --fn halted", self.write("f.heed", FUNCTIONS)).stdout
        self.assertRegex(out, r"(?m)^x .* ok")

    def test_fails_where_the_gradient_is_not_the_slope(self):
        out = self.heed("gradcheck --fn stairs", self.write("f.heed", FUNCTIONS), code=1).stdout
        self.assertRegex(out, r"(?m)^x .* FAILED")
