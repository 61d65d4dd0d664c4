"""What a Llama repository's JSON files say, as GGUF metadata. All else is refused here."""

import math
from dataclasses import dataclass
from typing import Any

import gguf

from agentdesk.domain.errors import ModelError

_ARCHITECTURES = {"LlamaForCausalLM": "llama", "SmolLM3ForCausalLM": "smollm3"}
"""Those with Llama's tensors, and llama.cpp's name for each."""
_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
# llama.cpp knows each way of splitting text by a name. A wrong one silently garbles prompts.
_PRE_TOKENIZERS = {
    ("words",): "gpt-2",
    ("digits", "words"): "smollm",
    (_CONTRACTIONS + r"\p{N}{1,3}" + _REST, "bytes"): "llama-bpe",
    (_CONTRACTIONS + r"\p{N}" + _REST, "bytes"): "qwen2",
}


def cannot_convert(cause: str) -> ModelError:
    return ModelError(
        f"This repository has no GGUF file and cannot be converted: {cause}.",
        "Pull a GGUF build of the model; its repository's name usually ends in -GGUF.",
    )


@dataclass(frozen=True, slots=True)
class Layout:
    writer: gguf.GGUFWriter
    """Has the metadata, and as yet no tensors."""
    layers: int
    head_size: int
    rope_factors: list[float]


def architecture(config: dict[str, Any]) -> str:
    """llama.cpp's name for the model's architecture. Raises if it cannot be converted."""
    kinds = config.get("architectures")
    kind = kinds[0] if isinstance(kinds, list) and kinds else config.get("model_type")
    if not (name := _ARCHITECTURES.get(str(kind))):
        known = " or ".join(_ARCHITECTURES)
        raise cannot_convert(f"its architecture is {kind or 'not stated'}, not {known}")
    # llama.cpp leaves rope out of every fourth layer of a SmolLM3, whatever the file says.
    ropes = config.get("no_rope_layers")
    if isinstance(ropes, list) and any(bool(on) != bool(n % 4) for n, on in enumerate(ropes, 1)):
        raise cannot_convert("its layers without rope are not every fourth")
    if config.get("quantization_config"):
        raise cannot_convert("its weights are already quantized in another format")
    if (activation := config.get("hidden_act", "silu")) != "silu":
        raise cannot_convert(f"its activation is {activation}")
    return name


def read_layout(
    name: str, config: dict[str, Any], tokenizer: dict[str, Any], settings: dict[str, Any]
) -> Layout:
    """`settings` is tokenizer_config.json."""
    writer = gguf.GGUFWriter(None, architecture(config))
    writer.add_name(name)
    try:
        heads = config["num_attention_heads"]
        head_size = config.get("head_dim") or config["hidden_size"] // heads
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(heads)
        writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
        writer.add_key_length(head_size)
        writer.add_value_length(head_size)
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_vocab_size(config["vocab_size"])
        factors = _add_rope(writer, config, head_size)
        _add_vocabulary(writer, config, tokenizer, settings)
    except KeyError as error:
        raise cannot_convert(f"its configuration lacks {error}") from error
    except (TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise cannot_convert(f"its configuration is malformed ({error})") from error
    return Layout(writer, config["num_hidden_layers"], head_size, factors)


def _add_rope(writer: gguf.GGUFWriter, config: dict[str, Any], head_size: int) -> list[float]:
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    base = float(config.get("rope_theta") or rope.get("rope_theta", 10_000))
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(base)
    kind = rope.get("rope_type") or rope.get("type", "default")
    if kind == "default":
        return []
    if kind != "llama3":
        raise cannot_convert(f"its rope scaling is {kind}")
    # Llama 3 slows its long waves by `factor`, leaves the short ones, and blends in between.
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    factors = []
    for pair in range(0, head_size, 2):
        turns = rope["original_max_position_embeddings"] / (math.tau * base ** (pair / head_size))
        kept = min(1, max(0, (turns - low) / (high - low)))
        factors.append(1 / (kept + (1 - kept) / rope["factor"]))
    return factors


def _add_vocabulary(
    writer: gguf.GGUFWriter,
    config: dict[str, Any],
    tokenizer: dict[str, Any],
    settings: dict[str, Any],
) -> None:
    model = tokenizer["model"]
    steps = tuple(_step_name(step) for step in _steps(tokenizer["pre_tokenizer"], "pretokenizers"))
    if model.get("type", "BPE") != "BPE" or model.get("byte_fallback"):
        raise cannot_convert("its tokenizer is not a byte-level BPE")
    if steps not in _PRE_TOKENIZERS:
        raise cannot_convert("its tokenizer splits text in a way that agentdesk does not know")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[steps])

    kind = gguf.TokenType
    known = {index: (text, kind.NORMAL) for text, index in model["vocab"].items()}
    for added in tokenizer.get("added_tokens", []):
        known[added["id"]] = (
            added["content"],
            kind.CONTROL if added["special"] else kind.USER_DEFINED,
        )
    tokens = [known.get(n, (f"[PAD{n}]", kind.UNUSED)) for n in range(config["vocab_size"])]
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([each for _, each in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in model["merges"]])

    ids = {text: index for index, (text, _) in enumerate(tokens)}
    for role, add in (("bos", writer.add_bos_token_id), ("eos", writer.add_eos_token_id)):
        token = settings.get(f"{role}_token")
        text = token["content"] if isinstance(token, dict) else token
        if isinstance(index := ids.get(text or "", config.get(f"{role}_token_id")), int):
            add(index)
    templates = [
        s["single"] for s in _steps(tokenizer.get("post_processor"), "processors") if "single" in s
    ]
    writer.add_add_bos_token(any("SpecialToken" in template[0] for template in templates))
    if template := settings.get("chat_template"):
        writer.add_chat_template(template)


def _steps(stage: dict[str, Any] | None, key: str) -> list[dict[str, Any]]:
    return stage.get(key, [stage]) if stage else []


def _step_name(step: dict[str, Any]) -> str:
    match step:
        case {"type": "Digits", "individual_digits": True}:
            return "digits"
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return "words" if step.get("use_regex", True) else "bytes"
        case {"type": "Split", "pattern": {"Regex": str(pattern)}}:
            return pattern
    return "unknown"
