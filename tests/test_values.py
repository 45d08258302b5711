import shutil

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import DEVICES, quick_settings
from safetensors.torch import save_file

from dist_ea import InputError
from dist_ea.features import values
from dist_ea.features.transformer import TransformerEncoder
from dist_ea.features.values import ValueStore
from dist_ea.graph import TEXT
from dist_ea.runtime.executor import Executor

TEXTS = ["a much longer value than all the others here", "b", "oslo 1970", "x" * 5000, "cd"]


def encoded(cache, texts, name, **runtime):
    changes = {"encoder.name": str(name)} | {f"runtime.{key}": runtime[key] for key in runtime}
    settings = quick_settings(changes)
    store, texts = ValueStore(cache, settings), pa.array(texts, TEXT)
    return store.encode(texts, Executor(settings.runtime)), store.vectors(texts).astype(np.float32)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 5e-4), ("auto", 1e-2)])
def test_a_value_is_the_mean_of_its_tokens_as_in_eq_4(
    tmp_path, encoder, device, precision, tolerance
):
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(encoder), AutoModel.from_pretrained(encoder)
    _, vectors = encoded(tmp_path, TEXTS, encoder, device=device, precision=precision)
    for text, vector in zip(TEXTS, vectors, strict=True):
        tokens = tokenizer(text, return_tensors="pt", truncation=True, max_length=64)
        mean = model(**tokens).last_hidden_state[0].mean(0).detach()
        np.testing.assert_allclose(vector, mean / torch.linalg.norm(mean), atol=tolerance)


def test_no_value_is_encoded_twice_even_after_a_failure(tmp_path, encoder, monkeypatch):
    monkeypatch.setattr(values, "SHARD_ROWS", 2)
    seen, encode = [], TransformerEncoder.encode

    def failing_once(self, texts):
        if len(seen) == 2:
            seen.append("failure")
            raise MemoryError
        seen.extend(texts)
        return encode(self, texts)

    monkeypatch.setattr(TransformerEncoder, "encode", failing_once)
    with pytest.raises(MemoryError):
        encoded(tmp_path, TEXTS, encoder)
    count, vectors = encoded(tmp_path, TEXTS, encoder)
    assert count == 3
    count, again = encoded(tmp_path, ["new", *TEXTS[::-1]], encoder)
    assert count == 1
    assert seen == ["b", "cd", "failure", TEXTS[2], TEXTS[0], TEXTS[3], "new"]
    np.testing.assert_array_equal(again[:0:-1], vectors)
    np.testing.assert_allclose(np.linalg.norm(again, axis=1), 1, atol=1e-3)


def test_a_missing_vector_does_not_pass_for_an_unknown_word(tmp_path):
    path = tmp_path / "words.vec"
    path.write_text("a 1 0\nb 0 1\n")
    encoded(tmp_path / "cache", ["a"], path)
    store = ValueStore(tmp_path / "cache", quick_settings({"encoder.name": str(path)}))
    with pytest.raises(InputError, match="lacks the vectors of 1 of 2 values"):
        store.vectors(pa.array(["a", "b"], TEXT))


@pytest.mark.parametrize("header", ["3 2\n", ""])
def test_word_vectors_are_averaged(tmp_path, header):
    path = tmp_path / "words.vec"
    path.write_text(header + "new 3 0 \nYork 0 4 \nyork -1 0 \n")
    _, vectors = encoded(tmp_path / "cache", ["New York, USA", "york", "?"], path)
    np.testing.assert_allclose(vectors, [[0.6, 0.8], [-1, 0], [0, 0]], atol=1e-3)


def test_a_changed_vector_file_is_read_again(tmp_path):
    path = tmp_path / "words.vec"
    path.write_text("a 1 0\n")
    encoded(tmp_path / "cache", ["a"], path)
    path.write_text("a 0 1\nb 1 1\n")
    assert encoded(tmp_path / "cache", ["a"], path)[1].tolist() == [[0, 1]]
    path.write_text("a 0 1\nb 1\n")
    with pytest.raises(
        InputError, match=r"words\.vec, line 2: expected a word and as many numbers"
    ):
        encoded(tmp_path / "cache", ["a"], path)


def without_tokenizer(folder):
    for path in folder.glob("tokenizer*"):
        path.unlink()


def with_other_weights(folder):
    save_file({"other": torch.zeros(1)}, folder / "model.safetensors")


def cut_short(folder):
    (folder / "model.safetensors").write_bytes(b"?" * 20)


@pytest.mark.parametrize("damage", [without_tokenizer, with_other_weights, cut_short])
def test_a_damaged_encoder_is_refused(tmp_path, encoder, damage):
    damage(folder := shutil.copytree(encoder, tmp_path / "encoder"))
    with pytest.raises(InputError, match="cannot load the encoder"):
        encoded(tmp_path / "cache", TEXTS, folder)
