"""A real llama.cpp server with a SmolLM2 model."""

from contextlib import contextmanager

from tests.programs import TOOLS, answers, free_ports, running
from tests.sweeps import wait_until


@contextmanager
def llama_server(size="135M", context=2048, threads=1, options=()):
    """Yields the server's `base_url`."""
    [port] = free_ports(1)
    model = ("-m", TOOLS / "models" / f"{size}.gguf", "--alias", f"SmolLM2-{size}-Instruct")
    place = ("--host", "127.0.0.1", "--port", port, "--offline", "--no-webui")
    sizes = ("-c", context, "--parallel", 1, "--threads", threads)
    with running(
        TOOLS / "llama" / "bin" / "llama-server", *model, *place, *sizes, *options
    ) as server:
        wait_until(lambda: server.poll() is not None or answers(f"http://127.0.0.1:{port}/health"))
        assert server.poll() is None, "llama-server did not start"
        yield f"http://127.0.0.1:{port}/v1"
