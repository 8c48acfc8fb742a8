import java.io.*;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.buffer.*;
import org.apache.spark.network.client.*;
import org.apache.spark.network.server.*;
import org.apache.spark.network.util.TransportConf;

/** Spark's side of the benchmark: "MODE serve DIR", or "MODE client PORT", the twin of client.ts. */
public class SparkBench {
  public static void main(String[] args) throws Exception {
    // One connection uses one thread, and spare ones would only cost Spark memory.
    TransportConf conf = Peers.conf(Map.of(
        "spark.rpc.io.mode", args[0],
        "spark.rpc.io.serverThreads", "1",
        "spark.rpc.io.clientThreads", "1"));
    TransportContext context = new TransportContext(conf, new Echo(conf, args[2]));
    if (args[1].equals("serve")) Peers.serve(context);
    int port = Integer.parseInt(args[2]);
    TransportClientFactory factory = Peers.factory(context);
    TransportClient client = factory.createClient("127.0.0.1", port);
    for (Scanner in = new Scanner(System.in); in.hasNext(); ) {
      System.out.println(switch (in.next()) {
        case "echo" -> echo(client, in.nextInt(), in.nextInt(), in.nextInt());
        case "connect" -> connect(factory, port, in.nextInt());
        default -> download(client, in.next(), in.nextInt());
      });
    }
  }

  /** Connections a second, one after another, each through its handshake. */
  static double connect(TransportClientFactory factory, int port, int ms) throws Exception {
    long start = System.nanoTime();
    long count = 0;
    for (; System.nanoTime() - start < ms * 1_000_000L; count++) {
      factory.createUnmanagedClient("127.0.0.1", port).getChannel().close();
    }
    return count * 1e9 / (System.nanoTime() - start);
  }

  /** Calls a second. Each answer sends the next call from Netty's own thread, with no hand-off. */
  static double echo(TransportClient client, int size, int inFlight, int ms) throws Exception {
    ByteBuffer body = ByteBuffer.allocateDirect(size);
    CompletableFuture<Long> calls = new CompletableFuture<>();
    long start = System.nanoTime();
    RpcResponseCallback loop = new RpcResponseCallback() {
      long count = 0;
      int running = inFlight;

      public void onSuccess(ByteBuffer reply) {
        if (reply.remaining() != size) onFailure(new IOException("wrong size"));
        count++;
        if (System.nanoTime() - start < ms * 1_000_000L) client.sendRpc(body.duplicate(), this);
        else if (--running == 0) calls.complete(count);
      }

      public void onFailure(Throwable error) { calls.completeExceptionally(error); }
    };
    for (int i = 0; i < inFlight; i++) client.sendRpc(body.duplicate(), loop);
    return calls.get() * 1e9 / (System.nanoTime() - start);
  }

  /** Bytes a second. */
  static double download(TransportClient client, String streamId, int ms) throws Exception {
    long start = System.nanoTime();
    long bytes = 0;
    while (System.nanoTime() - start < ms * 1_000_000L) {
      CompletableFuture<Long> size = new CompletableFuture<>();
      client.stream(streamId, new StreamCallback() {
        long count = 0;

        public void onData(String id, ByteBuffer data) { count += data.remaining(); }
        public void onComplete(String id) { size.complete(count); }
        public void onFailure(String id, Throwable error) { size.completeExceptionally(error); }
      });
      bytes += size.get();
    }
    return bytes * 1e9 / (System.nanoTime() - start);
  }

  static class Echo extends RpcHandler {
    final StreamManager files;

    Echo(TransportConf conf, String directory) {
      files = new StreamManager() {
        public ManagedBuffer openStream(String id) {
          File file = new File(directory, new File(id).getName());
          return new FileSegmentManagedBuffer(conf, file, 0, file.length());
        }

        public ManagedBuffer getChunk(long id, int index) { return null; }
      };
    }

    public void receive(TransportClient client, ByteBuffer body, RpcResponseCallback reply) {
      reply.onSuccess(body);
    }

    public StreamManager getStreamManager() { return files; }
  }
}
