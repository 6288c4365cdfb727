"""Specs called on NumPy arrays, against the same equations in NumPy."""

import copy
import gc
import os
import pickle
import tracemalloc
import unittest
import warnings
import xml.etree.ElementTree as ElementTree
from concurrent.futures import ThreadPoolExecutor

import heed
import numpy as np
from harness import SANITIZED, SHARED, TINY, Case, needs_shared, npy_bytes, read_tensors
from numpy.testing import assert_allclose, assert_array_equal

POOL = """
axis Width = 5
fn pool(q: [Width], memory: [S, Width]) {
  key = Linear(Width, Width)
  score[s] = q @ tanh(key(memory[s]))
  watch weight = softmax(score)
  return sum(s) weight[s] * memory[s], score
}
"""
LENGTHS = [4, 1, 3]


def pool(weights, q, memory):
    score = np.tanh(memory @ weights["key.weight"].T + weights["key.bias"]) @ q
    return np.exp(score) / np.exp(score).sum() @ memory, score


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Calls(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.pool = heed.compile(POOL, fn="pool")
        cls.q, cls.memory = random(3, 5), random(3, 6, 5, seed=1)
        for row, length in zip(cls.memory, LENGTHS, strict=True):
            row[length:] = np.nan

    def call(self, memory=None, **options):
        memory = self.memory if memory is None else memory
        return self.pool(self.q, memory, **{"lengths": LENGTHS} | options)

    def refused(self, message):
        return self.assertRaisesRegex(heed.UserError, message)

    def test_padding_is_never_read_and_comes_back_as_zeros(self):
        mixed, scores = self.call()
        self.assertEqual((mixed.dtype, scores.shape), (np.float32, (3, 6)))
        for b, length in enumerate(LENGTHS):
            expected = pool(self.pool.state_dict(), self.q[b], self.memory[b, :length])
            assert_allclose(mixed[b], expected[0], atol=1e-5)
            assert_allclose(scores[b], np.pad(expected[1], (0, 6 - length)), atol=1e-5)

    def test_every_form_of_an_array_gives_the_same(self):
        expected, memory = self.call()[0], self.memory
        frozen = memory.copy()
        frozen.flags.writeable = False
        unaligned = np.frombuffer(b"\0" + memory.tobytes(), np.float32, offset=1)
        for form in (
            memory.astype(np.float64),
            memory.astype(">f4"),
            np.asfortranarray(memory),
            memory.transpose(1, 0, 2).copy().transpose(1, 0, 2),
            memory[::-1, ::-1].copy()[::-1, ::-1],
            np.repeat(memory, 2, axis=2)[..., ::2],
            frozen,
            unaligned.reshape(memory.shape),
            memoryview(memory),
            OnlyDlpack(memory),
            memory.tolist(),
        ):
            assert_array_equal(self.call(form)[0], expected)

    def test_every_way_to_give_lengths_gives_the_same(self):
        expected = self.call()[0]
        ragged = [row[:length] for row, length in zip(self.memory, LENGTHS, strict=True)]
        assert_array_equal(self.call(lengths={"S": LENGTHS})[0], expected)
        assert_array_equal(self.call(lengths={"memory": np.array(LENGTHS)})[0], expected)
        assert_array_equal(self.pool(memory=ragged, q=self.q)[0], expected)
        assert_array_equal(self.pool(self.q[2], ragged[2])[0], expected[2])

    def test_gradients_match_finite_differences_of_the_equations(self):
        weights = {name: w.astype(np.float64) for name, w in self.pool.state_dict().items()}
        inputs = {"q": self.q.astype(np.float64), "memory": self.memory.astype(np.float64)}

        def total():
            examples = zip(inputs["q"], inputs["memory"], LENGTHS, strict=True)
            return sum(x.sum() for q, m, n in examples for x in pool(weights, q, m[:n]))

        loss, gradients = self.pool.value_and_grad(**inputs, lengths=LENGTHS)
        self.assertAlmostEqual(loss, total(), 4)
        self.assertEqual(gradients.keys(), (weights | inputs).keys())
        for name, values in (weights | inputs).items():
            slopes = np.zeros(values.shape)
            for at in np.ndindex(values.shape):
                before, values[at] = total(), values[at] + 1e-7
                slopes[at] = (total() - before) / 1e-7
                values[at] -= 1e-7
            assert_allclose(gradients[name], slopes, atol=1e-4, err_msg=name)

    @unittest.skipIf(SANITIZED, "a sanitizer has memory of its own")
    def test_a_large_input_is_not_copied(self):
        def resident():
            with open("/proc/self/statm") as file:
                return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")

        total = heed.compile("fn f(x: [S, 1024]) { return sum(s) x[s] }", fn="f")
        x = np.ones((2000, 16, 1024), np.float32).transpose(1, 0, 2)
        total(x[:, :2])
        before = resident()
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        assert_array_equal(total(x), 2000)
        self.assertLess(max(resident() - before, tracemalloc.get_traced_memory()[1]), x.nbytes / 10)

    def test_results_outlive_later_calls_and_the_model(self):
        double = heed.compile("fn f(x: [2]) { return 2 * x }", fn="f")
        first, second = double([1, 2]), double([3, 4])
        del double
        gc.collect()
        self.assertEqual((first.tolist(), second.tolist()), ([2, 4], [6, 8]))

    def test_inputs_and_parameters_may_have_the_names_of_outputs(self):
        spec = "fn f(result: [2]) {\n  param loss: [2] = 3\n  return result * loss\n}"
        got = heed.compile(spec, fn="f").run([1, 2], grad=True)
        expected = {"result": [3, 6], "loss": 9, "grad.loss": [1, 2], "grad.result": [3, 3]}
        self.assertEqual({name: value.tolist() for name, value in got.items()}, expected)
        self.write("result.npy", npy_bytes([2], [1, 2]))
        printed = self.heed("run", self.write("f.heed", spec), "--fn f --input result.npy").stdout
        self.assertEqual(printed, "loss = 9\nresult [2] = 3 6\n")

    def test_an_added_loss_is_returned(self):
        spec = "fn f(x: [2]) {\n  loss += x @ x\n  return x\n}"
        result, added = heed.compile(spec, fn="f")([[1, 2], [3, 4]])
        self.assertEqual((result.tolist(), added), ([[1, 2], [3, 4]], 30))

    def test_an_input_with_two_lengths(self):
        rows = heed.compile("fn f(x: [A, B]) {\n  y[a] = sum(b) x[a, b]\n  return y\n}", fn="f")
        expected = [[3, 3], [1, 0]]
        assert_array_equal(rows([np.ones((2, 3)), np.ones((1, 1))]), expected)
        assert_array_equal(rows(np.ones((2, 2, 3)), lengths={"A": [2, 1], "B": [3, 1]}), expected)
        with self.refused("each example's A and B"):
            rows(np.ones((2, 2, 3)), lengths={"A": [2, 1]})

    def test_watched_weights_are_drawn(self):
        weights = self.pool.run(self.q, self.memory, lengths=LENGTHS, watch="weight")
        assert_allclose(weights["watch.weight"].sum(axis=1), 1, atol=1e-6)
        self.assertEqual(self.pool.watches, {"weight": ["S"]})
        picture = heed.heat_map(weights["watch.weight"], "xy", ["<b>", "&", 3])
        texts = [node.text for node in ElementTree.fromstring(picture._repr_svg_()).iter()]
        self.assertLessEqual({"x", "y", "<b>", "&", "3"}, set(texts))
        with self.refused(r"this is \[3\]"):
            heed.heat_map(np.ones(3))

    def test_threads_share_a_model(self):
        memories = [random(3, 4 + i, 5, seed=i) for i in range(40)]
        expected = [self.pool(self.q, memory)[0] for memory in memories]
        with ThreadPoolExecutor(4) as threads:
            got = list(threads.map(lambda memory: self.pool(self.q, memory)[0], memories))
        assert_array_equal(got, expected)

    def test_mistakes_name_their_cause(self):
        q, memory = self.q, self.memory
        for message, mistake in {
            "`memory` is missing": lambda: self.pool(q),
            "takes no `memroy`; its inputs are q, memory": lambda: self.pool(q, memroy=memory),
            "has 2 inputs": lambda: self.pool(q, memory, LENGTHS),
            "`q` is given twice": lambda: self.pool(q, q=q),
            r"\[a batch of 3, S, 5\], but has \[3, 6, 4\]": lambda: self.call(memory[..., :4]),
            r"is empty: it has the shape \[3, 0, 5\]": lambda: self.call(memory[:, :0]),
            "is 7 for example 1": lambda: self.call(lengths=[1, 7, 1]),
            "is 0 for example 2": lambda: self.call(lengths=[1, 1, 0]),
            "must hold 3 values": lambda: self.call(lengths=[1, 1]),
            "`lengths` has `T`": lambda: self.call(lengths={"T": LENGTHS}),
            "beyond the end": lambda: self.call([row[: 2 + i] for i, row in enumerate(memory)]),
            "example 1 of `memory`": lambda: self.pool(q, [memory[0], memory[1, :, :2], memory[2]]),
            "example 0 of `memory` is empty": lambda: self.pool(q, [[], memory[1], memory[2]]),
            "not an array of real numbers": lambda: self.call(memory.astype(complex)),
            "`q` is not an array": lambda: self.pool("text", memory),
            "mask would be ignored": lambda: self.call(np.ma.masked_invalid(memory)),
            "watch.weight": lambda: self.pool.run(q, memory, watch="wieght"),
            "no parameter or float input `k`": lambda: self.pool.run(q, memory, grad="k"),
            "`threads` takes a whole number": lambda: heed.compile(POOL, fn="pool", threads=0),
            "`precision` takes auto": lambda: heed.compile(POOL, fn="pool", precision="half"),
        }.items():
            with self.subTest(message), self.refused(message):
                mistake()

    def test_ids_are_checked_and_padding_is_not_taken_for_tokens(self):
        tiny = heed.compile(TINY, set={"Source": 9, "Target": 9})
        src, tgt = np.array([[4, 5, 3], [6, 3, 0]]), np.array([[7, 3], [8, 3]])
        with self.refused("example 1 of `src` ends in the padding id 0"):
            tiny(src, tgt)
        with self.refused("`tgt` holds 9 in example 1"):
            tiny(src, tgt + 1, lengths={"src": [3, 2]})
        apart = tiny([4, 5, 3], [7, 3]) + tiny([6, 3], [8, 3])
        self.assertAlmostEqual(tiny(src, tgt, lengths={"src": [3, 2]}), apart, 5)
        self.assertAlmostEqual(tiny([[4, 5, 3], [6, 3]], tgt), apart, 5)

    def test_dropout_acts_only_when_asked_for(self):
        drop = heed.compile("fn f(x: [1000]) { return dropout(x, 0.25) }", fn="f")
        x = np.ones(1000)
        assert_array_equal(drop(x), x)
        a, same, other = (drop.run(x, dropout_seed=seed)["result"] for seed in (0, 0, 1))
        self.assertAlmostEqual((a == 0).mean(), 0.25, delta=0.05)
        self.assertEqual(((a == same).all(), (a == other).all()), (True, False))

    @needs_shared
    def test_pytorch_references(self):
        def arrays(path):
            return {k: np.reshape(v, shape) for k, (shape, v) in read_tensors(path)[0].items()}

        for name in ("bahdanau_gru", "luong_dot"):
            folder = SHARED / "golden" / name
            model = heed.compile(name, weights=folder / "weights.safetensors")
            given = arrays(folder / "input.safetensors")
            lengths = {side: given[f"{side}.length"] for side in ("src", "tgt")}
            got = model.run(given["src"], given["tgt"], lengths=lengths, grad=True)
            for key, expected in arrays(folder / "expected.safetensors").items():
                assert_allclose(got[key], expected, rtol=1e-3, atol=1e-4, err_msg=key)


class Specs(Case):
    def test_text_a_file_and_a_name_are_all_specs(self):
        self.assertEqual(heed.compile(TINY).name, "Tiny")
        self.assertEqual(heed.compile(self.folder / "tiny.heed").axes["Width"], 16)
        model = heed.compile("bahdanau_gru", set={"Hidden": 8, "Embed": np.int64(4), "drop": 0})
        self.assertEqual(model.inputs[0], heed.Input("src", ["S"], [], "Source"))
        self.assertIn(heed.Parameter("attention.v", [8], "[Hidden]", False), model.parameters)
        with self.assertRaisesRegex(heed.UserError, "bahdanau_gru"):
            heed.compile("bahdanau")

    def test_diagnostics_are_exceptions(self):
        with self.assertRaises(heed.SpecError) as caught:
            heed.compile("fn f(x: [2]) {\n  return x + y  # --not-a-flag\n}", fn="f")
        first = caught.exception.diagnostics[0]
        self.assertEqual((first.severity, first.line, first.column), ("error", 2, 14))
        self.assertIn("return x + y  # --not-a-flag", str(caught.exception))

    def test_warnings_blame_the_caller(self):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            heed.compile(TINY.replace("  out =", "  spare = Linear(Width, Width)\n  out ="))
        self.assertEqual([(w.category, w.filename) for w in caught], [(heed.HeedWarning, __file__)])
        self.assertIn("spare", str(caught[0].message))

    def test_ir_is_the_commands(self):
        model = heed.compile(self.folder / "tiny.heed", precision="bf16")
        for options in ({}, {"emit": "loops", "mode": "decode"}, {"after": "batch"}):
            flags = [f"--{key}={value}" for key, value in options.items()]
            printed = self.heed("ir", self.folder / "tiny.heed", "--precision bf16", flags).stdout
            self.assertEqual(repr(model.ir(**options)), printed)

    def test_weights_move_by_state_dict_and_by_file(self):
        small = heed.compile(POOL, fn="pool", set={"Width": 3}, seed=2)
        other = heed.compile(POOL, fn="pool", set={"Width": 3}, seed=3)
        q, memory = random(3), random(2, 3)
        expected = small(q, memory)[0]
        self.assertFalse((other(q, memory)[0] == expected).all())
        other.load_state_dict(small.state_dict())
        small.save(self.folder / "w.safetensors")
        small.state_dict()["key.weight"][:] = 0
        for model in (
            small,
            other,
            pickle.loads(pickle.dumps(small)),
            copy.deepcopy(small),
            heed.compile(POOL, fn="pool", weights=small.state_dict()),
            heed.compile(POOL, fn="pool", weights=self.folder / "w.safetensors"),
        ):
            assert_array_equal(model(q, memory)[0], expected)

    def test_a_failed_load_changes_nothing(self):
        model = heed.compile(POOL, fn="pool")
        before, zeros = model.state_dict(), {"key.weight": np.zeros((5, 5))}
        for message, state in {
            "no `key.bias`": zeros,
            r"but \[4\]": zeros | {"key.bias": np.zeros(4)},
            "has no extra": before | zeros | {"extra": np.zeros(1)},
        }.items():
            with self.assertRaisesRegex(heed.UserError, message):
                model.load_state_dict(state)
        assert_array_equal(model.state_dict()["key.weight"], before["key.weight"])
        model.load_state_dict(zeros | {"extra": 1}, strict=False)
        assert_array_equal(model.state_dict()["key.weight"], 0)
        assert_array_equal(model.state_dict()["key.bias"], before["key.bias"])
