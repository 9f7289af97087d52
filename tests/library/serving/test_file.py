import hashlib
import io
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import lowfold
from lowfold import DamagedFile, ForeignFile, IncompleteFile, NewerFile
from lowfold.serving import file as model_file
from lowfold.serving.file import read_model, write_model
from lowfold.serving.loading import LoadedModel
from lowfold.storage import FORMAT_VERSION
from tests.library.serving.models import NAMES, recorded


def whole(saved):
    write_model(file := io.BytesIO(), saved.card, saved.description, io.BytesIO(saved.weights))
    return file.getvalue()


def signed(content):
    """Put the checksum right, by the rule in docs/model-files.md."""
    return content[:47] + hashlib.sha256(content[111:]).hexdigest().encode() + content[111:]


@pytest.fixture
def saved():
    return recorded("classifier").saved


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.fixture
def load(path):
    def load_bytes(content):
        path.write_bytes(content)
        return lowfold.load(path)

    return load_bytes


def test_the_file_is_safetensors_with_the_stored_tensors_and_the_documented_metadata(saved, path):
    LoadedModel(saved).save(path)
    np.testing.assert_equal(
        safetensors.numpy.load_file(path), safetensors.numpy.load(saved.weights)
    )
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    assert json.loads(metadata.pop("lowfold.card")) == saved.card.to_json()
    assert metadata == {
        "lowfold.checksum": hashlib.sha256(path.read_bytes()[111:]).hexdigest(),
        "lowfold.format": str(FORMAT_VERSION),
        "lowfold.description": saved.description,
    }


def test_saving_a_loaded_model_gives_the_same_bytes(saved, load, path):
    load(whole(saved)).save(path)
    assert path.read_bytes() == whole(saved) and list(path.parent.iterdir()) == [path]


def test_texts_too_long_for_a_header_become_tensors(saved, load, path, monkeypatch):
    usual = whole(saved)
    monkeypatch.setattr(model_file, "MOST_HEADER_BYTES", int.from_bytes(usual[:8], "little") - 1)
    model = load(spilt := whole(saved))
    assert safetensors.numpy.load(spilt)["lowfold.description"].tobytes().decode() == (
        saved.description
    )
    rows = recorded("classifier").rows
    assert model.predict(rows).equals(LoadedModel(saved).predict(rows))
    monkeypatch.undo()
    model.save(path)
    assert path.read_bytes() == usual


def test_a_save_that_fails_keeps_the_file_that_was_there(saved, path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"earlier")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.safetensors"):
        LoadedModel(saved).save(path)
    assert path.read_bytes() == b"earlier" and list(path.parent.iterdir()) == [path]


def test_a_flipped_bit_anywhere_is_damage(saved):
    content = whole(saved)
    for bit in [*range(8 * 150), *range(8 * 150, 8 * len(content), 101), 8 * len(content) - 1]:
        changed = bytearray(content)
        changed[bit // 8] ^= 1 << bit % 8
        with pytest.raises(DamagedFile, match="Download or save it again"):
            LoadedModel(read_model(io.BytesIO(changed)))


def test_a_file_cut_short_or_added_to_is_damaged(saved, load):
    content = whole(saved)
    for length in (9, 40, 100, 1000, len(content) - 1000, len(content) - 1):
        with pytest.raises(DamagedFile, match=r"model\.safetensors.*cut short"):
            load(content[:length])
    with pytest.raises(DamagedFile):
        load(content + b"\n")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "it is empty"),
        (b"a,b\n1,2\n" * 20, "not a safetensors file"),
        (b'{"type": "about:blank", "status": 401}', "not a safetensors file"),
        (b"\x02\0\0\0\0\0\0\0[]", "not a safetensors file"),
        (pickle.dumps({"weights": [1.0]}), "pickle"),
        (b"PK\x03\x04" + bytes(100), "zip"),
        (b"\x08\x09\x12\x07lowfold" + bytes(100), "ONNX"),
        (safetensors.numpy.save({"model.fc.weight": np.ones(2)}), "another program"),
        (safetensors.numpy.save({"w": np.ones(2)}, {"format": "pt"}), "another program"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_file_is_named_for_what_it_is(content, words, load):
    with pytest.raises(ForeignFile, match=words):
        load(content)


@pytest.mark.parametrize("name", NAMES)
def test_a_download_from_the_first_release_says_to_download_again(name, load):
    with pytest.raises(IncompleteFile, match=r"0\.1\.0.*download it again"):
        load(recorded(name).saved.weights)


def test_a_later_format_says_to_upgrade_however_it_is_laid_out(saved, load):
    version = b'"lowfold.format": "%d"' % FORMAT_VERSION
    same_layout = signed(whole(saved).replace(version, b'"lowfold.format": "9"'))
    another = safetensors.numpy.save({"w": np.ones(2)}, {"lowfold.format": "9"})
    for content in (same_layout, another):
        with pytest.raises(NewerFile, match=r"format 9.*Upgrade"):
            load(content)


@pytest.mark.parametrize(
    ("old", "new", "error", "words"),
    [
        (b'\\"class_target\\"', b'\\"novel_target\\"', NewerFile, '"novel_target"'),
        (b'\\"confidence\\"', b'\\"confidante\\"', DamagedFile, 'lacks "confidence"'),
        (b'"model.seen": {', b'"model.soon": {', DamagedFile, 'lacks "model.seen"'),
        (b'"dtype": "I64"', b'"dtype": "I16"', DamagedFile, "list of tensors"),
        (b'"lowfold.card"', b'"lowfold.cart"', DamagedFile, "lowfold.card"),
        (b'\\"targets\\"', b'\\"tangets\\"', DamagedFile, "targets"),
        (b'\\"datetime\\"', b'\\"daytimes\\"', DamagedFile, "card"),
    ],
)
def test_a_true_checksum_over_a_faulty_model_gets_a_typed_error(
    old, new, error, words, saved, load
):
    with pytest.raises(error, match=words):
        load(signed(whole(saved).replace(old, new)))


@pytest.mark.parametrize(
    "description", ["{", "[]", '{"format": 2, "model": 1}', "[" * 10**5], ids=len
)
def test_a_description_of_no_model_is_damage(description, saved, load):
    with pytest.raises(DamagedFile, match="description"):
        load(whole(replace(saved, description=description)))
