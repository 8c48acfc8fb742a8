import java.io.File;
import java.util.*;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.*;
import org.apache.spark.*;
import org.apache.spark.api.java.*;
import org.apache.spark.scheduler.*;
import org.apache.spark.storage.StorageLevel;
import scala.Tuple2;

/**
 * An application, as "TRACES MAPS REDUCERS ROWS_PER_MAP ROW_BYTES", that answers each line of its
 * input with one of JSON. It shuffles the numbers from 0 up, each with bytes that follow from it.
 */
public class ShuffleJob extends SparkListener {
  final AtomicLong remoteBlocks = new AtomicLong(), remoteBytes = new AtomicLong();
  final Semaphore lostExecutors = new Semaphore(0);

  public static void main(String[] args) throws Exception {
    // Spark's threads would keep a failed driver alive, and its caller waiting.
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      System.exit(1);
    });
    String traces = args[0];
    int maps = Integer.parseInt(args[1]), reducers = Integer.parseInt(args[2]);
    int rows = Integer.parseInt(args[3]), rowBytes = Integer.parseInt(args[4]);
    JavaSparkContext spark = new JavaSparkContext(new SparkConf().setAppName("shuffle"));
    ShuffleJob seen = new ShuffleJob();
    spark.sc().addSparkListener(seen);

    JavaRDD<Integer> parts = spark.parallelize(IntStream.range(0, maps).boxed().toList(), maps);
    var shuffled = parts.flatMapToPair(part -> produce(traces + "/map", part, rows, rowBytes))
        .partitionBy(new HashPartitioner(reducers));
    var persisted = parts.flatMapToPair(part -> produce(traces + "/rdd", part, rows, rowBytes))
        .persist(StorageLevel.DISK_ONLY());

    for (Scanner in = new Scanner(System.in); in.hasNext() && !in.hasNext("stop"); ) {
      Object result = switch (in.next()) {
        case "shuffle" -> sum(shuffled, rowBytes);
        case "persist" -> sum(persisted, rowBytes);
        case "unpersist" -> persisted.unpersist(true).id();
        case "await-loss" -> seen.lostExecutors.tryAcquire(60, TimeUnit.SECONDS);
        default -> throw new IllegalArgumentException("Unknown command");
      };
      spark.sc().listenerBus().waitUntilEmpty();
      System.out.printf("{\"result\":%s,\"blocks\":%d,\"bytes\":%d}%n",
          result, seen.remoteBlocks.getAndSet(0), seen.remoteBytes.getAndSet(0));
    }
    spark.stop();
    System.out.println("{}");
  }

  /** Leaves a file PID-ATTEMPT for each run of a task, whatever the driver comes to hear of it. */
  static Iterator<Tuple2<Long, byte[]>> produce(String traces, long part, int rows, int rowBytes)
      throws Exception {
    File folder = new File(traces);
    folder.mkdirs();
    new File(folder, ProcessHandle.current().pid() + "-" + TaskContext.get().taskAttemptId())
        .createNewFile();
    // An executor has one core, so holding the first task gives the second to the other executor.
    for (int i = 0; folder.list().length < 2 && i < 6000; i++) Thread.sleep(10);
    return LongStream.range(part * rows, (part + 1) * rows)
        .mapToObj(key -> new Tuple2<>(key, payload(key, rowBytes))).iterator();
  }

  /** The sum of the keys whose bytes arrived intact. */
  static long sum(JavaPairRDD<Long, byte[]> rows, int rowBytes) {
    return rows.filter(row -> Arrays.equals(row._2(), payload(row._1(), rowBytes)))
        .keys().fold(0L, Long::sum);
  }

  static byte[] payload(long key, int size) {
    byte[] bytes = new byte[size];
    new SplittableRandom(key).nextBytes(bytes);
    return bytes;
  }

  public void onTaskEnd(SparkListenerTaskEnd task) {
    if (task.taskMetrics() == null) return;
    remoteBlocks.addAndGet(task.taskMetrics().shuffleReadMetrics().remoteBlocksFetched());
    remoteBytes.addAndGet(task.taskMetrics().shuffleReadMetrics().remoteBytesRead());
  }

  public void onExecutorRemoved(SparkListenerExecutorRemoved executor) { lostExecutors.release(); }
}
