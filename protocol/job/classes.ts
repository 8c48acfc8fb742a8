// The classes of the job protocol. Hive 2.3, Hive 3.1 and Livy differ only in these tables.

import type { ClassTable } from "./kryo.ts";

/** Whose classes a connection speaks. Nothing on the wire announces it. */
export type Dialect = "hive2" | "hive3" | "livy";

type Fields = Readonly<Record<string, string>>;

/** Classes whose Java names are `prefix` and then their own. */
export function under(prefix: string, classes: Record<string, Fields>): ClassTable {
  return Object.fromEntries(
    Object.entries(classes).map(([name, fields]) => [name, { java: prefix + name, fields }]),
  );
}

function longs(...names: string[]): Fields {
  return Object.fromEntries(names.map((name) => [name, "long"]));
}

function common(home: string): ClassTable {
  const rpc = `${home}.rpc.Rpc$`;
  return {
    MessageType: { java: `${rpc}MessageType`, constants: ["CALL", "REPLY", "ERROR"] },
    MessageHeader: {
      java: `${rpc}MessageHeader`,
      id: 16,
      fields: { id: "long", type: "MessageType" },
    },
    NullMessage: { java: `${rpc}NullMessage`, id: 17 },
    SaslMessage: {
      java: `${rpc}SaslMessage`,
      id: 18,
      fields: { clientId: "String", payload: "[B" },
    },
    ...under(`${home}.BaseProtocol$`, {
      JobRequest: { id: "String", job: "Object" },
      SyncJobRequest: { job: "Object" },
      CancelJob: { id: "String" },
      EndSession: {},
      JobStarted: { id: "String" },
      Error: { cause: "String" },
    }),
  };
}

/** What our own driver adds to Hive's. docs/job-protocol.md describes them. */
function flintwire(): ClassTable {
  return under("flintwire.", {
    ModuleJob: {
      id: "String",
      name: "String",
      input: "[B",
      isHeld: "boolean",
      queueTimeoutMs: "double",
    },
    ReleaseJob: { id: "String" },
    AttachJob: { id: "String" },
    StageSize: { clientJobId: "String", sparkJobId: "int", numTasks: "int" },
  });
}

function hive(moreMetrics: string[]): ClassTable {
  const home = "org.apache.hive.spark.client";
  return {
    ...common(home),
    ...flintwire(),
    ...under(`${home}.BaseProtocol$`, {
      JobSubmitted: { clientJobId: "String", sparkJobId: "int" },
      JobMetrics: {
        jobId: "String",
        metrics: "Object",
        sparkJobId: "int",
        stageId: "int",
        taskId: "long",
      },
      JobResult: { error: "String", id: "String", result: "Object", sparkCounters: "Object" },
    }),
    ...under(`${home}.SparkClientImpl$`, {
      AddJarJob: { path: "String" },
      AddFileJob: { path: "String" },
      GetExecutorCountJob: {},
      GetDefaultParallelismJob: {},
    }),
    ...under(`${home}.metrics.`, {
      Metrics: {
        ...longs("executorDeserializeTime", "executorRunTime", "jvmGCTime", ...moreMetrics),
        ...longs("resultSerializationTime", "resultSize", "memoryBytesSpilled", "diskBytesSpilled"),
        inputMetrics: "Object",
        shuffleReadMetrics: "Object",
        shuffleWriteMetrics: "Object",
      },
      InputMetrics: longs("bytesRead"),
      ShuffleReadMetrics: longs(
        "fetchWaitTime",
        "localBlocksFetched",
        "remoteBlocksFetched",
        "remoteBytesRead",
      ),
      ShuffleWriteMetrics: longs("shuffleBytesWritten", "shuffleWriteTime"),
    }),
    ...under("org.apache.hive.spark.counter.", {
      SparkCounters: { sparkCounterGroups: "StringMap" },
      SparkCounterGroup: {
        groupDisplayName: "String",
        groupName: "String",
        sparkCounters: "StringMap",
      },
      SparkCounter: {
        accumValue: "long",
        accumulator: "Object",
        displayName: "String",
        name: "String",
      },
    }),
  };
}

function livy(): ClassTable {
  const home = "org.apache.livy.rsc";
  return {
    ...common(home),
    JobState: {
      java: "org.apache.livy.JobHandle$State",
      constants: ["SENT", "QUEUED", "STARTED", "CANCELLED", "FAILED", "SUCCEEDED"],
    },
    StatementState: {
      java: `${home}.driver.StatementState`,
      constants: ["Waiting", "Running", "Available", "Cancelling", "Cancelled"],
    },
    ...under(`${home}.BaseProtocol$`, {
      RemoteDriverAddress: { host: "String", port: "int" },
      JobResult: { error: "String", id: "String", result: "Object" },
      BypassJobRequest: {
        id: "String",
        jobType: "String",
        serializedJob: "[B",
        synchronous: "boolean",
      },
      GetBypassJobStatus: { id: "String" },
      ReplJobRequest: { code: "String", codeType: "String" },
      GetReplJobResults: {
        allResults: "boolean",
        from: "java.lang.Integer",
        size: "java.lang.Integer",
      },
      CancelReplJobRequest: { id: "int" },
      ReplCompleteRequest: { code: "String", codeType: "String", cursor: "int" },
      ReplState: { state: "String" },
      InitializationError: { stackTrace: "String" },
    }),
    ...under(`${home}.`, {
      PingJob: {},
      BypassJobStatus: { error: "String", result: "[B", state: "JobState" },
      ReplJobResults: { statements: "Object" },
    }),
    ...under(`${home}.driver.`, {
      AddJarJob: { path: "String" },
      AddFileJob: { path: "String" },
      Statement: {
        ...longs("started", "completed"),
        code: "String",
        id: "java.lang.Integer",
        output: "String",
        progress: "double",
        state: "Object",
      },
    }),
    ...under("java.util.concurrent.atomic.", { AtomicReference: { value: "Object" } }),
  };
}

/** The class table of a dialect. */
export function classesOf(dialect: Dialect): ClassTable {
  switch (dialect) {
    case "hive2":
      return hive([]);
    case "hive3":
      return hive(["executorCpuTime", "executorDeserializeCpuTime", "taskDurationTime"]);
    case "livy":
      return livy();
    default:
      throw new TypeError(`Cannot speak ${dialect}: expected hive2, hive3 or livy`);
  }
}
