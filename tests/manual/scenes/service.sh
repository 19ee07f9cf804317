# A service on a free port has answered one call from a tenant, and has stopped.
cd ~
token=0123456789abcdef0123456789abcdef
echo "build-bot sha256:$(printf %s "$token" | sha256sum | cut -c-64)" > tokens
python3 - "$token" <<'END'
import json, re, subprocess, sys, urllib.request
from pathlib import Path

command = ["claimcheck", "streamable-http", "--bind", "127.0.0.1:0", "--tokens", "tokens"]
service = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
try:
    url = re.search(r"http://[\d.:]+/mcp", service.stderr.readline())[0]
    files = {"fixed_code": "fixed.py", "broken_code": "broken.py", "test_code": "test.py"}
    sources = {key: Path("claimcheck/examples/clamp", name).read_text() for key, name in files.items()}
    params = {"name": "verify_guard", "arguments": sources}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {"Authorization": f"Bearer {sys.argv[1]}", "Content-Type": "application/json"}
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(call).encode(), headers)).read()
finally:
    service.terminate()
    Path("service.log").write_text(service.stderr.read())
    service.wait()
END
