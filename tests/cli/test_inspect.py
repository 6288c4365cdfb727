"""ir, opt, explain, fmt, the editor's files, kernel names, and the excerpts in the docs."""

import json
import os
import re
import subprocess
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

from harness import MODELS, ROOT, TINY, Case

GRU = MODELS / "bahdanau_gru.heed"


def unnumbered(text):
    text = re.sub(r"'\d+", "", re.sub(r"%\d+", "%_", text))
    return "".join(f"\n{line.strip()}" for line in text.splitlines()) + "\n"


class Listings(Case):
    def test_the_excerpts_in_the_docs_are_real(self):
        for page in ["README.md", "docs/passes.md", "docs/inspecting.md"]:
            excerpts = re.findall(r"```text heed (.*)\n([^~]*?)```", (ROOT / page).read_text())
            self.assertTrue(excerpts)
            for command, excerpt in excerpts:
                out = self.heed(command.replace("models/", f"{MODELS}/")).stdout
                rest = unnumbered(out.replace(f"{ROOT}/", ""))
                for part in excerpt.split("\n...\n"):
                    _, found, rest = rest.partition(unnumbered(part)[:-1])
                    self.assertTrue(found, f"{command}\n{part}")

    def test_both_forms_read_back(self):
        for spec in [GRU, MODELS / "transformer.heed"]:
            for mode in ["train", "decode"]:
                plan = self.heed("ir", spec, "--emit loops --mode", mode).stdout
                self.assertEqual(self.heed("opt - --emit loops", stdin=plan).stdout, plan)
        sourced = self.heed("ir tiny.heed --source").stdout
        self.assertIn("# tiny.heed:14 | x = tgt_embed(previous)", sourced)
        self.assertEqual(self.heed("opt -", stdin=sourced).stdout, self.heed("ir tiny.heed").stdout)

    def test_a_broken_plan_is_refused(self):
        plan = self.heed("ir", GRU, "--emit loops").stdout
        for old, new, message in [
            ("for t reverse", "for t", "not the scans around it"),
            ("reads %src, ", "reads ", "does not read"),
            ("nest %attention.score\n", "\n", "each of its stored values"),
            ("by_example block 1\n", "by_example block 1 library\n", "schedule does not suit"),
            ("schedule product ", "schedule features ", "schedule does not suit"),
            ("weight : f32<s,t,b> arena", "weight : f32<s,b> arena", "drops steps"),
        ]:
            self.refuses(message, "opt -", stdin=plan.replace(old, new))

    def test_a_schedule_must_fit_the_processor(self):
        plan = self.heed("ir tiny.heed --cpu x86-64-v3 --emit loops").stdout
        self.refuses("add --pass plan", "opt - --cpu x86-64-v4 --emit asm", stdin=plan)
        self.heed("opt - --cpu x86-64-v4 --pass plan --emit asm", stdin=plan)
        for old, new in [("block 192", "block 1920"), ("tasks 1000 ", "tasks 999 ")]:
            edited = plan.replace(old, new)
            self.refuses("add --pass plan", "opt - --cpu x86-64-v3 --emit asm", stdin=edited)

    def test_diffs_show_changes_and_not_renumbering(self):
        diff = self.heed("ir", GRU, "--diff --after split").stdout
        self.assertRegex(diff, r"(?m)^-%\d+ = concat %context")
        self.assertIn("5 lines added, 2 removed", diff)

    def test_each_pass_can_be_disabled_or_says_why_not(self):
        for line in self.heed("ir --passes").stdout.splitlines():
            name = line.split()[0]
            command = "ir tiny.heed --emit loops --timings --disable"
            if name in ["lower", "batch", "distribute", "fuse", "plan"]:
                self.refuses(f"`{name}`", command, name)
            else:
                timed = self.heed(command, name).stderr.split()
                self.assertEqual((name in timed, "fuse" in timed), (False, True))

    def test_text_stays_text(self):
        name = 'a"\\N&lt;}\x1b'
        graph = f'%x = input {json.dumps(name, ensure_ascii=False)} : f32\noutput "y" = %x'
        self.assertIn("\x1b[", self.heed("opt - --colour always", stdin=graph).stdout)
        self.write("odd.heed", TINY.replace("(previous)", "(previous)  # \x1b[2J"))
        for command in ["ir odd.heed --source", "explain odd.heed --no-run"]:
            self.assertNotIn("\x1b", self.heed(command).stdout)
        dot = self.heed("ir tiny.heed --emit dot").stdout.encode()
        drawn = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, check=True)
        self.assertIn("attention <t,b>", list(ElementTree.fromstring(drawn.stdout).itertext()))

    def test_a_terminal_gets_colours_and_none_of_the_specs_own_escapes(self):
        self.write("odd.heed", TINY.replace("(previous)", "(previous)  # \x1b[2J"))
        for command in ["ir odd.heed --source", "explain odd.heed --no-run"]:
            with mock.patch.dict(os.environ, {"TERM": "xterm", "NO_COLOR": ""}):
                shown = self.on_terminal("stdout", command)
            self.assertRegex(shown, rb"\x1b\[[0-9;]+m")
            self.assertNotRegex(shown, rb"\x1b\[2J|\\u001b\[[0-9;]+m")

    def test_gdb_and_perf_can_name_kernels(self):
        command = self.command(["explain tiny.heed --batch 2 --threads 1"])
        steps = ["set breakpoint pending on", "break 'product.grad.out.weight'", "run", "info proc"]
        debugged = subprocess.run(
            ["gdb", "-batch", "-nx", "-readnever", *(f"-ex={step}" for step in steps), "--args"]
            + command,
            cwd=self.folder,
            env=os.environ | {"HEED_PERF_MAP": "1", "DEBUGINFOD_URLS": ""},
            capture_output=True,
            text=True,
            timeout=120,
        )
        self.assertRegex(debugged.stdout, r" in product.grad.out.weight\]? \(\)")
        names = Path(f"/tmp/perf-{re.search(r'process (.*)', debugged.stdout)[1]}.map")
        self.addCleanup(names.unlink)
        self.assertRegex(names.read_text(), r"(?m)^\w+ \w+ product.grad.out.weight$")


