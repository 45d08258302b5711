"""Values as the mean of a Hugging Face encoder's token vectors (RoadEA's Eq. 3 and 4)."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import pad_sequence

from dist_ea.config import EncoderSettings
from dist_ea.errors import InputError
from dist_ea.runtime.hardware import Hardware

_TOKENS_PER_BATCH = {"cpu": 2048, "cuda": 32768}
# Spares the tokenizer the part of a very long value that would be cut anyway.
_MOST_CHARACTERS_PER_TOKEN = 32
# Without cuDNN's, which builds a kernel for each new shape of batch.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class TransformerEncoder:
    def __init__(self, settings: EncoderSettings, hardware: Hardware) -> None:
        self._device = hardware.device
        self._tokenizer = _pretrained("AutoTokenizer", settings.name)
        model, loading = _pretrained(
            "AutoModel", settings.name, dtype=hardware.fast_dtype, output_loading_info=True
        )
        # transformers makes up a vocabulary, or random weights, for what a folder lacks.
        if set(self._tokenizer.get_vocab()) <= set(self._tokenizer.all_special_tokens):
            raise _unusable(settings.name, "it has no tokenizer files")
        unused = ("pooler.", "decoder.")
        if lacking := sorted(key for key in loading["missing_keys"] if not key.startswith(unused)):
            raise _unusable(settings.name, f"it lacks weights, such as {lacking[0]}")
        self._max_tokens = min(
            settings.max_tokens,
            self._tokenizer.model_max_length,
            getattr(model.config, "max_position_embeddings", settings.max_tokens),
        )
        model = model.get_encoder() if model.config.is_encoder_decoder else model
        self._model = model.to(self._device).eval()
        self._width = model.config.hidden_size

    @staticmethod
    def width(name: str) -> int:
        config = _pretrained("AutoConfig", name)
        if not hasattr(config, "hidden_size"):
            raise _unusable(name, "it is not a text encoder")
        return config.hidden_size

    @torch.inference_mode()
    def encode(self, texts: list[str]) -> np.ndarray:
        texts = [text[: self._max_tokens * _MOST_CHARACTERS_PER_TOKEN] for text in texts]
        tokens = self._tokenizer(texts, truncation=True, max_length=self._max_tokens)["input_ids"]
        lengths = np.array([len(ids) for ids in tokens])
        vectors = np.zeros((len(texts), self._width), dtype=np.float32)
        for batch in _batches(lengths, _TOKENS_PER_BATCH[self._device.type]):
            ids = pad_sequence(
                [torch.tensor(tokens[row]) for row in batch],
                batch_first=True,
                padding_value=self._tokenizer.pad_token_id or 0,
            ).to(self._device)
            counts = torch.from_numpy(lengths[batch]).to(self._device)[:, None]
            mask = torch.arange(ids.shape[1], device=self._device) < counts
            with sdpa_kernel(_ATTENTION):
                states = self._model(input_ids=ids, attention_mask=mask.long()).last_hidden_state
            vectors[batch] = ((states.float() * mask[:, :, None]).sum(1) / counts).cpu().numpy()
        return vectors


def _batches(lengths: np.ndarray, tokens_per_batch: int) -> Iterator[np.ndarray]:
    """Rows of nearly one length, so that little goes on padding."""
    rows = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    while len(rows):
        size = max(1, tokens_per_batch // lengths[rows[0]])
        yield rows[:size]
        rows = rows[size:]


def _pretrained(auto_class: str, name: str, **options: Any) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    import transformers
    from safetensors import SafetensorError

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        loader = getattr(transformers, auto_class)
        return loader.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        raise _unusable(name, str(error).strip().partition("\n")[0]) from None


def _unusable(name: str, cause: str) -> InputError:
    return InputError(f"cannot load the encoder {name}: {cause}")
