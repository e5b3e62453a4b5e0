"""Converts a Llama-shaped checkpoint in BF16 safetensors to a GGUF file, without PyTorch.

Usage: convert_to_gguf.py CHECKPOINT_DIRECTORY MODEL_NAME PRE_TOKENIZER OUTPUT_FILE
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}


def read_tensors(directory: Path) -> Iterator[tuple[str, NDArray[np.uint16]]]:
    """Yields the raw bits of each tensor, because NumPy has no BF16 type."""
    for path in sorted(directory.glob("*.safetensors")):
        data = np.memmap(path, mode="r")
        data_start = 8 + int.from_bytes(data[:8].tobytes(), "little")
        header = json.loads(data[8:data_start].tobytes())
        header.pop("__metadata__", None)
        for name, entry in header.items():
            if entry["dtype"] != "BF16":
                raise ValueError(
                    f"tensor {name} has dtype {entry['dtype']}; expected BF16"
                )
            start, end = (data_start + offset for offset in entry["data_offsets"])
            yield name, data[start:end].view(np.uint16).reshape(entry["shape"])


def interleave_rotary_rows(
    tensor: NDArray[np.uint16], head_count: int
) -> NDArray[np.uint16]:
    """llama.cpp rotates adjacent pairs of a head's rows; Transformers rotates its two halves."""
    halves = tensor.reshape(head_count, 2, -1, tensor.shape[1])
    return halves.swapaxes(1, 2).reshape(tensor.shape)


def write_hyperparameters(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(
        config["hidden_size"] // config["num_attention_heads"]
    )
    writer.add_vocab_size(config["vocab_size"])


def write_tokenizer(
    writer: gguf.GGUFWriter, directory: Path, pre_tokenizer: str
) -> None:
    tokenizer = json.loads((directory / "tokenizer.json").read_bytes())
    tokens = {
        index: (text, gguf.TokenType.NORMAL)
        for text, index in tokenizer["model"]["vocab"].items()
    }
    for added in tokenizer["added_tokens"]:
        token_type = (
            gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        )
        tokens[added["id"]] = (added["content"], token_type)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list([tokens[index][0] for index in range(len(tokens))])
    writer.add_token_types([tokens[index][1] for index in range(len(tokens))])
    special_vocabulary = gguf.SpecialVocab(directory, load_merges=True)
    special_vocabulary.add_special_token["bos"] = False
    special_vocabulary.add_to_gguf(writer, quiet=True)


def convert_checkpoint(
    directory: Path, model_name: str, pre_tokenizer: str, output_file: Path
) -> None:
    config = json.loads((directory / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output_file, config["model_type"])
    writer.add_name(model_name)
    write_hyperparameters(writer, config)
    write_tokenizer(writer, directory, pre_tokenizer)

    names = gguf.get_tensor_name_map(
        ARCHITECTURES[config["model_type"]], config["num_hidden_layers"]
    )
    head_counts = {
        "q_proj": config["num_attention_heads"],
        "k_proj": config["num_key_value_heads"],
    }
    for name, tensor in read_tensors(directory):
        gguf_name = names.get_name(name, try_suffixes=[".weight"])
        if gguf_name is None:
            raise ValueError(f"tensor {name} has no GGUF name")
        if head_count := head_counts.get(name.split(".")[-2]):
            tensor = interleave_rotary_rows(tensor, head_count)
        if tensor.ndim == 1:
            writer.add_tensor(
                gguf_name, (tensor.astype(np.uint32) << 16).view(np.float32)
            )
        else:
            writer.add_tensor(
                gguf_name, tensor, raw_dtype=gguf.GGMLQuantizationType.BF16
            )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert_checkpoint(Path(sys.argv[1]), sys.argv[2], sys.argv[3], Path(sys.argv[4]))
