package flintwire;

import java.io.Serializable;
import java.util.HexFormat;
import org.apache.hive.spark.client.*;

public class ModuleJob implements Job<Serializable> {
  String id, name;
  byte[] input;
  boolean isHeld;
  double queueTimeoutMs;

  public ModuleJob(String name, String inputHex) {
    this.name = name;
    this.input = HexFormat.of().parseHex(inputHex);
  }

  public Serializable call(JobContext context) { throw new UnsupportedOperationException(); }
}
