"""What a Trainer has beyond a plain step: accumulation, an average, freezing and a diagnosis."""

import itertools
import math
import unittest

import heed
import numpy as np
from harness import TINY

FIRST = {"src": [[4, 5, 3], [6, 3]], "tgt": [[5, 3], [4, 4, 6, 3]]}
SECOND = {"src": [[6, 6, 4, 3]], "tgt": [[3]]}
BOTH = {name: FIRST[name] + SECOND[name] for name in FIRST}


def tiny(text=TINY, **options):
    return heed.compile(text, set={"Source": 7, "Target": 7, "drop": 0}, precision="f32", **options)


class Training(unittest.TestCase):
    def assert_same(self, found, wanted, tolerance=0):
        found, wanted = found.state_dict(), wanted.state_dict()
        self.assertEqual(found.keys(), wanted.keys())
        for name in wanted:
            np.testing.assert_allclose(found[name], wanted[name], 0, tolerance, err_msg=name)

    def test_accumulated_batches_are_one_batch(self):
        whole = heed.Trainer(tiny(), optimiser="sgd", lr=0.5)
        loss = whole.step(**BOTH)
        parts = heed.Trainer(tiny(), optimiser="sgd", lr=0.5, accumulate=2)
        self.assertIsNone(parts.flush())
        self.assertAlmostEqual(parts.step(**FIRST), float(tiny()(**FIRST)) / 6, 5)
        self.assert_same(parts.model, tiny())
        self.assertAlmostEqual(parts.step(**SECOND), loss, 5)
        self.assert_same(parts.model, whole.model, 1e-6)

        short = heed.Trainer(tiny(), optimiser="sgd", lr=0.5, accumulate=5)
        short.step(**FIRST)
        short.step(**SECOND)
        self.assertAlmostEqual(short.flush(), loss, 5)
        self.assertEqual((parts.steps, short.steps), (1, 1))
        self.assert_same(short.model, parts.model)

    def test_it_resumes_between_two_batches_of_a_step(self):
        options = {"accumulate": 2, "average": 0.9, "freeze": "out.bias"}
        first = heed.Trainer(tiny(), **options)
        for batch in [FIRST, SECOND, BOTH]:
            first.step(**batch)
        second = heed.Trainer(tiny(seed=2), **options)
        second.model.load_state_dict(first.model.state_dict())
        second.load_state_dict(first.state_dict())
        self.assertEqual(second.step(**FIRST), first.step(**FIRST))
        self.assert_same(second.model, first.model)
        self.assert_same(second.averaged, first.averaged)

    def test_the_average_is_a_model_that_follows_the_steps(self):
        trainer = heed.Trainer(tiny(seed=2), lr=0.1, average=0.1)
        trainer.model.load_state_dict(tiny().state_dict())
        averaged = trainer.averaged
        self.assertEqual(averaged(**BOTH), tiny()(**BOTH))
        trainer.step(**BOTH)
        before, after = tiny().state_dict(), trainer.model.state_dict()
        wanted = tiny(weights={name: 0.1 * before[name] + 0.9 * after[name] for name in before})
        self.assert_same(averaged, wanted, 1e-6)
        self.assertAlmostEqual(float(averaged(**BOTH)), float(wanted(**BOTH)), 4)

    def test_trainers_that_freeze_different_layers_take_turns(self):
        model = tiny()
        trainers = {layer: heed.Trainer(model, freeze=layer) for layer in ["out", "src_embed"]}
        for layer, trainer in [*trainers.items()] * 2:
            before = model.state_dict()
            trainer.step(**BOTH)
            for name, array in model.state_dict().items():
                frozen = name.startswith(layer)
                self.assertEqual(np.array_equal(array, before[name]), frozen, name)
                self.assertEqual(f"first_moment.{name}" in trainer.state_dict(), not frozen)

    def test_a_state_with_moments_for_frozen_parameters_loads(self):
        text = TINY.replace("  out =", "  frozen param gain: [Width] = 1\n  out =")
        trainer = heed.Trainer(tiny(text.replace("tanh(x", "tanh(gain * x")))
        trainer.step(**BOTH)
        state = trainer.state_dict()
        trainer.step(**BOTH)
        trainer.load_state_dict(state | {"first_moment.gain": np.zeros(16)})
        self.assertEqual(trainer.steps, 1)

    def test_a_skipped_step_names_the_line_at_fault(self):
        trainer = heed.Trainer(tiny(TINY.replace("tanh(x + ", "log(x + ")))
        with self.assertWarnsRegex(heed.HeedWarning, r"(?s):15:.*`log` is NaN.*emit out\(log"):
            self.assertTrue(math.isnan(trainer.step(**BOTH)))
        self.assertEqual(trainer.steps, 0)

    def test_each_accumulated_batch_reports_its_own_loss(self):
        options = {"accumulate": 3}
        model = heed.compile("fn f(x: [1]) { map = Linear(1, 1); return map(x) }", fn="f")
        first, second = heed.Trainer(model, **options), heed.Trainer(model, **options)
        self.assertTrue(math.isnan(first.step([math.nan])))
        self.assertAlmostEqual(first.step([2.0]), model([2.0])[0], 5)
        second.load_state_dict(first.state_dict())
        with self.assertWarnsRegex(heed.HeedWarning, "before the state was saved"):
            second.step([2.0])

    def test_a_spec_without_inputs_trains(self):
        model = heed.compile("fn f() { map = Linear(1, 1); return map.bias ^ 2 }", fn="f")
        trainer = heed.Trainer(model, optimiser="sgd", lr=0.25, clip=0)
        self.assertAlmostEqual(trainer.step() / 4, trainer.step(), 6)

    def test_a_batch_that_raises_changes_nothing(self):
        text = "fn f(x: [S]) { at = Embedding(3, 1); return sum(s) x[s] * at.weight[position(s)] }"
        for device, accumulate in itertools.product(["cpu", "cuda"], [1, 2, 3]):
            with self.subTest(device=device, accumulate=accumulate):
                bad, good = (
                    heed.Trainer(heed.compile(text, fn="f", device=device), accumulate=accumulate)
                    for _ in range(2)
                )
                for _ in range(3):
                    with self.assertRaisesRegex(heed.UserError, "outside"):
                        bad.step(np.ones(5))
                    self.assertEqual(bad.step(np.ones(2)), good.step(np.ones(2)))
                self.assert_same(bad, good)
                self.assert_same(bad.model, good.model)

    def test_ids_have_no_unknown_words_to_replace(self):
        with self.assertRaisesRegex(heed.UserError, "replace_unknown"):
            tiny().predict(FIRST["src"], replace_unknown=True)
