"""A dataset that Hugging Face's package saved."""

import shutil
from pathlib import Path

import pytest

from voirdire.errors import InputError
from voirdire.importers.load import load_tables

SAVED = Path(__file__).parent / "files/dataset"


def test_only_current_shards_are_read_and_class_labels_get_their_names():
    tables = load_tables(data=SAVED)
    assert tables.judgments["winner"].to_pylist() == ["first", "second", "tie", None]
    assert (len(tables.hashes), tables.warnings) == (2, ())


def test_a_dataset_dict_and_a_missing_shard(write, tmp_path):
    write('{"splits": ["test"]}', "dataset_dict.json")
    shutil.copytree(SAVED, tmp_path / "test")
    assert load_tables(judgments=tmp_path).warnings == ()
    (tmp_path / "test/data-00001-of-00002.arrow").unlink()
    with pytest.raises(InputError, match=r"data-00001-of-00002\.arrow, which is missing"):
        load_tables(judgments=tmp_path)
