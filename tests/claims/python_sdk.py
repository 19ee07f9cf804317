"""Uses the memory through the official SDK, which checks each result against its schema."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(binary, db):
    server = StdioServerParameters(command=binary, args=["stdio", "--db", db], env=dict(os.environ))
    async with Client(server) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return result.structured_content

        fields = {"kind": "status", "volatility": "slow", "confidence": 1}
        added = await call("claim_add", entity="launch", claim="late", **fields)
        assert added["conflicts"]
        assert (await call("claim_search", query="", limit=2))["nextOffset"] == 2
        assert (await call("claims_decayed", minStaleness=0))["items"]
        assert (await call("claims_contradictions"))["items"]
        assert (await call("claim_retract", id=added["id"]))["ok"]
        assert (await call("claim_confirm", id=added["id"]))["ok"]
        code = {"fixed_code": "n = 1", "broken_code": "n = 2", "test_code": "assert n == 1"}
        assert (await call("verify_guard", claim="n is 1", entity="n", **code))["memory"]["stored"]
        [resource] = (await client.list_resources()).resources
        everything = json.loads((await client.read_resource(resource.uri)).contents[0].text)
        assert len(everything) == len((await call("claim_search", query=""))["items"])


asyncio.run(main(*sys.argv[1:]))
