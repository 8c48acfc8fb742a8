import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.*;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.security.MessageDigest;
import java.util.*;
import java.util.concurrent.*;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.buffer.*;
import org.apache.spark.network.client.*;
import org.apache.spark.network.server.*;
import org.apache.spark.network.util.*;

/** Spark's own transport, as "serve FILE" or "client FILE PORT". transport_test.ts is its twin. */
public class TransportPeer extends RpcHandler {
  static final TransportConf CONF = Peers.conf(Map.of());
  static File file;

  public static void main(String[] args) throws Exception {
    file = new File(args[1]);
    TransportContext context = new TransportContext(CONF, new TransportPeer());
    if (args[0].equals("serve")) Peers.serve(context);
    TransportClient client = Peers.factory(context).createClient("127.0.0.1", Integer.parseInt(args[2]));
    for (Scanner in = new Scanner(System.in, UTF_8); in.hasNext(); ) {
      Answer answer = new Answer();
      request(client, in.next(), in.nextLine().trim(), answer);
      System.out.println(answer.get(30, TimeUnit.SECONDS));
    }
  }

  static void request(TransportClient client, String kind, String what, Answer answer) throws Exception {
    switch (kind) {
      case "rpc" -> client.sendRpc(UTF_8.encode(what), answer);
      case "rpc-file" -> client.sendRpc(ByteBuffer.wrap(Files.readAllBytes(file.toPath())), answer);
      case "send" -> { client.send(UTF_8.encode(what)); answer.complete("sent"); }
      case "chunk" -> client.fetchChunk(
          Long.parseLong(what.split("_")[0]), Integer.parseInt(what.split("_")[1]), answer);
      case "stream" -> client.stream(what, answer);
      case "upload" -> client.uploadStream(new NioManagedBuffer(UTF_8.encode(what)), whole(), answer);
      default -> client.sendMergedBlockMetaReq(what, 1, 2, 3, answer);
    }
  }

  String lastOneWay = "";
  final OneForOneStreamManager streams = new OneForOneStreamManager() {
    public ManagedBuffer openStream(String id) {
      if (!id.startsWith("/")) return super.openStream(id);
      return id.equals("/files/" + file.getName()) ? whole() : null;
    }

    public void checkAuthorization(TransportClient client, String id) {}
    public void streamBeingSent(String id) {}
    public void streamSent(String id) {}
  };

  public StreamManager getStreamManager() { return streams; }

  public void receive(TransportClient client, ByteBuffer body) { lastOneWay = show(body); }

  public void receive(TransportClient client, ByteBuffer body, RpcResponseCallback reply) {
    switch (show(body)) {
      case "fail" -> throw new IllegalStateException("as asked");
      case "last" -> reply.onSuccess(UTF_8.encode(lastOneWay));
      case "call-back" -> client.sendRpc(UTF_8.encode("called back"), reply);
      case "who" -> reply.onSuccess(UTF_8.encode("" + client.getClientId()));
      case "open" -> {
        var chunks = List.of(new NioManagedBuffer(UTF_8.encode("")), whole(), whole()).iterator();
        reply.onSuccess(UTF_8.encode("" + streams.registerStream(client.getClientId(), chunks, client.getChannel())));
      }
      default -> reply.onSuccess(ByteBuffer.allocate(body.remaining()).put(body).flip());
    }
  }

  public StreamCallbackWithID receiveStream(TransportClient client, ByteBuffer meta, RpcResponseCallback reply) {
    if (show(meta).equals("fail")) throw new IllegalStateException("as asked");
    return new Answer();
  }

  public MergedBlockMetaReqHandler getMergedBlockMetaReqHandler() {
    return (client, request, reply) -> reply.onSuccess(
        request.shuffleId * 100 + request.shuffleMergeId * 10 + request.reduceId,
        new NioManagedBuffer(UTF_8.encode(request.appId)));
  }

  static ManagedBuffer whole() { return new FileSegmentManagedBuffer(CONF, file, 0, file.length()); }

  /** Short bodies as text, and long ones as their SHA-256. */
  static String show(ByteBuffer body) {
    if (body.remaining() < 100) return UTF_8.decode(body.duplicate()).toString();
    try {
      MessageDigest digest = MessageDigest.getInstance("SHA-256");
      digest.update(body.duplicate());
      return HexFormat.of().formatHex(digest.digest());
    } catch (Exception error) { throw new IllegalStateException(error); }
  }

  /** Every callback of Spark's, ending in one line of text. */
  static class Answer extends CompletableFuture<String> implements RpcResponseCallback,
      ChunkReceivedCallback, StreamCallbackWithID, MergedBlockMetaResponseCallback {
    final ByteArrayOutputStream data = new ByteArrayOutputStream();

    public void onSuccess(ByteBuffer body) { complete(show(body)); }
    public void onSuccess(int number, ManagedBuffer body) {
      try { complete(number + " " + show(body.nioByteBuffer())); } catch (IOException e) { onFailure(e); }
    }
    public void onData(String id, ByteBuffer piece) throws IOException {
      java.nio.channels.Channels.newChannel(data).write(piece);
    }
    public void onComplete(String id) { onSuccess(ByteBuffer.wrap(data.toByteArray())); }
    public ByteBuffer getCompletionResponse() { return UTF_8.encode(join()); }
    public String getID() { return "upload"; }
    public void onFailure(Throwable error) { complete("failed: " + error.getMessage().replace('\n', ' ')); }
    public void onFailure(int index, Throwable error) { onFailure(error); }
    public void onFailure(String id, Throwable error) { onFailure(error); }
  }
}
