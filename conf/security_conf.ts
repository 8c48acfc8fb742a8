import { ConfigError, type ConfigProvider } from "./config_provider.ts";
import { boolean, type Kind, oneOf, readSetting } from "./setting.ts";
import type { TransportConf } from "./transport_conf.ts";

/** One secret for every application, or the secret of each. `undefined` refuses that one. */
export type Secret =
  | string
  | ((appId: string) => string | undefined | PromiseLike<string | undefined>);

/** PEM text. A process that only dials needs no key. */
interface TlsSettings {
  readonly cert: string | undefined;
  readonly key: string | undefined;
}

const SECRET = "spark.authenticate.secret";
const SECRET_FILES = [
  "spark.authenticate.secret.file",
  "spark.authenticate.secret.driver.file",
  "spark.authenticate.secret.executor.file",
];
const SECRET_VARIABLE = "_SPARK_AUTH_SECRET";

export const AES_KEY = "spark.network.crypto.enabled";
export const TLS_KEY = "spark.ssl.rpc.enabled";
const SASL_ENCRYPTION = [
  "spark.authenticate.enableSaslEncryption",
  "spark.network.sasl.serverAlwaysEncrypt",
];

/** The protection that the settings ask for. What cannot be honoured is a `ConfigError`. */
export class SecurityConf {
  /** Set if TLS is on. */
  readonly tls: TlsSettings | undefined;
  /** PEM text, trusted beside the system's authorities, for TLS and any `wss://` address. */
  readonly caCerts: string[];
  /** Whether SASL may stand in for the AES handshake, which leaves the connection unencrypted. */
  readonly allowsSasl: boolean;
  readonly #secret: Secret | undefined;

  /** `secret` takes precedence over the environment and the settings. */
  constructor(readonly conf: TransportConf, secret?: Secret) {
    if (secret === "") throw new ConfigError(SECRET, "Cannot authenticate with an empty secret");
    if (secret && typeof secret === "object") {
      throw new TypeError("Cannot use this secret: expected a string or a function");
    }
    this.#secret = secret ?? secretOf(conf);
    const saslKey = SASL_ENCRYPTION.find((key) => readSetting(conf, key, boolean));
    if (saslKey && !conf.encryptionEnabled) {
      throw cannotHonour(
        saslKey,
        `SASL's 3DES is not supported; use ${AES_KEY}, or ${TLS_KEY} in its place`,
      );
    }
    if (conf.encryptionEnabled && !this.isAuthenticated) throw noSecret(AES_KEY);
    this.allowsSasl = !conf.encryptionEnabled || (conf.saslFallback && !saslKey);
    const trusted = readFile(conf, "spark.flintwire.ssl.trustedCerts", readPem);
    this.tls = conf.sslRpcEnabled ? tlsOf(conf, trusted) : undefined;
    this.caCerts = [this.tls?.cert, trusted].filter((pem) => pem !== undefined);
  }

  /** Whether peers must know a secret. */
  get isAuthenticated(): boolean {
    return this.#secret !== undefined;
  }

  /** Whether the settings ask for AES or TLS. */
  get isEncrypted(): boolean {
    return this.conf.encryptionEnabled || this.conf.sslRpcEnabled;
  }

  /** Whether a WebSocket must be `wss://`. Whoever is vouched for skips the handshake, and so AES. */
  needsTls(isVouchedFor: boolean): boolean {
    return isVouchedFor ? this.isEncrypted : this.tls !== undefined;
  }

  /** An empty secret counts as none. */
  async secretFor(appId: string): Promise<string | undefined> {
    const secret = typeof this.#secret === "function" ? await this.#secret(appId) : this.#secret;
    return typeof secret === "string" && secret !== "" ? secret : undefined;
  }

  /** The certificate and key to listen with, if TLS is on. */
  serverTls(): { cert: string; key: string } | undefined {
    if (!this.tls) return undefined;
    const { cert, key } = this.tls;
    if (cert && key) return { cert, key };
    throw cannotHonour(TLS_KEY, "listening needs spark.ssl.rpc.certChain and .privateKey, as PEM");
  }
}

