"""One server for all tests. `scripts/checks/clients` says where the command and the model are."""

import os
import re
import subprocess
import threading
from collections.abc import Iterator

import openai
import pytest

from shapes import KEY

# Nothing may leave this machine: no traces, no telemetry and no detour through a proxy.
os.environ.update(
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    OTEL_SDK_DISABLED="true",
    DO_NOT_TRACK="1",
    NO_PROXY="127.0.0.1",
    no_proxy="127.0.0.1",
)


@pytest.fixture(scope="session")
def url() -> Iterator[str]:
    command = [os.environ["TOKENMASK_BIN"], "serve", "--model", os.environ["TOKENMASK_MODEL"]]
    command += ["--port", "0", "--threads", "1", "--ctx-size", "1024", "--api-key", KEY]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            line = server.stderr.readline()
            found = re.search(r"http://127\.0\.0\.1:\d+/v1", line)
            assert found, line
            threading.Thread(target=server.stderr.read, daemon=True).start()
            yield found[0]
            server.terminate()
            assert server.wait(timeout=60) == 0
        finally:
            server.kill()


@pytest.fixture
def client(url: str) -> Iterator[openai.OpenAI]:
    # The client then checks each response against its own models of the API.
    with openai.OpenAI(
        base_url=url, api_key=KEY, max_retries=0, _strict_response_validation=True
    ) as client:
        yield client
