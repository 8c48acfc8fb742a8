import java.util.*;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.client.*;
import org.apache.spark.network.crypto.*;
import org.apache.spark.network.sasl.SecretKeyHolder;
import org.apache.spark.network.server.*;
import org.apache.spark.network.util.*;

/** Sets Spark's transport up from -Dspark.* properties, with authentication if they give a secret. */
class Peers {
  static final String SECRET = System.getProperty("spark.authenticate.secret");
  static final SecretKeyHolder KEYS = new SecretKeyHolder() {
    public String getSaslUser(String appId) { return "sparkSaslUser"; }
    public String getSecretKey(String appId) { return SECRET; }
  };

  static TransportConf conf(Map<String, String> more) {
    Map<String, String> all = new HashMap<>(more);
    System.getProperties().forEach((key, value) -> all.put((String) key, (String) value));
    return new TransportConf("rpc", new MapConfigProvider(all));
  }

  /** Prints the port, and serves until standard input ends. */
  static void serve(TransportContext context) throws Exception {
    List<TransportServerBootstrap> steps =
        SECRET == null ? List.of() : List.of(new AuthServerBootstrap(context.getConf(), KEYS));
    System.out.println(context.createServer("127.0.0.1", 0, steps).getPort());
    System.in.read();
    System.exit(0);
  }

  static TransportClientFactory factory(TransportContext context) {
    return context.createClientFactory(
        SECRET == null ? List.of() : List.of(new AuthClientBootstrap(context.getConf(), "app-1", KEYS)));
  }
}
