import asyncio

import gguf
import pytest

from agentdesk.domain.errors import ModelError
from agentdesk.local import convert
from agentdesk.local.gguf_files import read_metadata
from agentdesk.local.library import list_models
from tests.support.hub import tiny_llama


def tensors_of(model):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(model.path).tensors}


async def test_shards_become_one_file_with_each_heads_halves_paired(hub, pull, monkeypatch):
    monkeypatch.setattr(convert, "_VALUES_AT_ONCE", 1)
    hub.publish("o/r", tiny_llama())
    model = await pull("o/r:f16")
    tensors = tensors_of(model)
    assert len(tensors) == 11
    rows = [head + half + n for head in (0, 32) for n in range(16) for half in (0, 16)]
    assert tensors["blk.0.attn_q.weight"].data[:, 0].tolist() == rows
    assert tensors["output_norm.weight"].data.tolist() == [1.0] * 64
    assert sorted(path.suffix for path in model.path.parent.iterdir()) == [".gguf", ".json"]
    assert model.path.stat().st_mode & 0o077 == 0

    metadata = read_metadata(model.path)
    assert metadata["tokenizer.ggml.eos_token_id"] == 257
    assert metadata["tokenizer.ggml.merges"] == ["a b"]
    assert metadata["tokenizer.chat_template"].startswith("{% for")


@pytest.mark.parametrize("quant", convert.QUANTS)
async def test_every_offered_quantization_keeps_the_values(hub, pull, quant):
    hub.publish("o/r", tiny_llama())
    tensor = tensors_of(await pull(f"o/r:{quant}"))["blk.0.attn_q.weight"]
    assert tensor.tensor_type.name == quant
    assert gguf.dequantize(tensor.data, tensor.tensor_type)[-1] == pytest.approx(63, rel=0.01)


async def test_the_output_layer_keeps_eight_bits(hub, pull):
    hub.publish("o/r", tiny_llama())
    assert tensors_of(await pull("o/r:Q4_0"))["token_embd.weight"].tensor_type.name == "Q8_0"


async def test_smollm3_is_converted_under_its_own_architecture(hub, pull):
    hub.publish("o/r", tiny_llama(architectures=["SmolLM3ForCausalLM"], no_rope_layers=[1]))
    metadata = read_metadata((await pull("o/r")).path)
    assert (metadata["general.architecture"], metadata["smollm3.block_count"]) == ("smollm3", 1)


async def test_llama_3_scaling_slows_only_the_long_waves(hub, pull):
    scaling = {"factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
    scaling |= {"rope_type": "llama3", "original_max_position_embeddings": 8192}
    hub.publish("o/r", tiny_llama(rope_scaling=scaling, rope_theta=500_000))
    factors = tensors_of(await pull("o/r"))["rope_freqs.weight"].data.tolist()
    assert factors == pytest.approx([1] * 8 + [2.6945] + [8] * 7, rel=0.001)


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("config.json", {"architectures": ["GPT2LMHeadModel"]}, "GPT2LMHeadModel"),
        ("config.json", {"no_rope_layers": [1, 0]}, "every fourth"),
        ("config.json", {"quantization_config": {"bits": 4}}, "already quantized"),
        ("config.json", {"rope_scaling": {"type": "longrope"}}, "longrope"),
        ("config.json", {"num_attention_heads": "many"}, "malformed"),
        ("tokenizer.json", {"pre_tokenizer": {"type": "Metaspace"}}, "tokenizer"),
        ("tokenizer.json", {"model": {"type": "Unigram"}}, "tokenizer"),
    ],
)
async def test_other_models_are_refused_before_their_weights(hub, pull, file, change, cause):
    files = tiny_llama()
    files[file] |= change
    hub.publish("o/r", files)
    with pytest.raises(ModelError, match=cause):
        await pull("o/r")
    assert not [name for name in hub.fetched if name.endswith(".safetensors")]


async def test_a_quantization_that_cannot_be_made_is_refused(hub, pull):
    hub.publish("o/r", tiny_llama())
    with pytest.raises(ModelError, match="Choose one of Q8_0"):
        await pull("o/r:Q4_K_M")


async def test_a_cancelled_conversion_keeps_the_download(hub, pull, folders):
    hub.publish("o/r", tiny_llama())
    task = asyncio.create_task(pull("o/r", lambda p: p.stage == "Converting" and task.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await task
    assert list_models(folders) == []
    assert len(tensors_of(await pull("o/r"))) == 11
    assert hub.fetched.count("model-00001-of-00002.safetensors") == 1
