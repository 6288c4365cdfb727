"""transformers' T5 with random weights, in a form that a CUDA graph can capture."""

from typing import Any

import torch
from corpus import PAD
from torch import Tensor, nn
from torch_models import Sizes, cross_entropy, shifted
from transformers import T5Config, T5ForConditionalGeneration


def additive_mask(hidden: Tensor) -> Tensor:
    return hidden * -1e9


def supply_biases(block: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Makes the first block like the others, so that they all share one compilation."""
    x, mask, _, memory, memory_mask, _ = arguments
    bias = block.layer[0].SelfAttention.compute_bias(x.shape[1], x.shape[1]).contiguous()
    return x, mask, bias, memory, memory_mask, None if memory is None else x.new_zeros(())


class T5(nn.Module):
    """The configuration's defaults are t5-small's."""

    def __init__(self, sizes: Sizes, **changes: int):
        super().__init__()
        config = T5Config(
            vocab_size=sizes.target,
            d_model=sizes.embed,
            d_ff=sizes.hidden,
            dropout_rate=float(sizes.drop),
            use_cache=False,
            # The fused kernels refuse the layout of T5's bias, and their fallback computes in f32.
            attn_implementation="eager",
            **changes,
        )
        self.body, self.loss = T5ForConditionalGeneration(config), cross_entropy
        for stack in (self.body.encoder, self.body.decoder):
            stack.block[0].register_forward_pre_hook(supply_biases)

    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        # The masks are whole, since transformers would copy from the host to complete them.
        steps = torch.arange(tgt.shape[1], device=tgt.device)
        result = self.body(
            input_ids=src,
            attention_mask=additive_mask(src == PAD)[:, None, None],
            decoder_input_ids=shifted(tgt),
            decoder_attention_mask=additive_mask(steps > steps[:, None])[None, None],
        )
        return self.loss(result.logits, tgt)
