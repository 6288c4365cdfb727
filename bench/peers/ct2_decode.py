"""Translates with CTranslate2, over the weights of a `transformer.heed` that Heed trained."""

from pathlib import Path

import ctranslate2
import numpy as np
from corpus import lines_of
from ctranslate2.specs import TransformerSpec
from ctranslate2.specs.model_spec import LayerSpec
from safetensors.numpy import load_file
from serve import decoding_flags, serve


def sinusoids(width: int) -> np.ndarray:
    place, i = np.arange(1024)[:, None], np.arange(width)
    return np.sin(place * 10000.0 ** (-2 * (i // 2) / width) + i % 2 * np.pi / 2).astype(np.float32)


def convert(folder: Path, out: str) -> None:
    w = load_file(folder / "model.safetensors")

    def linear(spec: LayerSpec, *names: str) -> None:
        spec.weight, spec.bias = (
            np.concatenate([w[f"{n}.{part}"] for n in names]) for part in ("weight", "bias")
        )

    def norm(spec: LayerSpec, name: str) -> None:
        spec.gamma, spec.beta = w[f"{name}.weight"], w[f"{name}.bias"]

    def attention(spec: LayerSpec, name: str, *groups: list[str]) -> None:
        norm(spec.layer_norm, f"{name}_norm")
        for layer, group in zip(spec.linear, [*groups, ["out"]], strict=True):
            linear(layer, *(f"{name}.{part}" for part in group))

    depth = sum(name.startswith("encoder.") and name.endswith("feed_norm.bias") for name in w)
    spec = TransformerSpec.from_config(depth, 8, pre_norm=True)
    for side, name in ((spec.encoder, "encoder"), (spec.decoder, "decoder")):
        side.position_encodings.encodings = sinusoids(w["src_embed.weight"].shape[1])
        norm(side.layer_norm, f"{name}_norm")
        for i, layer in enumerate(side.layer):
            attention(layer.self_attention, f"{name}.{i}.attention", ["query", "key", "value"])
            if name == "decoder":
                attention(layer.attention, f"{name}.{i}.source", ["query"], ["key", "value"])
            norm(layer.ffn.layer_norm, f"{name}.{i}.feed_norm")
            linear(layer.ffn.linear_0, f"{name}.{i}.feed.expand")
            linear(layer.ffn.linear_1, f"{name}.{i}.feed.contract")
    spec.encoder.embeddings[0].weight = w["src_embed.weight"]
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = w["tgt_embed.weight"]
    spec.register_source_vocabulary(lines_of(folder / "Source.vocab"))
    spec.register_target_vocabulary(lines_of(folder / "Target.vocab"))
    spec.config.add_source_eos = True
    spec.validate()
    spec.optimize()
    spec.save(out)


def main() -> None:
    parser = decoding_flags(__doc__)
    parser.add_argument("--workers", type=int, default=1, help="batches translated at once")
    parser.add_argument("--threads", type=int, default=1, help="of each worker")
    args = parser.parse_args()
    converted = args.folder / "ctranslate2"
    if not converted.exists():
        converted.mkdir()
        convert(args.folder, str(converted))
    translator = ctranslate2.Translator(
        str(converted),
        compute_type="int8" if args.precision == "int8" else "float32",
        inter_threads=args.workers,
        intra_threads=args.threads,
    )

    def translate(lines: list[str]) -> list[str]:
        results = translator.translate_batch(
            [line.split() for line in lines],
            max_batch_size=args.batch,
            beam_size=args.beam,
            max_decoding_length=args.max_length,
        )
        return [" ".join(result.hypotheses[0]) for result in results]

    serve(translate)


if __name__ == "__main__":
    main()
