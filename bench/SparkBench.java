import bench.Loops;
import java.io.*;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.Consumer;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.buffer.*;
import org.apache.spark.network.client.*;
import org.apache.spark.network.server.*;
import org.apache.spark.network.util.TransportConf;

/** Spark's side of the benchmark: "MODE serve DIR", or "MODE client PORT", the twin of transport_peer.ts. */
public class SparkBench {
  static final List<TransportClient> clients = new ArrayList<>();
  static TransportConf conf;
  static Callable<TransportClient> dial;

  public static void main(String[] args) throws Exception {
    // One connection uses one thread, and spare ones would only cost Spark memory.
    conf = Peers.conf(Map.of(
        "spark.rpc.io.mode", args[0],
        "spark.rpc.io.serverThreads", "1",
        "spark.rpc.io.clientThreads", "1"));
    TransportContext context = new TransportContext(conf, new Echo(args[2]));
    if (args[1].equals("serve")) Peers.serve(context);
    TransportClientFactory factory = Peers.factory(context);
    dial = () -> factory.createUnmanagedClient("127.0.0.1", Integer.parseInt(args[2]));
    clients.add(dial.call());
    // Dialling blocks, which Netty's own thread may not.
    Executor dialler = Executors.newSingleThreadExecutor();
    Loops.serve((name, in) -> switch (name) {
      case "echo" -> Loops.time(echoes(in.nextInt(), in.nextInt(), in.nextInt()), in.nextInt(), 1);
      case "mixed" -> mixed(echoes(in.nextInt(), in.nextInt(), 1), echoes(in.nextInt(), in.nextInt(), 1), in.nextInt());
      case "connect" -> Loops.time(List.of(done -> dialler.execute(() -> done.accept(connect()))), in.nextInt(), 1);
      case "upload" -> upload(in.next(), in.nextInt(), in.nextInt());
      default -> download(in.nextLong(), in.nextInt());
    });
  }

  static Throwable connect() {
    try {
      dial.call().getChannel().close();
      return null;
    } catch (Exception error) { return error; }
  }

  record Reply(int size, Consumer<Throwable> done) implements RpcResponseCallback {
    public void onSuccess(ByteBuffer reply) { done.accept(Loops.check(reply.remaining() == size)); }
    public void onFailure(Throwable error) { done.accept(error); }
  }

  static List<Loops.Step> echoes(int size, int inFlight, int connections) throws Exception {
    while (clients.size() < connections) clients.add(dial.call());
    ByteBuffer body = bodyOf(size);
    List<Loops.Step> steps = new ArrayList<>();
    for (TransportClient client : clients.subList(0, connections)) {
      steps.addAll(Collections.nCopies(inFlight, done -> client.sendRpc(body.duplicate(), new Reply(size, done))));
    }
    return steps;
  }

  /** Kept, since only a collection would free them. */
  static final Map<Integer, ByteBuffer> bodies = new HashMap<>();

  static ByteBuffer bodyOf(int size) { return bodies.computeIfAbsent(size, ByteBuffer::allocateDirect).duplicate(); }

  static CompletableFuture<String> mixed(List<Loops.Step> timed, List<Loops.Step> others, int ms) {
    return Loops.time(timed, ms, 1).thenCombine(Loops.time(others, ms, 1), (figures, unused) -> figures);
  }

  static CompletableFuture<String> upload(String from, int size, int ms) {
    return Loops.time(List.of(done -> clients.get(0).uploadStream(
        new NioManagedBuffer(bodyOf(8)),
        from.equals("-") ? new NioManagedBuffer(bodyOf(size)) : whole(new File(from, "" + size)),
        new Reply(0, done))), ms, size);
  }

  static CompletableFuture<String> download(long size, int ms) {
    return Loops.time(List.of(done -> clients.get(0).stream("/files/" + size, new StreamCallback() {
      long count = 0;

      public void onData(String id, ByteBuffer data) { count += data.remaining(); }
      public void onComplete(String id) { done.accept(Loops.check(count == size)); }
      public void onFailure(String id, Throwable error) { done.accept(error); }
    })), ms, size);
  }

  static ManagedBuffer whole(File file) { return new FileSegmentManagedBuffer(conf, file, 0, file.length()); }

  /** Takes an upload, and drops it. */
  static class Sink implements StreamCallbackWithID {
    public String getID() { return "upload"; }
    public void onData(String id, ByteBuffer data) {}
    public void onComplete(String id) {}
    public void onFailure(String id, Throwable error) {}
  }

  static class Echo extends RpcHandler {
    final StreamManager files;

    Echo(String directory) {
      files = new StreamManager() {
        public ManagedBuffer openStream(String id) { return whole(new File(directory, new File(id).getName())); }
        public ManagedBuffer getChunk(long id, int index) { return null; }
      };
    }

    public void receive(TransportClient client, ByteBuffer body, RpcResponseCallback reply) {
      reply.onSuccess(body);
    }

    public StreamCallbackWithID receiveStream(TransportClient client, ByteBuffer meta, RpcResponseCallback reply) {
      return new Sink();
    }

    public StreamManager getStreamManager() { return files; }
  }
}
