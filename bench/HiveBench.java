package org.apache.hive.spark.client.rpc;

import bench.Loops;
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
  public static class Ping { String id; }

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
    Rpc rpc = connected.get();
    Loops.serve((name, in) -> {
      Ping message = new Ping();
      message.id = "x".repeat(in.nextInt());
      Loops.Step call = done -> rpc.call(message).addListener(answer -> done.accept(answer.cause()));
      return Loops.time(Collections.nCopies(in.nextInt(), call), in.nextInt(), 1);
    });
  }

  void handle(ChannelHandlerContext context, Ping message) {}
}
