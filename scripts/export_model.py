"""Export a sentence-embedding model to a folder that MEM_SEMANTIC_MODEL can name.

Needs torch, transformers, onnx and onnxruntime, none of which the server needs for this. See docs/search.md.
"""

import argparse
import os
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads it when it is imported.

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from transformers import AutoModel, AutoTokenizer

INPUTS = ["input_ids", "attention_mask"]


class TokenVectors(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a Hugging Face model id")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)

    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    tokenizer.backend_tokenizer.save(str(arguments.folder / "tokenizer.json"))
    model = TokenVectors(AutoModel.from_pretrained(arguments.model, attn_implementation="eager")).eval()
    sample = tokenizer(["A sample.", "A longer sample, so that one is padded."], padding=True, return_tensors="pt")
    with tempfile.TemporaryDirectory() as scratch:
        full = f"{scratch}/model.onnx"
        axes = {name: {0: "batch", 1: "tokens"} for name in [*INPUTS, "vectors"]}
        inputs = tuple(sample[name] for name in INPUTS)
        torch.onnx.export(
            model, inputs, full, input_names=INPUTS, output_names=["vectors"], dynamic_axes=axes, dynamo=False
        )
        quantize_dynamic(
            full, arguments.folder / "model.onnx", weight_type=QuantType.QInt8, per_channel=True, reduce_range=True
        )
    print(f"Set MEM_SEMANTIC_MODEL={arguments.folder.resolve()}")


if __name__ == "__main__":
    main()
