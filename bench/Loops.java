package bench;

import java.util.*;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.LongStream;

/** How every Java client is timed: the twin of loops.mjs. */
public class Loops {
  /** Starts a step, and tells `done` of its error, or null. */
  public interface Step { void start(Consumer<Throwable> done) throws Exception; }

  /** Gives "RATE P99". Each step starts the next from the thread that it ends on, with no hand-off. */
  public static CompletableFuture<String> time(List<Step> steps, int ms, long units) {
    long start = System.nanoTime();
    Loop[] loops = steps.stream().map(step -> new Loop(step, start + ms * 1_000_000L)).toArray(Loop[]::new);
    for (Loop loop : loops) loop.next(System.nanoTime());
    return CompletableFuture.allOf(loops).thenApply(none -> {
      long elapsed = System.nanoTime() - start;
      long[] all = Arrays.stream(loops).flatMapToLong(loop -> loop.samples.build()).sorted().toArray();
      double p99 = all.length < 20 ? 0 : all[(int) (all.length * 0.99)] / 1e6;
      return all.length * 1e9 * units / elapsed + " " + p99;
    });
  }

  static class Loop extends CompletableFuture<Void> implements Consumer<Throwable> {
    final LongStream.Builder samples = LongStream.builder();
    final Step step;
    final long deadline;
    long before;

    Loop(Step step, long deadline) {
      this.step = step;
      this.deadline = deadline;
    }

    void next(long now) {
      before = now;
      try { step.start(this); } catch (Exception error) { completeExceptionally(error); }
    }

    public void accept(Throwable error) {
      long now = System.nanoTime();
      samples.add(now - before);
      if (error != null) completeExceptionally(error);
      else if (now < deadline) next(now);
      else complete(null);
    }
  }

  public static Throwable check(boolean isRight) {
    return isRight ? null : new IllegalStateException("Wrong answer");
  }

  public interface Workloads { CompletableFuture<String> run(String name, Scanner words) throws Exception; }

  /** Runs one workload for each line of input. Netty's threads must not outlive a failure. */
  public static void serve(Workloads workloads) {
    try {
      for (Scanner in = new Scanner(System.in); in.hasNext(); ) System.out.println(workloads.run(in.next(), in).get());
    } catch (Exception error) {
      error.printStackTrace();
    }
    System.exit(0);
  }
}
