"""Small random models of the kinds that people use, each with inputs and the part to measure."""

import warnings

import torch
import transformers as hf
from torch import nn

from tests.models.modules import Custom


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.low, self.out = self.block(2, 4), self.block(4, 8), self.block(8, 4)
        self.up, self.head = nn.ConvTranspose2d(8, 4, 2, stride=2), nn.Conv2d(4, 3, 1)

    @staticmethod
    def block(before, after):
        convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
        return nn.Sequential(convolution, nn.GroupNorm(2, after), nn.ELU())

    def forward(self, x):
        skip = self.down(x)
        low = self.low(nn.functional.max_pool2d(skip, 2))
        return self.head(self.out(torch.cat([skip, self.up(low)], 1)))


def pictures(model):
    """Batch norms get statistics of their own, without which a random network's signal dies."""
    X = torch.randn(8, 3, 32, 32)
    for part in model.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.reset_parameters()
            part.momentum = None
    with torch.no_grad():
        model.train()(X)
    return model, {"pixel_values": X}


def tokens(model):
    mask = (torch.arange(6) < torch.randint(3, 7, (8, 1))).long()
    return model, {"input_ids": torch.randint(30, (8, 6)), "attention_mask": mask}


def lstm():
    parts = {"table": nn.Embedding(30, 5), "head": nn.Linear(12, 3)}
    recurrence = nn.LSTM(5, 6, 2, batch_first=True, bidirectional=True)
    model = Custom(lambda m, x: m.head(m.lstm(m.table(x))[0][:, -1]), lstm=recurrence, **parts)
    return model, torch.randint(30, (8, 6))


def encoder():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    padding = torch.arange(6) >= torch.randint(3, 7, (8, 1))
    inputs = {"src": torch.randn(8, 6, 8), "src_key_padding_mask": padding}
    model = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    model.layers[1] = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)  # It was a copy.
    return model, inputs


def efficientnet():
    config = hf.EfficientNetConfig(
        image_size=32,
        width_coefficient=0.25,
        depth_coefficient=0.2,
        hidden_dim=320,
        num_labels=3,
        drop_connect_rate=0.0,
    )
    return pictures(hf.EfficientNetForImageClassification(config))


_SMALL = {"vocab_size": 30, "bos_token_id": 0, "eos_token_id": 0, "initializer_range": 0.3}
_DECODER = {"hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 1}
_DECODER |= {"num_attention_heads": 2, "num_key_value_heads": 1}
_STAGES = {"num_stages": 2, "hidden_sizes": [8, 12], "depths": [1, 1], "num_labels": 3}
ARCHITECTURES = {
    "MobileNetV2": lambda: pictures(
        hf.MobileNetV2ForImageClassification(
            hf.MobileNetV2Config(depth_multiplier=0.1, expand_ratio=2, num_labels=3)
        )
    ),
    "ConvNeXt": lambda: pictures(
        hf.ConvNextForImageClassification(hf.ConvNextConfig(layer_scale_init_value=1.0, **_STAGES))
    ),
    "EfficientNet": efficientnet,
    "U-Net": lambda: (UNet(), torch.randn(8, 2, 8, 8)),
    "LSTM": lstm,
    "TransformerEncoder": encoder,
    "GPT-2": lambda: tokens(
        hf.GPT2LMHeadModel(hf.GPT2Config(n_embd=8, n_layer=2, n_head=2, n_positions=8, **_SMALL))
    ),
    "Mixtral": lambda: tokens(
        hf.MixtralForCausalLM(hf.MixtralConfig(num_local_experts=3, **_DECODER, **_SMALL))
    ),
    "Llama": lambda: tokens(hf.LlamaForCausalLM(hf.LlamaConfig(**_DECODER, **_SMALL))),
}


def build(name):
    torch.manual_seed(0)
    model, X = ARCHITECTURES[name]()
    return model.eval(), X


def run(model, X, select=lambda outputs: getattr(outputs, "logits", outputs)):
    """The module's own answer."""
    with torch.no_grad():
        given = X if isinstance(X, tuple) else (X,)
        return select(model(**X) if isinstance(X, dict) else model(*given)).numpy()


def exported(model, X, path, **options):
    """The ONNX file of what ``run`` gives, and ``X`` as its inputs."""
    inputs = X if isinstance(X, dict) else {"x": X}

    def forward(m, *arrays):
        named = dict(zip(inputs, arrays, strict=True))
        outputs = m.inner(**named) if isinstance(X, dict) else m.inner(*arrays)
        return getattr(outputs, "logits", outputs)

    whole, arrays = Custom(forward, inner=model).eval(), tuple(inputs.values())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(whole, arrays, path, input_names=list(inputs), verbose=False, **options)
    return path, {name: array.numpy() for name, array in inputs.items()}
