// The operations of each kind of client. Each throws a plain Error if its answer is wrong.

import {
  type Remote,
  RpcEnv,
  SparkClient,
  type TransportClient,
  TransportConf,
  TransportContext,
  type WaitOptions,
  withOptions,
} from "../../../mod.ts";
import { concat } from "../../../protocol/byte_writer.ts";
import { ignore } from "../../../transport/waiting.ts";
import { text } from "../../helpers.ts";
import { checkPayload, CHUNKS, ITEMS, payload } from "./payloads.ts";
import type { endpoint } from "./servers.ts";

export type Kind = keyof typeof CLIENTS;
export type CarrierName = "tcp" | "ws";
export type Ports = Record<Kind | "shuffle", Record<CarrierName, number>>;

/** It connects when it is first used, and again after it has lost its connection. */
export interface Client {
  operations: Record<string, (id: number, options: WaitOptions) => Promise<void>>;
  close(): unknown;
}

type Settings = { conf?: Record<string, string>; log?: string };
type Use<T, Rest extends unknown[] = []> = (on: T, id: number, ...rest: Rest) => Promise<void>;

const request = (id: number, purpose: number) => concat([payload(id), Uint8Array.of(purpose)]);

function check(condition: boolean, what: string) {
  if (!condition) throw new Error(what);
}

function transport(address: string, { conf }: Settings): Client {
  const context = new TransportContext(new TransportConf("rpc", conf), {}, { onError: ignore });
  const pool = context.createClientFactory();
  const on =
    (use: Use<TransportClient, [WaitOptions]>) => async (id: number, options: WaitOptions) =>
      use(await pool.createClient(address), id, options);
  return {
    close: () => pool.close(),
    operations: {
      rpc: on(async (client, id, options) => {
        checkPayload(await client.sendRpc(request(id, 0), options), id, 1);
      }),
      chunks: on(async (client, id, options) => {
        const streamId = BigInt(text(await client.sendRpc(request(id, 1), options)));
        await Promise.all(Array.from({ length: CHUNKS }, async (_, i) => {
          checkPayload(await client.fetchChunk(streamId, i, options), id, i + 1);
        }));
      }),
      download: on(async (client, id, options) => {
        const pieces = await Array.fromAsync(await client.stream(`${id}`, options));
        checkPayload(concat(pieces), id, 1);
      }),
      upload: on(async (client, id, options) => {
        checkPayload(await client.uploadStream(new Uint8Array(0), payload(id), options), id, 1);
      }),
    },
  };
}

async function endpoints(address: string, { conf }: Settings): Promise<Client> {
  const env = await RpcEnv.create({ conf, onError: ignore });
  let remote: Remote<typeof endpoint>;
  const on = (use: Use<typeof remote>) => async (id: number, options: WaitOptions) => {
    remote ??= await env.setupEndpointRef<typeof endpoint>(address, { name: "stress" });
    await use(withOptions(remote, options), id);
  };
  return {
    close: () => env.close(),
    operations: {
      call: on(async (remote, id) => checkPayload(await remote.answer(payload(id)), id, 1)),
      streamedResult: on(async (remote, id) => {
        let part = 0;
        for await (const item of remote.items(payload(id))) {
          checkPayload(item, id, ++part);
          if (id % 11 === 0) return;
        }
        check(part === ITEMS, `Stream ${id} has ended after ${part} items`);
      }),
      streamedArgument: on(async (remote, id) => {
        const items = Array.from({ length: ITEMS }, (_, i) => payload(id, i + 1));
        checkPayload(await remote.take(payload(id), ReadableStream.from(items)), id, ITEMS + 1);
      }),
    },
  };
}

function driver(address: string, { log }: Settings): Client {
  const conf = { "hive.spark.client.connect.timeout": "60s" };
  let connecting: Promise<SparkClient> | undefined;
  const on =
    (use: Use<SparkClient, [object, WaitOptions]>) => async (id: number, options: WaitOptions) => {
      const forget = () => connecting = undefined;
      if (!connecting) {
        connecting = SparkClient.connect(address, { conf, onError: ignore });
        connecting.then((spark) => spark.closed).then(forget, forget);
      }
      await use(await connecting, id, { request: payload(id), log }, options);
    };
  return {
    close: () => connecting?.then((spark) => spark.close(), ignore),
    operations: {
      run: on(async (spark, id, input, options) => {
        checkPayload(await spark.run("answer", input, options), id, 1);
      }),
      submit: on(async (spark, id, input, { signal }) => {
        const handle = spark.submit("answer", input, { signal });
        const states = await Array.fromAsync(handle.states());
        const end = states.findIndex((state) => /SUCCEEDED|FAILED|CANCELLED/.test(state));
        check(end === states.length - 1, `Job ${id} went through ${states}`);
        checkPayload(await handle.result, id, 1);
      }),
    },
  };
}

export const CLIENTS = { transport, endpoints, driver };

export function addressOf(ports: Ports[Kind], carrier: CarrierName) {
  return `${carrier === "ws" ? "ws" : "spark"}://127.0.0.1:${ports[carrier]}`;
}
