"""Makes the folders of the text benchmark: a Llama decoder in int4, for ONNX and for llama.cpp."""

import tempfile
from pathlib import Path

import builder
import exporters
import gguf
import torch
import transformers

#: llama.cpp's names for the tensors of a layer.
_LAYER_NAMES = {
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def write_gguf(model: transformers.LlamaForCausalLM, path: Path) -> None:
    """Every matrix is Q4_0, the embedding too, so that neither format has more to read."""
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("none")

    def add(name: str, module: torch.nn.Module) -> None:
        weights = module.weight.float()
        if name.endswith(("attn_q", "attn_k")):
            # llama.cpp rotates neighbours, where Transformers pairs the two halves of a head.
            halves = weights.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            weights = halves.transpose(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType["Q4_0" if weights.ndim == 2 else "F32"]
        writer.add_tensor(f"{name}.weight", gguf.quantize(weights.numpy(), kind), raw_dtype=kind)

    add("token_embd", model.model.embed_tokens)
    add("output_norm", model.model.norm)
    for number, layer in enumerate(model.model.layers):
        for own, theirs in _LAYER_NAMES.items():
            add(f"blk.{number}.{theirs}", layer.get_submodule(own))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def smollm2(folder: Path) -> None:
    builder.build(["--model_name", builder.SMOLLM2], str(folder), "int4")
    write_gguf(
        transformers.LlamaForCausalLM.from_pretrained(builder.SMOLLM2), folder / "model.gguf"
    )


def random_500m(folder: Path) -> None:
    """The sizes of Qwen2.5-0.5B with two more layers, which makes 524 million weights."""
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=151936,
        hidden_size=896,
        intermediate_size=4864,
        num_hidden_layers=26,
        num_attention_heads=14,
        num_key_value_heads=2,
        max_position_embeddings=8192,
        tie_word_embeddings=True,
        # Larger weights would make rounding grow from layer to layer, and the logits incomparable.
        initializer_range=0.01,
    )
    model = transformers.LlamaForCausalLM(config)
    with tempfile.TemporaryDirectory(dir=folder.parent) as source:
        model.save_pretrained(source)
        transformers.AutoTokenizer.from_pretrained(builder.SMOLLM2).save_pretrained(source)
        builder.build(["--input", source], str(folder), "int4")
    write_gguf(model, folder / "model.gguf")


if __name__ == "__main__":
    exporters.main(smollm2, random_500m)
