import java.util.Map;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.shuffle.ExternalBlockHandler;
import org.apache.spark.network.util.*;

/** Spark's shuffle service, given NIO or EPOLL. Its own main class would bind every interface. */
public class ShuffleBench {
  public static void main(String[] args) throws Exception {
    // One connection uses one thread, and spare ones would only cost Spark memory.
    TransportConf conf = new TransportConf("shuffle", new MapConfigProvider(Map.of(
        "spark.shuffle.io.mode", args[0],
        "spark.shuffle.io.serverThreads", "1")));
    Peers.serve(new TransportContext(conf, new ExternalBlockHandler(conf, null)));
  }
}
