import java.util.Map;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.shuffle.ExternalBlockHandler;
import org.apache.spark.network.util.*;

/** Spark's shuffle service, given NIO or EPOLL and its threads. Its own main class would bind every interface. */
public class ShuffleBench {
  public static void main(String[] args) throws Exception {
    TransportConf conf = new TransportConf("shuffle", new MapConfigProvider(Map.of(
        "spark.shuffle.io.mode", args[0],
        "spark.shuffle.io.serverThreads", args[1])));
    Peers.serve(new TransportContext(conf, new ExternalBlockHandler(conf, null)));
  }
}
