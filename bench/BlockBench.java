import bench.Loops;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.network.BlockDataManager;
import org.apache.spark.network.buffer.*;
import org.apache.spark.network.netty.NettyBlockTransferService;
import org.apache.spark.network.shuffle.BlockFetchingListener;
import org.apache.spark.serializer.*;
import org.apache.spark.storage.*;
import scala.Option;
import scala.concurrent.ExecutionContext;
import scala.reflect.ClassTag;

/** An executor's own block service: "MODE" serves, and "MODE PORT" is the twin of block_peer.ts. */
public class BlockBench {
  static final String HOST = "127.0.0.1";
  static final ByteBuffer ZEROS = ByteBuffer.allocateDirect(30_000_000);
  static NettyBlockTransferService blocks;
  static int port;

  public static void main(String[] args) throws Exception {
    // It streams uploads from the size at which ours does.
    SparkConf conf = new SparkConf().set("spark.app.id", "bench").set("spark.shuffle.io.mode", args[0])
        .set("spark.network.maxRemoteBlockSizeFetchToMem", "1m");
    blocks = new NettyBlockTransferService(conf, new org.apache.spark.SecurityManager(conf, Option.empty(), null),
        new SerializerManager(new JavaSerializer(conf), conf), HOST, HOST, 0, 1, null);
    blocks.init((BlockDataManager) Proxy.newProxyInstance(
        BlockBench.class.getClassLoader(), new Class<?>[] {BlockDataManager.class},
        (store, method, given) -> switch (method.getName()) {
          case "getLocalBlockData" -> blockOf(((RDDBlockId) given[0]).rddId());
          case "putBlockDataAsStream" -> new SparkBench.Sink();
          default -> true;
        }));
    if (args.length == 1) System.out.println(blocks.port());
    else port = Integer.parseInt(args[1]);
    Loops.serve((name, in) -> name.equals("upload")
        ? upload(in.nextInt(), in.nextInt(), in.nextInt())
        : fetch(in.nextInt(), in.nextInt(), in.nextInt()));
  }

  static ManagedBuffer blockOf(int size) { return new NioManagedBuffer(ZEROS.slice(0, size)); }

  static CompletableFuture<String> upload(int size, int inFlight, int ms) {
    Loops.Step step = done -> blocks
        .uploadBlock(HOST, port, "1", new RDDBlockId(1, 0), blockOf(size), StorageLevel.MEMORY_ONLY(),
            ClassTag.Any(), Option.empty(), false)
        .onComplete(result -> {
          done.accept(result.isSuccess() ? null : result.failed().get());
          return null;
        }, ExecutionContext.global());
    return Loops.time(Collections.nCopies(inFlight, step), ms, size);
  }

  static CompletableFuture<String> fetch(int size, int count, int ms) {
    String[] ids = IntStream.range(0, count).mapToObj(i -> "rdd_" + size + "_" + i).toArray(String[]::new);
    return Loops.time(List.of(done -> blocks.fetchBlocks(HOST, port, "1", ids, new BlockFetchingListener() {
      final AtomicInteger left = new AtomicInteger(count);

      public void onBlockFetchSuccess(String id, ManagedBuffer data) {
        if (data.size() != size || left.decrementAndGet() == 0) done.accept(Loops.check(data.size() == size));
      }

      public void onBlockFetchFailure(String id, Throwable error) { done.accept(error); }
    }, null)), ms, (long) size * count);
  }
}
