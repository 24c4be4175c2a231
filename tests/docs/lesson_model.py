"""Exports the model of the last lesson. It needs PyTorch and transformers, as the benchmarks do."""

import sys

import torch
from transformers import BertConfig, BertModel

WIDTH = 16


class Layer(torch.nn.Module):
    """One layer of BERT, as the transformers library writes it, with random weights."""

    def __init__(self):
        super().__init__()
        config = BertConfig(
            hidden_size=WIDTH,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=4 * WIDTH,
            initializer_range=0.3,
            attn_implementation="eager",
        )
        self.layer = BertModel(config).encoder.layer[0]
        for parameter in self.parameters():  # or the exporter would share the equal biases
            parameter.data += 0.1 * torch.randn_like(parameter)

    def forward(self, x):
        return self.layer(x)


torch.manual_seed(0)
axes = {0: "batch", 1: "length"}
torch.onnx.export(
    Layer().eval(),
    (torch.randn(2, 5, WIDTH),),
    sys.argv[1],
    input_names=["x"],
    output_names=["y"],
    dynamic_axes={"x": axes, "y": axes},
    opset_version=14,
    dynamo=False,
)
