"""The same work gives the same answers through the command line, Python, C and an export."""

import os
from pathlib import Path

import heed
import numpy as np
from c_client import CC, CLIENT, ClientCase
from harness import HEED, ROOT, json_lines, lines, pairs, tsv

LIBRARY = Path(HEED).parents[1] / "lib"
SOURCES = [source for source, _ in pairs(12, seed=1)]


class Interfaces(ClientCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # The programs that this starts have a sanitizer's library already.
        os.environ.pop("LD_PRELOAD", None)
        cls.run_name = cls.train("--epochs 3 --lr 0.03").out
        cls.trained = heed.load(cls.folder / cls.run_name)

    def test_search(self):
        run, export = self.run_name, f"{self.run_name}/export"
        self.heed("export", run, "--cpu native")
        for name, folder, flags in [
            ("with_c", LIBRARY, [f"-I{ROOT}/api/c", "-lheed"]),
            ("exported", self.folder / export, [f"-I{export}", f"-DMODEL={run}", f"-l{run}"]),
        ]:
            self.execute(*CC, CLIENT, "-o", name, f"-L{folder}", f"-Wl,-rpath,{folder}", *flags)

        for options in [{}, {"beam": 4}, {"temperature": 0.8, "seed": 3}]:
            with self.subTest(options):
                words = [f"{key}={value}" for key, value in options.items()]
                flags = [f"--{word}" for word in words]
                printed = self.heed("translate", run, "--json", flags, stdin=lines(SOURCES))
                wanted = [(each["text"], each["score"]) for each in json_lines(printed.stdout)]

                bests = [each.predictions[0] for each in self.trained.answers(SOURCES, **options)]
                self.assertEqual([(best.text, best.score) for best in bests], wanted)
                for client in [["./with_c", run], ["./exported"]]:
                    self.assert_agrees(client, f"translate {run}", words, lines(SOURCES))

                ids = self.trained.encode([(source, "A") for source in SOURCES])["src"]
                tokens = self.trained.vocabularies["Target"]
                found = self.trained.model().predict(ids, max_length=6, **options)
                texts = self.trained.translate(SOURCES, max_length=6, **options)
                self.assertEqual([" ".join(tokens[i] for i in each) for each in found], texts)

    def test_calls(self):
        example = {name: ids[0] for name, ids in self.trained.encode(pairs(1, seed=2)).items()}
        for name, ids in example.items():
            np.save(self.folder / f"{name}.npy", np.array(ids))
        weights = f"--weights {self.run_name}/model.safetensors"
        self.heed("run tiny.heed", weights, "--input src.npy tgt.npy --grad --out results")
        found = self.trained.model().run(**example, grad=True)
        self.assertEqual(
            {name: (list(array.shape), array.ravel().tolist()) for name, array in found.items()},
            self.tensors("results"),
        )

    def test_steps(self):
        # One example again and again, since the command shuffles. The dropout is the same too.
        self.write("one.tsv", tsv([("a b c", "C B A")] * 8))
        options = {"lr": 0.03, "accumulate": 2, "average": 0.9, "freeze": "src_embed", "seed": 5}
        flags = [f"--{key}={value}" for key, value in options.items()]
        run = self.train(flags, "--batch 2 --hold-out 0 --steps 4", data="one.tsv")
        trained = heed.load(self.folder / run.out)
        model = heed.compile(self.folder / "tiny.heed", set=trained.axes, seed=5)
        trainer = heed.Trainer(model, **options)
        while trainer.steps < 4:
            trainer.step(**trained.encode([("a b c", "C B A")] * 2))
        for name, array in trained.state_dict().items():
            np.testing.assert_array_equal(trainer.averaged.state_dict()[name], array, name)
