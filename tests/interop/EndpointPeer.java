import java.util.*;
import org.apache.spark.*;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.shuffle.ExternalBlockHandler;
import org.apache.spark.rpc.*;
import scala.PartialFunction;
import scala.reflect.ClassTag$;
import scala.runtime.*;

/** Spark's own RpcEnv: "serve FILE", "ask PORT", "probe PORT NAME", or "shuffle" for a shuffle service. */
public class EndpointPeer {
  public static void main(String[] args) throws Exception {
    if (args[0].equals("shuffle")) {
      var conf = Peers.conf(Map.of());
      Peers.serve(new TransportContext(conf, new ExternalBlockHandler(conf, null)));
    }
    SparkConf conf = new SparkConf();
    boolean listens = args[0].equals("serve");
    RpcEnv env = RpcEnv.create("peer", "127.0.0.1", 0, conf,
        new org.apache.spark.SecurityManager(conf, scala.Option.empty(), org.apache.spark.internal.config.package$.MODULE$.AUTH_SECRET_FILE()), !listens);
    if (listens) {
      env.setupEndpoint("echo", new Echo(env));
      System.out.println(env.fileServer().addFile(new java.io.File(args[1])));
      System.in.read();
      System.exit(0);
    }
    RpcAddress address = new RpcAddress("127.0.0.1", Integer.parseInt(args[1]));
    RpcEndpointRef ref = env.setupEndpointRef(address, args[0].equals("probe") ? args[2] : "echo");
    if (args[0].equals("probe")) System.exit(0);

    ref.send("sent");
    for (Object message : List.of("last", "h\u00e9\0\ud83d\ude00", "x".repeat(70_000), true, new byte[] {1, 2})) {
      Object answer = ref.askSync(message, ClassTag$.MODULE$.apply(Object.class));
      System.out.println(message.equals("last") ? answer : Objects.deepEquals(message, answer));
    }
    System.out.println(failureOf(() -> ref.askSync("fail", ClassTag$.MODULE$.apply(Object.class))));
    System.out.println(failureOf(() -> env.setupEndpointRef(address, "none")));
    var file = java.nio.channels.Channels.newInputStream(env.openChannel(args[2]));
    System.out.println(new String(file.readAllBytes()));
    System.exit(0);
  }

  static String failureOf(Runnable action) {
    try {
      action.run();
      return "no failure";
    } catch (Exception error) {
      return error.getCause().getMessage();
    }
  }

  static class Echo implements ThreadSafeRpcEndpoint {
    final RpcEnv env;
    Object last;

    Echo(RpcEnv env) { this.env = env; }

    public RpcEnv rpcEnv() { return env; }

    public PartialFunction<Object, BoxedUnit> receive() { return of(message -> last = message); }

    public PartialFunction<Object, BoxedUnit> receiveAndReply(RpcCallContext context) {
      return of(message -> {
        if (message.equals("fail")) context.sendFailure(new IllegalStateException("as asked"));
        else context.reply(message.equals("last") ? last : message);
      });
    }

    static PartialFunction<Object, BoxedUnit> of(java.util.function.Consumer<Object> handle) {
      return new AbstractPartialFunction<>() {
        public boolean isDefinedAt(Object message) { return true; }
        public BoxedUnit apply(Object message) { handle.accept(message); return BoxedUnit.UNIT; }
        @SuppressWarnings("unchecked")
        public <A, B> B applyOrElse(A message, scala.Function1<A, B> otherwise) { return (B) apply(message); }
      };
    }
  }
}
