// A real OAuth issuer on loopback. usage: issuer.js [TLS_KEY TLS_CERTIFICATE]
// Each line of input is ["command", options], and gets one line in reply.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { createInterface } from "node:readline";
import { SignJWT, UnsecuredJWT } from "jose";

console.info = console.warn = () => {};
const { default: Provider } = await import("oidc-provider");

const [key, cert] = process.argv.slice(2).map((path) => readFileSync(path));
const server = key ? https.createServer({ key, cert }) : http.createServer();
await once(server.listen(0, "127.0.0.1"), "listening");
const { port } = server.address();
const url = `${key ? "https" : "http"}://127.0.0.1:${port}`;
let keys, handle;
let algorithm = "RS256";
server.on("request", (request, response) => handle(request, response));

const commands = {
  url: () => url,

  // Replaces every key.
  rotate() {
    const kinds = [["rsa", { modulusLength: 2048 }], ["ec", { namedCurve: "P-256" }], ["ec", { namedCurve: "P-384" }], ["ed25519"]];
    keys = kinds.map((kind) => ({ ...generateKeyPairSync(...kind).privateKey.export({ format: "jwk" }), kid: randomUUID() }));
    const client = { grant_types: ["client_credentials"], redirect_uris: [], response_types: [] };
    const getResourceServerInfo = () => ({ scope: "check", accessTokenFormat: "jwt", jwt: { sign: { alg: algorithm } } });
    handle = new Provider(url, {
      jwks: { keys },
      clients: ["first", "second"].map((name) => ({ ...client, client_id: name, client_secret: name })),
      features: { clientCredentials: { enabled: true }, resourceIndicators: { enabled: true, getResourceServerInfo } },
    }).callback();
  },

  // A token from the token endpoint.
  async grant({ client, resource, alg = "RS256" }) {
    algorithm = alg;
    const response = await fetch(`${url}/token`, {
      method: "POST",
      headers: { authorization: `Basic ${btoa(`${client}:${client}`)}` },
      body: new URLSearchParams({ grant_type: "client_credentials", scope: "check", resource }),
    });
    const answer = await response.json();
    if (!response.ok) throw new Error(JSON.stringify(answer));
    return answer.access_token;
  },

  // A token that the endpoint would not give, under the issuer's own key. A null claim is left out.
  sign({ claims, alg = "RS256", kid = keys[0].kid }) {
    const all = { iss: url, sub: "first", exp: Math.floor(Date.now() / 1000) + 600, ...claims };
    const payload = Object.fromEntries(Object.entries(all).filter(([, value]) => value !== null));
    if (alg === "none") return new UnsecuredJWT(payload).encode();
    const secret = alg === "HS256" ? Buffer.from(keys[0].n, "base64url") : { ...keys[0] };
    return new SignJWT(payload).setProtectedHeader({ alg, kid: kid ?? undefined }).sign(secret);
  },

  async stop() {
    server.close().closeAllConnections();
    await once(server, "close");
  },

  async resume() {
    await once(server.listen(port, "127.0.0.1"), "listening");
  },
};

commands.rotate();
for await (const line of createInterface({ input: process.stdin })) {
  const [command, options] = JSON.parse(line);
  console.log((await commands[command](options)) ?? "done");
}
process.exit();
