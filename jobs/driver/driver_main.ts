/**
 * The entry point of the driver that `SparkClient.start` launches, which ends with its one client.
 *
 * @module
 */

import { classesOf } from "../../protocol/job/classes.ts";
import { Kryo } from "../../protocol/job/kryo.ts";
import { readGreeting } from "../launch/deno_child.ts";
import type { DriverPlan } from "./driver_options.ts";
import { DriverProtocol } from "./driver_protocol.ts";

if (import.meta.main) {
  const { setup, callBack } = await readGreeting<DriverPlan>();
  // Executors end themselves when their driver is gone, so there is nothing to wait for.
  Deno.stdin.read(new Uint8Array(1)).finally(() => Deno.exit(0));
  const driver = new DriverProtocol(setup);
  const client = await callBack({
    kryo: new Kryo(classesOf("hive3")),
    dispatcher: driver.dispatcher,
  });
  await Promise.race([driver.endRequested, client.closed]);
  await driver.close();
  await client.close();
  Deno.exit(0);
}
