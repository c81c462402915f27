"""One server for all tests. `scripts/checks/clients` says where the command and the model are."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import Any

import openai
import pytest

from shapes import KEY

# Nothing may leave this machine: no traces, no telemetry and no detour through a proxy.
os.environ.update(
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    OTEL_SDK_DISABLED="true",
    DO_NOT_TRACK="1",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    # LiteLLM would fetch its lists of prices and the like, and read any `.env` file.
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_AUTOROUTER_PRESETS="True",
    LITELLM_LOCAL_BLOG_POSTS="True",
    LITELLM_LOCAL_POLICY_TEMPLATES="True",
    LITELLM_MODE="PRODUCTION",
    HF_HUB_OFFLINE="1",
    NO_PROXY="127.0.0.1",
    no_proxy="127.0.0.1",
)


def refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise OSError(f"a client looks for {arguments[0]!r}; switch that off")


sys.addaudithook(refuse_other_hosts)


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
