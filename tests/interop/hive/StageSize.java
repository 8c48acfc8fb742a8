package flintwire;

public class StageSize {
  String clientJobId;
  public int sparkJobId, numTasks;
}
