package org.apache.hive.spark.client.rpc;

import io.netty.bootstrap.*;
import io.netty.channel.*;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.SocketChannel;
import io.netty.channel.socket.nio.*;
import io.netty.util.concurrent.*;
import java.net.InetSocketAddress;
import java.util.*;
import java.util.concurrent.CompletableFuture;

/**
 * Hive's side of the job benchmark, the twin of job_peer.ts. Hive's RpcServer would bind every
 * interface, so both ends get their Rpc on a loopback socket of ours, as it is after a handshake.
 */
public class HiveBench extends RpcDispatcher {
  public static class Ping { String id = UUID.randomUUID().toString(); }

  public static void main(String[] args) throws Exception {
    NioEventLoopGroup group = new NioEventLoopGroup(1);
    CompletableFuture<Rpc> connected = new CompletableFuture<>();
    ChannelInitializer<SocketChannel> attach = new ChannelInitializer<>() {
      protected void initChannel(SocketChannel channel) throws Exception {
        String home = Rpc.class.getName();
        channel.pipeline().addLast(new KryoMessageCodec(50 << 20, Class.forName(home + "$MessageHeader"),
            Class.forName(home + "$NullMessage"), Class.forName(home + "$SaslMessage")));
        var create = Rpc.class.getDeclaredConstructor(
            RpcConfiguration.class, Channel.class, EventExecutorGroup.class);
        create.setAccessible(true);
        Rpc rpc = create.newInstance(new RpcConfiguration(Map.of()), channel, group);
        rpc.setDispatcher(new HiveBench());
        connected.complete(rpc);
      }
    };
    if (args[0].equals("serve")) {
      Channel listener = new ServerBootstrap().group(group).channel(NioServerSocketChannel.class)
          .childHandler(attach).bind("127.0.0.1", 0).sync().channel();
      System.out.println(((InetSocketAddress) listener.localAddress()).getPort());
      return;
    }
    new Bootstrap().group(group).channel(NioSocketChannel.class).handler(attach)
        .connect("127.0.0.1", Integer.parseInt(args[1])).sync();
    Object message = new Ping();
    for (Scanner in = new Scanner(System.in); in.hasNext(); ) {
      in.next();
      System.out.println(calls(connected.get(), message, in.nextInt(), in.nextInt()));
    }
  }

  /** Calls a second. Each answer sends the next call from Netty's own thread. */
  static double calls(Rpc rpc, Object message, int inFlight, int ms) throws Exception {
    CompletableFuture<Long> calls = new CompletableFuture<>();
    long start = System.nanoTime();
    FutureListener<Void> loop = new FutureListener<>() {
      long count = 0;
      int running = inFlight;

      public void operationComplete(Future<Void> answer) {
        count++;
        if (!answer.isSuccess()) calls.completeExceptionally(answer.cause());
        else if (System.nanoTime() - start < ms * 1_000_000L) rpc.call(message).addListener(this);
        else if (--running == 0) calls.complete(count);
      }
    };
    for (int i = 0; i < inFlight; i++) rpc.call(message).addListener(loop);
    return calls.get() * 1e9 / (System.nanoTime() - start);
  }

  void handle(ChannelHandlerContext context, Ping message) {}
}
