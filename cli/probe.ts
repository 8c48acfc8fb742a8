import { probe } from "../rpc/probe.ts";
import { toTarget } from "../transport/carriers/address.ts";
import { asUsage, type Command } from "./command.ts";
import {
  APP_OPTION,
  CONF_OPTIONS,
  endpointOf,
  loadConf,
  TIMEOUT_OPTION,
  withTimeout,
} from "./settings.ts";

export const command: Command = {
  operands: "ADDRESS [ENDPOINT]",
  description:
    `Exits with 0 if a Spark daemon, driver or shuffle service answers at spark://HOST:PORT,
and has ENDPOINT if one is named. Otherwise it says why not, and exits with 1.`,
  options: {
    timeout: { ...TIMEOUT_OPTION.timeout, help: "Give up after this long. Default: 5s." },
    ...APP_OPTION,
    ...CONF_OPTIONS,
  },

  async run(args, stop) {
    const [address, endpoint = endpointOf(address)] = args.operands;
    asUsage(() => toTarget(address));
    const signal = withTimeout(args, stop, "5s");
    const kind = await probe(address, {
      endpoint,
      signal,
      appId: args.get("app-id"),
      conf: await loadConf(args),
    });
    console.log("%s", `ok: ${endpoint ?? kind}`);
  },
};
