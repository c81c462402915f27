"""Runs `scripts/vllm` for the length of some tests."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator

import openai
from support import ROOT

MODEL = "SmolLM2-135M-Instruct"
SECONDS_TO_START = 600


def page(client: openai.OpenAI, path: str) -> str:
    with urllib.request.urlopen(str(client.base_url.join(path)), timeout=60) as response:
        return response.read().decode()


def metric(client: openai.OpenAI, name: str) -> list[float]:
    """One of vLLM's counters, for each engine."""
    lines = page(client, "/metrics").splitlines()
    return [float(line.split()[-1]) for line in lines if line.startswith(f"vllm:{name}{{")]


@contextlib.contextmanager
def serve(*arguments: str, **variables: str) -> Iterator[openai.OpenAI]:
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="-", max_retries=0)
    with tempfile.TemporaryFile("a+") as log:
        server = subprocess.Popen(
            [ROOT / "scripts/vllm", str(port), *arguments],
            env=os.environ | variables,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            _wait_for(server, client)
            yield client
        finally:
            # The engines are further processes in the server's group.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()
            log.seek(0)
            print(log.read())


def _wait_for(server: subprocess.Popen, client: openai.OpenAI) -> None:
    deadline = time.monotonic() + SECONDS_TO_START
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(urllib.error.URLError, ConnectionError, TimeoutError):
            page(client, "/health")
            return
        time.sleep(0.5)
    raise RuntimeError("vLLM didn't start")
