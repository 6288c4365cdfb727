"""eval's references, columns and tokeniser; and what training says of its own validation."""

import random
import unicodedata

from harness import TINY, Case, json_lines, lines, pairs, tsv


class Evaluation(Case):
    def learnt(self, rows, *flags, tokens="char"):
        data = self.write("rows.tsv", tsv(rows * 20))
        spec = self.write("steady.heed", TINY.replace("drop = 0.1", "drop = 0"))
        return self.train("--steps 150 --lr 0.05", *flags, spec=spec, data=data, tokens=tokens).out

    def measured(self, out, *test):
        return json_lines(self.heed("eval --json", out, "--test", *test).stdout)[0]

    def test_bleu_and_chrf_take_the_reference_as_it_is_written(self):
        reference = unicodedata.normalize("NFD", "un deux trois quatre été")
        out = self.learnt([("a", reference)], tokens="word")
        report = self.measured(out, self.write("test.tsv", tsv([("a", reference)])))
        # From sacreBLEU 2.6.0, for the composed output and the decomposed reference.
        self.assertAlmostEqual(report["bleu"], 66.87403049764218)
        self.assertAlmostEqual(report["chrf"], 76.493766603361)
        self.assertEqual((report["exact_match"], report["wer"], report["cer"]), (100, 0, 0))

    def test_chinese_gets_its_own_tokeniser(self):
        out = self.learnt([("a", "今天下大雨。")])
        report = self.measured(out, "rows.tsv")
        self.assertEqual((round(report["bleu"]), report["bleu_tokens"]), (100, "zh"))
        self.assertIn("tokeniser is zh", self.heed("eval", out, "--test rows.tsv").stdout)
        self.assertEqual(self.measured(out, "rows.tsv --bleu-tokens 13a")["bleu"], 0)

    def test_further_columns_or_files_are_further_references(self):
        out = self.learnt([("a", "XYZ")])
        table = self.write("two.tsv", "a\tX\tXYZ\n")
        self.assertIn("unused: column 3", self.heed("eval", out, "--test", table).stderr)
        listed = self.write("list.jsonl", '{"q": "a", "references": ["X Y", "XYZ"]}')
        files = [self.write(name, name + "\n") for name in ["a", "X", "XYZ"]]
        for test, exact in [
            ([table], 0),
            ([table, "--columns 1,2,3"], 100),
            (files, 100),
            ([listed], 100),
        ]:
            self.assertEqual(self.measured(out, *test)["exact_match"], exact)

    def test_a_table_is_read_by_trainings_columns(self):
        out = self.learnt([("XYZ", "a")], "--columns 2,1")
        self.assertEqual(self.measured(out, "rows.tsv")["exact_match"], 100)
        own = self.write("own.tsv", "a\tXYZ\n")
        self.assertEqual(self.measured(out, own, "--columns 1,2")["exact_match"], 100)

    def test_columns_are_known_by_the_titles_that_training_read(self):
        data = self.write("train.jsonl", '{"de": "a", "en": "XYZ"}\n' * 20)
        other = self.write("other.csv", "en,de\nXYZ,a\n")
        run = self.train("--steps 60 --lr 0.05 --valid", other, data=data, tokens="char")
        self.assertIn("other.csv: reading src from `de`, tgt from `en`", run.stderr)
        self.assertEqual(self.measured(run.out, other)["cer"], 0)

    def test_white_space_is_learnt_printed_and_measured(self):
        rows = 'a,"x\n\ty"\nb,"x\ny"\n'
        for tokens in ["char", "subword"]:
            data = self.write("code.csv", rows * 20)
            out = self.train("--steps 200 --lr 0.05", data=data, tokens=tokens).out
            printed = self.heed("translate", out, stdin="a\nb\n").stdout
            self.assertEqual(printed, "x\\n\ty\nx\\ny\n")
            test = self.write("test.csv", rows.replace("\t", ""))
            self.assertEqual(self.measured(out, test)["exact_match"], 50)
        answer = self.heed("translate --json --unescape", out, stdin="a\\nb\n").stdout
        self.assertEqual("".join(json_lines(answer)[0]["source_tokens"]), " a\nb")


class Validation(Case):
    def test_held_out_sources_are_unseen(self):
        rng = random.Random(0)
        rows = [(f"w{i}", rng.choice("ABCDEFGH")) for i in range(200)]
        data = self.write("repeats.tsv", tsv(rows * 10))
        run = self.train("--epochs 8 --lr 0.05 --metric exact", data=data)
        self.assertIn("held out 100 of them", run.stderr)
        self.assertLess(run.reports[-2]["train_loss"], 0.1)
        self.assertLess(run.reports[-1]["valid_exact_match"], 60)

    def test_overlap_and_unknown_tokens_are_reported(self):
        data = self.write("few.tsv", tsv([("a b", "X"), ("a c", "X")]))
        valid = self.write("valid.tsv", tsv([("a  b", "Y"), ("a", "X")]))
        log = self.train("--steps 1 --valid", valid, data=data).stderr
        self.assertIn("the source of 1 of the validation examples", log)
        self.assertIn("unknown tokens: 50.0% of src, 0.0% of tgt", log)

    def test_a_validation_that_tells_nothing_keeps_the_latest_model(self):
        spec = "vocab W\nmodel M(x: [S] of W) {\n param w: [W] = 1\n"
        spec += " loss += sum(s) (dropout(1, 0.5) == 0) * w[x[s]] ^ 2\n}"
        data = self.write("text", lines(source for source, _ in pairs(120)))
        run = self.train(spec=self.write("masked.heed", spec), data=data)
        self.assertIn("cannot tell models apart", run.stderr)
        self.assertEqual(run.reports[-1]["best_step"], run.reports[-1]["steps"])
        self.assertEqual(run.reports[-1]["epoch"], 10)
