// Makes one signed call, as Outscale's JavaScript SDK does: call.mjs ACCESS SECRET URL BODY
import process from "node:process";
import { AwsClient } from "aws4fetch";

const [accessKeyId, secretAccessKey, url, body] = process.argv.slice(2);
const client = new AwsClient({ accessKeyId, secretAccessKey, service: "api", region: "eu-west-2" });
const response = await client.fetch(url, { body, headers: { "content-type": "application/json" } });
process.stdout.write(await response.text());
process.exitCode = response.ok ? 0 : 1;
