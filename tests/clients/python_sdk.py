"""Uses the server through the official Python SDK. usage: python_sdk.py VERSION URL|BINARY"""

import asyncio
import os
import sys

import httpx2
from mcp.client import Client, session
from mcp.client.stdio import StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def main(version, target):
    mode = "auto" if version >= "2026" else "legacy"
    if mode == "legacy":
        # The SDK has no option to offer an older version.
        session.LATEST_HANDSHAKE_VERSION = version
    if target.startswith("http"):
        headers = {"Authorization": f"Bearer {os.environ['CLAIMCHECK_TOKEN']}"}
        target = streamable_http_client(target, http_client=httpx2.AsyncClient(headers=headers))
    else:
        target = StdioServerParameters(command=target, args=["stdio"], env=dict(os.environ))
    async with Client(target, mode=mode) as client:
        assert "verify_guard" in [tool.name for tool in (await client.list_tools()).tools]
        code = {"fixed_code": "n = 1", "broken_code": "n = 2"}
        # The SDK checks each result against the tool's output schema.
        for test, verdict in ("assert n == 1", "KILLED"), ("import os", "REJECTED"):
            result = await client.call_tool("verify_guard", {**code, "test_code": test})
            assert result.structured_content["verdict"] == verdict
        assert (await client.call_tool("verify_guard", code)).is_error
        result = await client.call_tool("check_claim_shape", {"claim": "it is fixed and 2x faster"})
        assert result.structured_content["shape"] == "performance"
        result = await client.call_tool("evidence_digest", {"label": "a", "measurement": "b"})
        assert result.structured_content["algorithm"] == "sha256"
        print(client.protocol_version)


asyncio.run(main(*sys.argv[1:]))
