package org.apache.hive.spark.client;

import flintwire.*;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.nio.NioEventLoopGroup;
import java.util.*;
import java.util.concurrent.CompletableFuture;
import org.apache.hive.spark.client.rpc.Rpc;

/** Hive's own Rpc and messages, as a client of our driver. It prints what it hears. */
public class HiveClient extends BaseProtocol {
  static CompletableFuture<Void> ended;

  public static void main(String[] args) throws Exception {
    Rpc rpc = Rpc.createClient(Map.of("hive.spark.client.connect.timeout", "30000"), new NioEventLoopGroup(1),
        "127.0.0.1", Integer.parseInt(args[0]), "a client", System.getenv("SECRET"), new HiveClient()).get();
    Object[][] stock = {{"GetExecutorCountJob"}, {"GetDefaultParallelismJob"}, {"AddFileJob", args[1]}};
    for (Object[] job : stock) {
      Object made = make("SparkClientImpl$" + job[0], Arrays.copyOfRange(job, 1, job.length));
      System.out.println(job[0] + " " + rpc.call(make("BaseProtocol$SyncJobRequest", made), Object.class).get());
    }
    for (int i = 2; i < args.length; i += 2) {
      ended = new CompletableFuture<>();
      rpc.call(make("BaseProtocol$JobRequest", "job-" + i, new ModuleJob(args[i], args[i + 1]))).get();
      ended.get();
    }
    rpc.addListener(closed -> System.exit(0));
    rpc.call(make("BaseProtocol$EndSession"));
  }

  void handle(ChannelHandlerContext context, JobStarted event) { System.out.println("JobStarted"); }
  void handle(ChannelHandlerContext context, StageSize event) { System.out.println("StageSize " + event.numTasks); }
  void handle(ChannelHandlerContext context, JobSubmitted event) { System.out.println("JobSubmitted"); }

  void handle(ChannelHandlerContext context, JobMetrics event) throws Exception {
    var metrics = (org.apache.hive.spark.client.metrics.Metrics) field(event, "metrics");
    System.out.println("JobMetrics " + metrics.inputMetrics.bytesRead + " " + metrics.resultSize);
  }

  void handle(ChannelHandlerContext context, JobResult<?> event) throws Exception {
    Object outcome = field(event, "result") instanceof byte[] result
        ? HexFormat.of().formatHex(result) : field(event, "error").toString().lines().findFirst().get();
    System.out.println("JobResult " + outcome);
    ended.complete(null);
  }

  static Object make(String name, Object... args) throws Exception {
    var constructor = Arrays.stream(Class.forName("org.apache.hive.spark.client." + name).getDeclaredConstructors())
        .filter(c -> c.getParameterCount() == args.length && !c.isSynthetic()).findFirst().get();
    constructor.setAccessible(true);
    return constructor.newInstance(args);
  }

  static Object field(Object of, String name) throws Exception {
    var field = of.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field.get(of);
  }
}
