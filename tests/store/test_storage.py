"""Arrow's real clients for buckets, against servers on loopback that replace a file mid-read."""

import errno
import json
import multiprocessing
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from voirdire.errors import InputError, StoreError
from voirdire.store.json_files import read_json_file
from voirdire.store.output import open_output
from voirdire.store.ownership import marked_parquet
from voirdire.store.storage import Storage


@contextmanager
def server(answer):
    """Yield the options for a bucket's URL. `answer` gives a request's status, headers and body."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_HEAD = do_PUT = do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        # Arrow holds the GIL during some requests, so a thread could not answer them.
        process = multiprocessing.get_context("fork").Process(target=http.serve_forever)
        process.start()
        try:
            yield f"endpoint_override=127.0.0.1:{http.server_port}&scheme=http"
        finally:
            process.kill()
            process.join()


def lease(beat):
    return json.dumps({"format": 1, "run": "r", "machine": "far", "pid": 1, "beat": beat}).encode()


def cloud_storage(content, replaced_at):
    """Serve only lock.json. It is replaced just after each of these requests for its metadata."""
    state = {"generation": 1, "asked": 0}

    def answer(request):
        generation, gone = state["generation"], (404, {}, b'{"error": {"code": 404}}')
        if "lock.json" not in request.path:
            return gone
        body = content(generation)
        if "alt=media" in request.path:
            is_stale = (
                "generation=" in request.path and f"generation={generation}" not in request.path
            )
            return gone if is_stale else (200, {"x-goog-generation": generation}, body)
        state["asked"] += 1
        state["generation"] += state["asked"] in replaced_at
        about = {
            "bucket": "b",
            "name": "out/lock.json",
            "generation": generation,
            "size": len(body),
        }
        return 200, {}, json.dumps(about).encode()

    return answer


def test_a_file_that_is_replaced_as_it_is_opened_is_read_again():
    with server(cloud_storage(lease, replaced_at=[1, 2])) as options:
        assert Storage(f"gs://anonymous@b/out?{options}").read("lock.json") == lease(3)


def test_a_file_that_never_stays_is_an_error_and_not_absent():
    with server(cloud_storage(lease, replaced_at=range(99))) as options:
        folder = Storage(f"gs://anonymous@b/out?{options}")
        with pytest.raises(StoreError, match=r"cannot read .*lock\.json: it was replaced"):
            folder.read("lock.json")


def test_a_second_run_that_meets_the_heartbeat_is_told_of_the_first(monkeypatch):
    monkeypatch.setattr("voirdire.store.lock.time.sleep", lambda _: None)
    with (
        server(cloud_storage(lease, replaced_at=[1, 3])) as options,
        pytest.raises(StoreError, match="another run is using"),
    ):
        open_output(f"gs://anonymous@b/out?{options}").__enter__()


@pytest.mark.parametrize("content", [b'{"lockfileVersion": 3}', b'{"format": 1}'])
def test_a_users_lock_file_in_a_bucket_is_not_taken_for_a_lapsed_lease(content):
    with (
        server(cloud_storage(lambda _: content, replaced_at=[])) as options,
        pytest.raises(InputError, match=r"has lock\.json, which voirdire will not replace"),
    ):
        open_output(f"gs://anonymous@b/out?{options}").__enter__()


@pytest.fixture
def s3(monkeypatch):
    # Without the first of these the AWS SDK asks a cloud metadata address for settings.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tester")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-a-real-secret")
    return lambda options: Storage(f"s3://b/out?{options}&region=us-east-1")


def test_a_small_s3_object_takes_one_request(s3, tmp_path):
    def answer(request):
        with (tmp_path / "log").open("a") as log:
            print(request.command, request.path, file=log)
        return 200, {"ETag": '"1"'}, b""

    with server(answer) as options:
        s3(options).write("calls/1-0123456789abcdef.parquet", b"replies")
    assert (tmp_path / "log").read_text() == "PUT /b/out/calls/1-0123456789abcdef.parquet\n"


def test_an_s3_object_that_grows_as_it_is_read_is_not_called_damaged(s3):
    versions = iter([lease(1.5)])

    def answer(request):
        body = next(versions, lease(1.23456))
        last = int(request.headers.get("Range", f"-{len(body)}").rpartition("-")[2])
        return 200, {}, body[: last + 1]

    with server(answer) as options:
        assert read_json_file(s3(options), "lock.json")["beat"] == 1.23456


def test_a_table_is_written_in_row_groups_and_replaced_only_when_whole(tmp_path):
    folder, table = Storage(tmp_path), pa.table({"n": range(10)})
    folder.write("t.parquet", marked_parquet(table, {}, row_group_size=4))

    def failing():
        yield next(marked_parquet(table.slice(5), {}))
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(StoreError, match="No space left"):
        folder.write("t.parquet", failing())
    file = pq.ParquetFile(tmp_path / "t.parquet")
    assert (file.num_row_groups, file.read().to_pydict()) == (3, table.to_pydict())
    assert [each.name for each in tmp_path.iterdir()] == ["t.parquet"]
