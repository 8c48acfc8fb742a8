// Stands in for spark-submit, with a driver that can answer the SQL `one`.

import { JobConf } from "../../conf/job_conf.ts";
import { loadSparkDefaults } from "../../conf/spark_defaults.ts";
import { dialJobPeer } from "../../jobs/job_handshake.ts";
import { livyKryo } from "../../jobs/livy/statements.ts";
import { FakeDriver, resultText } from "../jobs/livy_fake.ts";

export function driverOfOne(credentials?: FakeDriver["credentials"]) {
  const driver = new FakeDriver(credentials);
  driver.results.set("one", [`.${resultText([["n", "int", "integer"]], [[1]])}`]);
  return driver;
}

if (import.meta.main) {
  const settings = await loadSparkDefaults(Deno.args[1]);
  const [clientId, secret, port] = ["client.auth.id", "client.auth.secret", "launcher.port"]
    .map((key) => settings[`spark.__livy__.livy.rsc.${key}`]);
  const driver = driverOfOne({ clientId, secret });
  const options = { conf: new JobConf({}, "livy"), kryo: livyKryo(), dispatcher: {} };
  const rpc = await dialJobPeer(`127.0.0.1:${port}`, driver.credentials, options);
  await rpc.call({ $: "RemoteDriverAddress", host: "127.0.0.1", port: driver.port });
  await driver.ended.promise;
  Deno.exit(0);
}
