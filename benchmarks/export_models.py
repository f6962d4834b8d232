"""Puts the full-size models that models.py measures into a folder, as ONNX files.

    pip install torch transformers onnx onnxscript
    python benchmarks/export_models.py FOLDER [NAME ...]

MiniLM is downloaded as it is published. The others are exported from their published weights with PyTorch.
"""

import re
import shutil
import sys
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

# In order, what replaces each pattern in the name of one of timm's weights.
TIMM_NAMES = [
    ("resnet.embedder.embedder.convolution", r"^conv1"),
    ("resnet.embedder.embedder.normalization", r"^bn1"),
    (lambda found: f"resnet.encoder.stages.{int(found[1]) - 1}.layers", r"^layer(\d)"),
    (lambda found: f"layer.{int(found[1]) - 1}.convolution", r"conv(\d)"),
    (lambda found: f"layer.{int(found[1]) - 1}.normalization", r"bn(\d)"),
    ("shortcut.convolution", r"downsample\.0"),
    ("shortcut.normalization", r"downsample\.1"),
    ("classifier.1", r"^fc"),
]


class Call(torch.nn.Module):
    """A model, called through `function(model, *inputs)`."""

    def __init__(self, model, function):
        super().__init__()
        self.model, self.function = model, function

    def forward(self, *inputs):
        return self.function(self.model, *inputs)


def export(path, model, function, inputs, open_axes, outputs):
    """`inputs` and `open_axes` are by the name of an input."""
    torch.onnx.export(
        Call(model, function).eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=(tuple(open_axes[name] for name in inputs),),
        external_data=False,
        verbose=False,
    )


def decoding_step(model, input_ids, attention_mask, *past):
    cache = transformers.DynamicCache()
    for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
        cache.update(keys, values, layer)
    logits = model(input_ids=input_ids, attention_mask=attention_mask, past_key_values=cache).logits
    return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def export_decoder(path, model, layers, heads, head_size):
    """One step of a language model, which takes its cache of keys and values and returns it extended."""
    cache = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    inputs = {
        "input_ids": torch.ones(2, 3, dtype=torch.int64),
        "attention_mask": torch.ones(2, 8, dtype=torch.int64),
    }
    inputs |= {f"past_key_values.{name}": torch.zeros(2, heads, 5, head_size) for name in cache}
    open_axes = {name: {0: "batch", 2: "past"} for name in inputs}
    open_axes |= {"input_ids": {0: "batch", 1: "length"}, "attention_mask": {0: "batch", 1: "total"}}
    export(path, model, decoding_step, inputs, open_axes, ["logits", *(f"present.{name}" for name in cache)])


def export_encoder(path, model, shape):
    export(
        path, model, lambda model, x: model(x)[0], {"x": torch.zeros(2, *shape)}, {"x": {0: "batch"}}, ["y"]
    )


def download(path, file):
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), path)


def distilgpt2(path):
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    config = model.config
    export_decoder(path, model, config.n_layer, config.n_head, config.n_embd // config.n_head)


def resnet18(path):
    """timm's weights in transformers' network, which spares installing a torchvision that matches torch."""
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    model = transformers.ResNetForImageClassification(config)
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    for replacement, pattern in TIMM_NAMES:
        weights = {re.sub(pattern, replacement, name): weight for name, weight in weights.items()}
    model.load_state_dict(weights)
    export_encoder(path, model, (3, 224, 224))


def whisper_tiny(path):
    export_encoder(path, transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder, (80, 3000))


def dinov2_small(path):
    export_encoder(path, transformers.AutoModel.from_pretrained("facebook/dinov2-small"), (3, 224, 224))


MODELS = {
    "minilm": lambda path: download(path, "model.onnx"),
    "minilm_quantized": lambda path: download(path, "model_quantized.onnx"),
    "distilgpt2": distilgpt2,
    "resnet18": resnet18,
    "whisper_tiny_encoder": whisper_tiny,
    "dinov2_small": dinov2_small,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(MODELS):
        sys.exit(f"{__doc__}\nThe names are {', '.join(MODELS)}.")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or MODELS:
        MODELS[name](folder / f"{name}.onnx")
        print(folder / f"{name}.onnx")
