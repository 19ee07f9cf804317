// Uses the server through the official TypeScript SDK. usage: typescript_sdk.js VERSION URL|BINARY
// Over HTTP it sends CLAIMCHECK_TOKEN, or else finds the issuer and signs in as OAUTH_CLIENT.
import assert from "node:assert/strict";
import { Client, ClientCredentialsProvider, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [version, target] = process.argv.slice(2);
const options =
  version >= "2026" ? { versionNegotiation: { mode: { pin: version } } } : { supportedProtocolVersions: [version] };
const { CLAIMCHECK_TOKEN: token, OAUTH_CLIENT: clientId } = process.env;
const credentials = token
  ? { requestInit: { headers: { Authorization: `Bearer ${token}` } } }
  : { authProvider: new ClientCredentialsProvider({ clientId, clientSecret: clientId, scope: "check" }) };
const client = new Client({ name: "test", version: "1" }, options);
await client.connect(
  target.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(target), credentials)
    : new StdioClientTransport({ command: target, args: ["stdio"], env: process.env }),
);

const { tools } = await client.listTools();
assert(tools.some((tool) => tool.name === "verify_guard"));
const code = { fixed_code: "n = 1", broken_code: "n = 2" };
// The SDK checks each result against the tool's output schema.
for (const [test_code, verdict] of [["assert n == 1", "KILLED"], ["import os", "REJECTED"]]) {
  const result = await client.callTool({ name: "verify_guard", arguments: { ...code, test_code } });
  assert.equal(result.structuredContent.verdict, verdict);
}
assert((await client.callTool({ name: "verify_guard", arguments: code })).isError);
console.log(client.getNegotiatedProtocolVersion());
await client.close();
