"""Export a sentence-embedding model to a folder that MEM_SEMANTIC_MODEL can name.

Needs torch, transformers, onnx and onnxruntime, which the server itself does without. See docs/search.md.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads this when it is imported.

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from transformers import AutoModel, AutoTokenizer
from transformers.utils import cached_file

INPUTS = ["input_ids", "attention_mask"]
POOLING = "1_Pooling/config.json"


class TokenVectors(torch.nn.Module):
    """The model with one plain output, a vector for each token. The server pools them into one."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def copy_pooling(name: str, folder: Path) -> None:
    """Copy the file in which a model says how it pools. A model without one is pooled by the mean."""
    (folder / POOLING).unlink(missing_ok=True)  # It may be that of an earlier export.
    if source := cached_file(name, POOLING, _raise_exceptions_for_missing_entries=False):
        (folder / POOLING).parent.mkdir(exist_ok=True)
        shutil.copyfile(source, folder / POOLING)


def export(name: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    copy_pooling(name, folder)

    # Some models are stored in bfloat16, which onnxruntime cannot run on a CPU.
    model = AutoModel.from_pretrained(name, attn_implementation="eager", dtype=torch.float32)
    sample = tokenizer(["A sample.", "A longer sample, so that one is padded."], padding=True, return_tensors="pt")
    with tempfile.TemporaryDirectory() as scratch:
        unquantized = f"{scratch}/model.onnx"
        torch.onnx.export(
            TokenVectors(model).eval(),
            tuple(sample[key] for key in INPUTS),
            unquantized,
            input_names=INPUTS,
            output_names=["vectors"],
            dynamic_axes={key: {0: "batch", 1: "tokens"} for key in [*INPUTS, "vectors"]},
            dynamo=False,
        )
        # 7-bit weights (`reduce_range`) cannot overflow on processors that lack VNNI instructions.
        quantize_dynamic(
            unquantized, folder / "model.onnx", weight_type=QuantType.QInt8, per_channel=True, reduce_range=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a Hugging Face model id")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    export(arguments.model, arguments.folder)
    print(f"Set MEM_SEMANTIC_MODEL={arguments.folder.resolve()}")


if __name__ == "__main__":
    main()
