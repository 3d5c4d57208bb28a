// A provider of OpenID Connect on loopback. Its people are in a JSON file, by their login.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [packages, port, callback, file] = process.argv.slice(2);
const { default: Provider } = await import(createRequire(`${packages}/`).resolve("oidc-provider"));

new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "hopcount", client_secret: "a secret", redirect_uris: [callback] }],
  claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, ...JSON.parse(readFileSync(file))[sub] }),
  }),
}).listen(port, "127.0.0.1");
