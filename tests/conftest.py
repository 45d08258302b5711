import os
import string

import pytest
import torch
from helpers import write_dataset
from hypothesis import settings

if not os.environ.get("DIST_EA_TEST_DOWNLOADS"):
    os.environ["HF_HUB_OFFLINE"] = "1"

os.environ["DS_ACCELERATOR"] = "cpu"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a very small BERT that spells words letter by letter."""
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("encoder")
    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=48,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=64,
    )
    BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("dataset"))


@pytest.fixture
def align_arguments(dataset):
    seeds = dataset / "721_5fold/1/train_links"
    return [str(dataset / "rel_triples_1"), str(dataset / "rel_triples_2"), f"--seeds={seeds}"]
