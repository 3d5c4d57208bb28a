// Makes the calls on standard input with Shlink's own client, and prints what each gave or threw.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [folder, baseUrl, apiKey] = process.argv.slice(2);
const sdk = `${folder}/node_modules/@shlinkio/shlink-js-sdk`;
const { exports } = createRequire(import.meta.url)(`${sdk}/package.json`);
const load = (name) => import(`${sdk}/${exports[name].import ?? exports[name].default ?? exports[name]}`);
const { ShlinkApiClient } = await load(".");
const { FetchHttpClient } = await load("./fetch");
const client = new ShlinkApiClient(new FetchHttpClient(), { baseUrl, apiKey });

const results = [];
for (const [method, ...values] of JSON.parse(readFileSync(0))) {
  results.push(await client[method](...values).catch((error) => ({ error })));
}
console.log(JSON.stringify(results));
