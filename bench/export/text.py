"""Exports text encoders, and decoders with a KV cache."""

from pathlib import Path

import exporters
import torch
import transformers
from exporters import Adapter, Signature
from torch import nn

TOKENS = {0: "batch", 1: "sequence"}
BATCH, LENGTH, PAST = 2, 5, 7


def encoder_signature() -> Signature:
    mask = torch.ones(BATCH, LENGTH, dtype=torch.int64)
    # A tracer that saw no padding could leave the mask out.
    mask[0, -1] = 0
    return Signature(
        {
            "input_ids": (torch.ones_like(mask), TOKENS),
            "attention_mask": (mask, TOKENS),
            "token_type_ids": (torch.zeros_like(mask), TOKENS),
        },
        {"last_hidden_state": TOKENS, "pooler_output": {0: "batch"}},
    )


def with_cache(signature: Signature, layers: int, heads: int, width: int) -> Signature:
    """Adds a KV cache after the inputs and the outputs, under the names that Optimum uses."""
    inputs, outputs = dict(signature.inputs), dict(signature.outputs)
    for layer in range(layers):
        for part in ("key", "value"):
            example = torch.zeros(BATCH, heads, PAST, width)
            inputs[f"past_key_values.{layer}.{part}"] = (example, {0: "batch", 2: "past"})
            outputs[f"present.{layer}.{part}"] = {0: "batch", 2: "total"}
    return Signature(inputs, outputs)


def to_cache(tensors: list[torch.Tensor]) -> transformers.DynamicCache:
    return transformers.DynamicCache(zip(tensors[::2], tensors[1::2], strict=True))


def from_cache(cache: transformers.DynamicCache) -> list[torch.Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def decoder_signature(config: transformers.PreTrainedConfig) -> Signature:
    mask = torch.ones(BATCH, PAST + LENGTH, dtype=torch.int64)
    mask[0, 0] = 0
    signature = Signature(
        {
            "input_ids": (torch.ones(BATCH, LENGTH, dtype=torch.int64), TOKENS),
            "attention_mask": (mask, {0: "batch", 1: "total"}),
            "position_ids": (torch.arange(PAST, PAST + LENGTH).repeat(BATCH, 1), TOKENS),
        },
        {"logits": TOKENS},
    )
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    width = config.hidden_size // config.num_attention_heads
    return with_cache(signature, config.num_hidden_layers, heads, width)


class Decoder(nn.Module):
    """A language model whose cache is plain tensors."""

    def __init__(self, model: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        tokens, mask, positions, *past = inputs
        result = self.model(
            input_ids=tokens,
            attention_mask=mask,
            position_ids=positions,
            past_key_values=to_cache(past),
            use_cache=True,
        )
        return result.logits, *from_cache(result.past_key_values)


def load_bert() -> Adapter:
    model = transformers.BertModel.from_pretrained("google-bert/bert-base-uncased")
    return Adapter(model, encoder_signature())


def bert(path: Path) -> None:
    exporters.torchscript(load_bert(), encoder_signature(), path)


def bert_dynamo(path: Path) -> None:
    exporters.dynamo(load_bert(), encoder_signature(), path)


def bert_capture(path: Path) -> None:
    """Of the network alone, whose paths lack the adapter's, on a batch with padding."""
    torch.manual_seed(0)
    tokens = torch.randint(1000, 30000, (2, 24))
    mask = torch.arange(24) < torch.tensor([[24], [15]])
    inputs = {"input_ids": tokens, "attention_mask": mask.long(), "token_type_ids": tokens * 0}
    exporters.capture(load_bert().model.eval(), inputs, path=path)


def gpt2(path: Path) -> None:
    model = transformers.GPT2LMHeadModel.from_pretrained("openai-community/gpt2")
    exporters.torchscript(Decoder(model), decoder_signature(model.config), path)


def smollm2(path: Path) -> None:
    model = transformers.LlamaForCausalLM.from_pretrained(
        "HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.float32
    )
    # From opset 23, the exporter writes Attention and RMSNormalization as single nodes.
    exporters.dynamo(Decoder(model), decoder_signature(model.config), path, opset=23)


if __name__ == "__main__":
    exporters.main(bert, bert_dynamo, bert_capture, gpt2, smollm2)