class Explain(Case):
    def remarks(self, old, new, *flags):
        self.write("changed.heed", GRU.read_text().replace(old, new))
        return " ".join(self.heed("explain changed.heed --no-run", *flags).stdout.split())

    def test_says_why_not_and_what_to_change(self):
        inside = self.remarks(
            "concat(context, dropout(tgt_embed(previous), drop))",
            "dropout(concat(context, tgt_embed(previous)), drop)",
        )
        self.assertRegex(inside, "not split cell.weight_ih .* help: apply the function to each")
        self.assertRegex(
            self.remarks("previous {", "previous forcing 0.5 {"),
            "not batched out.weight .* `forcing 1`",
        )
        self.assertNotIn(" split ", self.remarks("", "", "--disable split"))
        self.assertIn("distinct token", self.remarks("drop = 0.3", "drop = 0"))

    def test_finds_a_product_in_a_score(self):
        out = self.remarks(
            "context = attention(h, memory)",
            "score[s] = h @ attention.key(h * memory[s])\n"
            "weight = softmax(score)\ncontext = sum(s) weight[s] * memory[s]",
        )
        self.assertRegex(out, "not fused weight the score has the matrix product `attention.key")

    def test_the_plan_agrees_with_a_real_run(self):
        out = self.heed("explain", GRU, "--batch 32 --lengths S=16,T=16 --threads 1").stdout

        def figure(name):
            return float(re.search(rf"(?m)^{name} +([\d.]+)", out)[1])

        # Forward and backward, a weight takes part in three multiply-adds for each token.
        weights = 1536 * (256 + 512 + 768 + 512) + 512 * (512 + 512 + 8000)
        self.assertAlmostEqual(figure("arithmetic:") * 1e6 / (6 * weights), 1, delta=0.02)
        if not os.environ.get("HEED_SANITIZE"):
            self.assertAlmostEqual(figure("used by a real run") / figure("planned"), 1, delta=0.1)
        self.refuses("no length `U`", "explain tiny.heed --lengths U=3")


class Editor(Case):
    def test_fmt_lays_out_and_keeps_comments(self):
        messy = "\n# 한\r\nfn f(x:[S,2]){ #a\n\n\ty=- x[0][ 1 ]^-2;z=y # b\nreturn sum(s)(z-1)\n\n}"
        neat = (
            "# 한\nfn f(x: [S, 2]) {           #a\n  y = -x[0][1] ^ -2; z = y  # b\n"
            "  return sum(s) (z - 1)\n}\n"
        )
        self.heed("fmt --check", self.write("m.heed", messy), code=1)
        self.heed("fmt m.heed")
        self.assertEqual(self.read("m.heed").decode(), neat)
        self.heed("fmt --check m.heed", MODELS)
        self.refuses("error", "fmt -", stdin="fn f( {")

    def test_fmt_restores_the_shipped_specs(self):
        for path in MODELS.rglob("*.heed"):
            flat = re.sub(r"(?m)^ +", "", path.read_text())
            self.assertEqual(self.heed("fmt -", stdin=flat).stdout, path.read_text())

    def test_check_gives_places_as_json(self):
        self.assertEqual(
            len(json.loads(self.heed("check tiny.heed --json").stdout)["parameters"]), 4
        )
        self.write("bad.heed", TINY.replace("tanh(x + ", "tanh(y + "))
        (found,) = json.loads(self.heed("check bad.heed --json", code=2).stdout)["diagnostics"]
        self.assertEqual([found[key] for key in ["line", "column", "end_column"]], [15, 19, 20])

    def test_the_grammar_knows_the_reserved_words(self):
        rules = json.loads((ROOT / "editors/heed.tmLanguage.json").read_text())["patterns"]
        reserved = re.search(r"kReserved =[^;]*", (ROOT / "frontend/lexer.cpp").read_text())[0]
        for word in [*re.findall(r'"(\w+)"', reserved), "watch x", "tag x", "tag = 1"]:
            scopes = [rule["name"] for rule in rules if re.match(rule["match"], word)]
            self.assertEqual(len(scopes), word != "tag = 1", word)