/** The key by which `conf` asks for encryption, if it does. */
export function encryptionKey(conf: ConfigProvider): string | undefined {
  return [...SASL_ENCRYPTION, AES_KEY, TLS_KEY].find((key) => readSetting(conf, key, boolean));
}

/** The secret of the environment or the settings, if any. Spark takes a file's bytes as base64. */
export function secretOf(conf: ConfigProvider): string | undefined {
  const file = SECRET_FILES.find((key) => conf.get(key) !== undefined);
  const secret = secretVariable() || conf.get(SECRET) ||
    (file && readFile(conf, file, (path) => Deno.readFileSync(path).toBase64()));
  if (secret) return secret;
  const key = file ?? (conf.get(SECRET) !== undefined ? SECRET : undefined) ??
    (readSetting(conf, "spark.authenticate", boolean) ? "spark.authenticate" : undefined);
  if (key) throw noSecret(key);
}

/** Read only if that is allowed already, so that the library never prompts. */
function secretVariable(): string | undefined {
  if (!("Deno" in globalThis)) return undefined;
  const { state } = Deno.permissions.querySync({ name: "env", variable: SECRET_VARIABLE });
  return state === "granted" ? Deno.env.get(SECRET_VARIABLE) : undefined;
}

function tlsOf(conf: ConfigProvider, trusted: string | undefined): TlsSettings {
  // As in Spark, each key falls back on its twin in spark.ssl.
  const keyOf = (name: string) =>
    [`spark.ssl.rpc.${name}`, `spark.ssl.${name}`].find((key) => conf.get(key)) ?? "";
  const refuse = (name: string, why: string) => {
    if (keyOf(name)) throw cannotHonour(keyOf(name), why);
  };
  const cert = readFile(conf, keyOf("certChain"), readPem);
  // Spark too prefers PEM files to a store, when it has both.
  const stores = "Java key stores are not supported; use";
  if (!cert) refuse("keyStore", `${stores} spark.ssl.rpc.certChain and .privateKey, as PEM`);
  if (!cert && !trusted) refuse("trustStore", `${stores} spark.flintwire.ssl.trustedCerts, as PEM`);
  refuse("privateKeyPassword", "give spark.ssl.rpc.privateKey unencrypted");
  refuse("enabledAlgorithms", "Deno chooses among AES-GCM and ChaCha20 itself; remove the setting");
  readSetting(conf, keyOf("protocol"), oneOf("TLSv1.2", "TLSv1.3", "TLS"));
  if (readSetting(conf, keyOf("needClientAuth"), boolean)) {
    refuse("needClientAuth", "client certificates are not supported; use spark.authenticate");
  }
  const key = readFile(conf, keyOf("privateKey"), readPem);
  if (key && !key.includes("PRIVATE KEY-----")) refuse("privateKey", "its file holds no key");
  return { cert, key };
}

/** The error leaves the path out, since a key or a secret is easily pasted in its place. */
function readFile(conf: ConfigProvider, key: string, read: Kind<string>): string | undefined {
  const path = conf.get(key);
  try {
    return path === undefined ? undefined : read(path);
  } catch (error) {
    const [why] = (error as Error).message.split(/:| to "/);
    throw new ConfigError(key, `Cannot read the file that ${key} names: ${why}`);
  }
}

function readPem(path: string): string {
  const text = Deno.readTextFileSync(path).replace(/^\uFEFF/, "");
  if (!text.includes("-----BEGIN ")) {
    throw new Error("it is not PEM; Java key stores are not supported");
  }
  if (/^(-----BEGIN |Proc-Type: 4,)ENCRYPTED/m.test(text)) {
    throw new Error("the key must not be encrypted");
  }
  return text;
}

function noSecret(key: string): ConfigError {
  return cannotHonour(
    key,
    `it needs a secret in ${SECRET_VARIABLE} (with --allow-env), ${SECRET} or ${SECRET_FILES[0]}`,
  );
}

export function cannotHonour(key: string, why: string): ConfigError {
  return new ConfigError(key, `Cannot honour ${key}: ${why}`);
}
