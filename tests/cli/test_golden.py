"""`heed run` gives PyTorch's losses and gradients."""

import itertools
import math
import platform

from harness import MODELS, SHARED, Case, needs_shared, norm, read_tensors

TOLERANCES = {"f32": 1e-4, "bf16": 3e-2}
WAYS = ["--interpret", ""] + (["--cpu x86-64-v3"] if platform.machine() == "x86_64" else [])


@needs_shared
class Golden(Case):
    def agrees(self, name, spec=None, flags="", precisions=TOLERANCES):
        folder = SHARED / "golden" / name
        expected = read_tensors(folder / "expected.safetensors")[0]
        whole = norm([norm(values) for key, (_, values) in expected.items() if key != "loss"])
        for precision, way in itertools.product(precisions, WAYS):
            with self.subTest(precision=precision, way=way):
                self.heed(
                    *("run", MODELS / f"{spec or name}.heed", flags, way),
                    *("--weights", folder / "weights.safetensors"),
                    *("--input", folder / "input.safetensors"),
                    f"--precision {precision} --grad --out got.safetensors",
                )
                got = self.tensors("got.safetensors")
                for key, (shape, values) in expected.items():
                    self.assertEqual(got[key][0], shape, key)
                    limit = TOLERANCES[precision] * (norm(values) + whole / 100)
                    self.assertLess(math.dist(got[key][1], values), limit, key)

    def test_plain_lstm(self):
        self.agrees("plain_lstm")

    def test_bahdanau_gru(self):
        self.agrees("bahdanau_gru")

    def test_bahdanau_gru_stateless(self):
        self.agrees("bahdanau_gru_stateless")

    def test_concat_lstm(self):
        self.agrees("concat_lstm", flags="--set teacher_forcing=1")

    def test_concat_lstm_free(self):
        # In bf16 a near-tied argmax may flip.
        self.agrees("concat_lstm_free", "concat_lstm", "--set teacher_forcing=0", ["f32"])

    def test_luong_dot(self):
        self.agrees("luong_dot")
