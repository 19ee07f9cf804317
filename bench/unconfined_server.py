"""The peer for verdicts: an MCP server that runs both sides inside itself, with no sandbox.

usage: unconfined_server.py [HTTP_PORT]
"""

import ast
import sys

from mcp.server.mcpserver import MCPServer

app = MCPServer("unconfined", log_level="ERROR")


def succeeds(code: str, test: str) -> bool:
    namespace: dict[str, object] = {}
    try:
        for source in code, test:
            tree = ast.parse(source)
            if any(getattr(node, "id", None) in ("eval", "open") for node in ast.walk(tree)):
                return False
            exec(compile(tree, "snippet", "exec"), namespace)
    except Exception:
        return False
    return True


@app.tool()
def verify_guard(fixed_code: str, broken_code: str, test_code: str) -> dict[str, str]:
    outcomes = succeeds(fixed_code, test_code), succeeds(broken_code, test_code)
    return {"verdict": "KILLED" if outcomes == (True, False) else "NOT_KILLED"}


if len(sys.argv) > 1:
    app.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    app.run("stdio")
