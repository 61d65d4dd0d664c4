"""Rewriting Llama safetensors as one GGUF file, a few megabytes at a time."""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quant
from numpy.typing import NDArray

from agentdesk.local.llama_layout import Layout, cannot_convert

QUANTS = ("Q8_0", "Q5_0", "Q4_0", "F16", "BF16")
"""What the gguf package can write. The first is the default."""

_WIDTHS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_VALUES_AT_ONCE = 1 << 20
_LARGEST_HEADER = 100 << 20


@dataclass(frozen=True, slots=True)
class _Tensor:
    name: str
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]


def converted_size(size: int, quant: str) -> int:
    """About how many bytes `size` bytes of 16-bit weights become."""
    values, stored = gguf.GGML_QUANT_SIZES[Quant[quant]]
    return size // 2 * stored // values * 9 // 8  # The output layer may take more bits.


def convert(layout: Layout, shards: list[Path], quant: str, target: Path) -> Iterator[int]:
    """Write `target`, yielding the number of source bytes done after each small step."""
    writer = layout.writer
    tensors = [tensor for shard in shards for tensor in _tensors(shard, layout.layers)]
    if len({tensor.name for tensor in tensors}) < len(tensors):
        raise cannot_convert("its files hold a tensor twice")
    kinds = _storage(tensors, Quant[quant])
    factors = np.array(layout.rope_factors, np.float32)
    if factors.size:
        writer.add_tensor_info("rope_freqs.weight", factors.shape, factors.dtype, factors.nbytes)
    for tensor in tensors:
        kind = kinds[tensor.name]
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        writer.add_tensor_info(tensor.name, tensor.shape, factors.dtype, size, kind)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quant}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    target.touch(0o600)
    try:
        writer.write_header_to_file(target)
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()

    # The writer wants each tensor whole, and one can take gigabytes, so the data is added here.
    done = 0
    with target.open("ab") as out:
        writer.write_padding(out, out.tell())
        out.write(factors.tobytes())
        for tensor in tensors:
            writer.write_padding(out, out.tell())
            for rows, size in _rows(tensor, layout.head_size):
                out.write(gguf.quantize(rows, kinds[tensor.name]).tobytes())
                yield (done := done + size)
        writer.write_padding(out, out.tell())
        out.flush()
        os.fsync(out.fileno())


def _tensors(shard: Path, layers: int) -> Iterator[_Tensor]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    with shard.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = file.read(min(length, _LARGEST_HEADER))
    try:
        for source, entry in json.loads(header).items():
            if source == "__metadata__" or source.endswith("rotary_emb.inv_freq"):
                continue
            if not (name := names.get_name(source, try_suffixes=(".weight", ".bias"))):
                raise cannot_convert(f"it has the unknown tensor {source}")
            if entry["dtype"] not in _WIDTHS:
                raise cannot_convert(f"its weights are {entry['dtype']}")
            offset = 8 + length + entry["data_offsets"][0]
            yield _Tensor(name, shard, offset, entry["dtype"], tuple(entry["shape"]))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise cannot_convert(f"{shard.name} is not a safetensors file") from error


def _storage(tensors: list[_Tensor], quant: Quant) -> dict[str, Quant]:
    """The type in which each tensor is stored."""
    block, _ = gguf.GGML_QUANT_SIZES[quant]
    kinds = {
        each.name: Quant.F32
        if len(each.shape) == 1
        else Quant.F16
        if each.shape[-1] % block
        else quant
        for each in tensors
    }
    # An error in the output layer goes straight into the choice of a token.
    output = "output.weight" if "output.weight" in kinds else "token_embd.weight"
    if kinds.get(output) in (Quant.Q4_0, Quant.Q5_0):
        kinds[output] = Quant.Q8_0
    return kinds


def _rows(tensor: _Tensor, head_size: int) -> Iterator[tuple[NDArray[np.float32], int]]:
    """The tensor in runs of whole heads, each with the number of bytes that it was read from."""
    height, width = tensor.shape[0], math.prod(tensor.shape[1:])
    step = head_size * max(1, _VALUES_AT_ONCE // (head_size * width))
    with tensor.file.open("rb") as file:
        file.seek(tensor.offset)
        for start in range(0, height, step):
            count = min(step, height - start) * width
            raw: NDArray[Any] = np.fromfile(file, _WIDTHS[tensor.dtype], count)
            if raw.size < count:
                raise cannot_convert(f"{tensor.file.name} is cut short")
            if tensor.dtype == "BF16":
                values = (raw.astype(np.uint32) << 16).view(np.float32)
            else:
                values = raw.astype(np.float32)
            if ".attn_q." in tensor.name or ".attn_k." in tensor.name:
                # Transformers rotates a head's two halves, and llama.cpp its neighbouring pairs.
                values = values.reshape(-1, 2, head_size // 2, width).swapaxes(1, 2)
            yield values.reshape(-1, width), raw.nbytes
