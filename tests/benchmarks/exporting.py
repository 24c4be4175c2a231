"""exporting.py NAME.onnx: exports a model with PyTorch, and its inputs as NAME.npz.

It runs in the peers' environment. A name that ends in `_dynamo` takes PyTorch's default exporter,
and any other the older one, which traces with TorchScript.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers

BATCH = 2
TOKENS = 64
CACHED_TOKENS = 32
NEW_TOKENS = 3


class Flat(torch.nn.Module):
    """Gives a model plain tensors as its inputs and outputs, also for its cache."""

    def __init__(self, model, names):
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *tensors):
        named = dict(zip(self.names, tensors, strict=True))
        past = [named.pop(name) for name in self.names if name.startswith("past")]
        if not past:
            return self.model(**named)[0]
        cache = transformers.DynamicCache()
        for index, (keys, values) in enumerate(zip(past[0::2], past[1::2], strict=True)):
            cache.update(keys, values, index)
        outputs = [self.model(**named, past_key_values=cache).logits]
        for layer in cache.layers:
            outputs += [layer.keys, layer.values]
        return tuple(outputs)


def sentence_inputs():
    """Each input is a tensor and the names of its open axes."""
    axes = {0: "batch", 1: "sequence"}
    is_word = torch.arange(TOKENS) < torch.tensor([[TOKENS], [TOKENS - 9]])
    ids = torch.randint(3, 1000, (BATCH, TOKENS))
    return {"input_ids": (ids, axes), "attention_mask": (is_word.long(), axes)}


def picture_inputs():
    return {"pixel_values": (torch.randn(BATCH, 3, 224, 224), {0: "batch"})}


def decoder_inputs(config):
    total = CACHED_TOKENS + NEW_TOKENS
    axes = {0: "batch", 1: "sequence"}
    inputs = {
        "input_ids": (torch.randint(3, 1000, (BATCH, NEW_TOKENS)), axes),
        "attention_mask": (torch.ones(BATCH, total).long(), {0: "batch", 1: "total_sequence"}),
        "position_ids": (torch.arange(CACHED_TOKENS, total).repeat(BATCH, 1), axes),
    }
    shape = (BATCH, config.num_key_value_heads, CACHED_TOKENS, config.head_dim)
    for index in range(2 * config.num_hidden_layers):
        name = f"past_key_values.{index // 2}.{'value' if index % 2 else 'key'}"
        inputs[name] = (torch.randn(shape) / 3, {0: "batch", 2: "past_sequence"})
    return inputs


def model_and_inputs(family):
    pretrained = transformers.AutoModel.from_pretrained
    if family == "minilm12":
        return pretrained("sentence-transformers/all-MiniLM-L12-v2"), sentence_inputs()
    if family == "dinov2":
        return pretrained("facebook/dinov2-small"), picture_inputs()
    if family == "resnet50":
        return pretrained("microsoft/resnet-50"), picture_inputs()
    if family == "smollm":
        name = "HuggingFaceTB/SmolLM2-135M-Instruct"
        model = transformers.AutoModelForCausalLM.from_pretrained(name).float()
        return model, decoder_inputs(model.config)
    # Random weights and narrow layers: this one is about the number of nodes alone.
    config = transformers.LlamaConfig(
        vocab_size=1000,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=80,
        num_attention_heads=4,
        num_key_value_heads=2,
        use_cache=False,
    )
    return transformers.LlamaModel(config), sentence_inputs()


def export(path):
    torch.manual_seed(0)
    family, _, exporter = path.stem.partition("_")
    model, inputs = model_and_inputs(family)
    tensors = {name: tensor for name, (tensor, _) in inputs.items()}
    axes = {name: named_axes for name, (_, named_axes) in inputs.items()}
    presents = [name.replace("past_key_values", "present") for name in inputs if "past" in name]
    if exporter == "dynamo":
        options = {"dynamic_shapes": (tuple(axes.values()),)}
    else:
        options = {"dynamo": False, "opset_version": 17, "dynamic_axes": axes}
    torch.onnx.export(
        Flat(model, list(inputs)).eval(),
        tuple(tensors.values()),
        path,
        input_names=list(inputs),
        output_names=["output", *presents],
        **options,
    )
    np.savez(path.with_suffix(".npz"), **{name: each.numpy() for name, each in tensors.items()})


if __name__ == "__main__":
    export(Path(sys.argv[1]))
