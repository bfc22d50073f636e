import fcntl
import pickle

import pytest

from voirdire.errors import InputError, StoreError
from voirdire.store.output import RunToken, open_output, sweep_id
from voirdire.store.storage import Storage


def test_a_second_run_is_refused_until_the_first_ends(tmp_path):
    with open_output(tmp_path), pytest.raises(StoreError, match="another run"):
        open_output(tmp_path).__enter__()
    with open_output(tmp_path) as output:
        pickle.loads(pickle.dumps(output.run_token)).verify()


def test_a_folder_that_only_looks_the_same_is_not_taken_for_shared(tmp_path):
    with open_output(tmp_path / "a") as here, open_output(tmp_path / "b") as there:
        lookalike = RunToken(there.folder, here.run_token.token)
        with pytest.raises(InputError, match="not shared"):
            lookalike.verify()


def test_a_store_from_a_later_release_is_refused_untouched(tmp_path):
    (tmp_path / "store.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="Upgrade"):
        open_output(tmp_path).__enter__()
    assert (tmp_path / "store.json").read_text() == '{"format": 2}'


def test_a_file_in_place_of_the_folder_is_bad_input(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(InputError, match="another --out"):
        open_output(tmp_path / "out").__enter__()


def test_credentials_in_a_url_are_refused_and_not_repeated():
    with pytest.raises(InputError) as raised:
        Storage("s3://me:hunter2/x@bucket/out")
    assert "hunter2" not in str(raised.value)


def test_the_lock_excludes_a_run_of_the_first_release(tmp_path):
    with (tmp_path / ".lock").open("a") as file:
        with open_output(tmp_path), pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with pytest.raises(StoreError, match="another run"):
            open_output(tmp_path).__enter__()


def test_the_id_is_the_name_and_a_hash_of_the_location():
    first, second = (sweep_id("my sweep/1", location) for location in ("/a", "/b"))
    assert first.startswith("my-sweep-1-")
    assert first != second
    assert sweep_id("s", "s3://bucket/a/?region=x") == sweep_id("s", "s3://bucket/a")


@pytest.mark.parametrize("spelling", ["file://{}/a", "{}//a/", "/{}/a", "{}/b/../a", "{}/link"])
def test_submit_and_run_compute_the_same_id(tmp_path, spelling):
    (tmp_path / "link").symlink_to(tmp_path / "a")
    typed = spelling.format(tmp_path)
    assert sweep_id("s", typed) == sweep_id("s", Storage(typed).location)
    assert Storage(typed).path == str(tmp_path / "a")
