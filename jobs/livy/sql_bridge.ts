// Livy's own `sql` kind rounds decimals, drops microseconds and cuts results short. So a session
// defines this fixed Scala object on the driver, and calls it with JSON in base64, which cannot
// be taken for code.
//
//   request  { cursor, sql?, params?, isLazy?, close? }
//   page     cursor, then "+" text | "." the last text | "!" error as JSON, then cursor again
//   text     a slice of lines of ASCII JSON: the schema, then one array for each row
//
// Pages break anywhere, so that no row is too large for a message. Rows are read in Spark's
// internal form, where dates and times have not been through java.sql's calendar.
//
// A lazy result does not use Spark's toLocalIterator, which runs one partition at a time and needs
// each to fit the driver. `fetch` runs as many at once as fit FETCH_BYTES. One that is larger by
// itself goes to its executor's disk and comes over in slices. It is checkpointed there, so that
// losing the executor fails the statement, and cannot repeat or skip rows.

/** How much text a page holds. The driver keeps the output of its latest statements in memory. */
const PAGE_LENGTH = 4 * 1024 * 1024;

/** How much of a lazy result the driver holds, and the pieces that it comes in. */
const FETCH_BYTES = 32 * 1024 * 1024;
const CHUNK_BYTES = 1024 * 1024;

/** A result known to be this short is collected, which lets a LIMIT stop early. */
const SMALL_ROWS = 1000;

/** A class file's string constants end at 64 KiB. */
const LITERAL = /.{1,60000}/g;

/** A function, so that a bundle without it can leave it out. */
const body = (): string =>
  String.raw`
  import com.fasterxml.jackson.core.JsonGenerator
  import com.fasterxml.jackson.databind.{JsonNode, ObjectMapper}
  import java.time._
  import org.apache.spark.rdd.{PartitionPruningRDD, RDD}
  import org.apache.spark.sql.{Column, SparkSession, functions => fn}
  import org.apache.spark.sql.catalyst.InternalRow
  import org.apache.spark.sql.catalyst.util.{ArrayData, DateTimeUtils, MapData}
  import org.apache.spark.sql.catalyst.expressions.UnsafeRow
  import org.apache.spark.sql.catalyst.plans.logical.CommandResult
  import org.apache.spark.sql.execution.SQLExecution
  import org.apache.spark.sql.types._
  import org.apache.spark.storage.StorageLevel
  import scala.collection.JavaConverters._

  private val mapper = new ObjectMapper()
  private val cursors = scala.collection.mutable.Map[String, (Iterator[String], StringBuilder)]()
  private val micros = format.DateTimeFormatter.ofPattern("uuuu-MM-dd'T'HH:mm:ss.SSSSSS")

  private def line(fill: JsonGenerator => Unit): String = {
    val text = new java.io.StringWriter()
    val out = mapper.getFactory.createGenerator(text).setHighestNonEscapedChar(126)
    list(out)(fill(out))
    out.close()
    text.append('\n').toString
  }

  private def list(out: JsonGenerator)(fill: => Unit): Unit = {
    out.writeStartArray(); fill; out.writeEndArray()
  }

  private def stored(kind: DataType): DataType = kind match {
    case udt: UserDefinedType[_] => stored(udt.sqlType)
    case ArrayType(item, nulls) => ArrayType(stored(item), nulls)
    case MapType(key, item, nulls) => MapType(stored(key), stored(item), nulls)
    case StructType(fields) => StructType(fields.map(f => StructField(f.name, stored(f.dataType))))
    case _ => kind
  }

  private def cells(out: JsonGenerator, row: InternalRow, kind: StructType): Unit =
    for (i <- 0 until kind.length) {
      write(out, if (row.isNullAt(i)) null else row.get(i, kind(i).dataType), kind(i).dataType)
    }

  private def items(out: JsonGenerator, data: ArrayData, kind: DataType): Unit = list(out) {
    for (i <- 0 until data.numElements) write(out, if (data.isNullAt(i)) null else data.get(i, kind), kind)
  }

  private def write(out: JsonGenerator, value: Any, kind: DataType): Unit = (value, kind) match {
    case (null, _) => out.writeNull()
    case (flag: Boolean, _) => out.writeBoolean(flag)
    case (n: Number, ByteType | ShortType | IntegerType) => out.writeNumber(n.intValue)
    case (row: InternalRow, fields: StructType) => list(out)(cells(out, row, fields))
    case (data: ArrayData, ArrayType(item, _)) => items(out, data, item)
    case (data: MapData, MapType(key, item, _)) =>
      list(out) { items(out, data.keyArray, key); items(out, data.valueArray, item) }
    case (bytes: Array[Byte], _) => out.writeBinary(bytes)
    case (n: Decimal, _) => out.writeString(n.toJavaBigDecimal.toPlainString)
    case (days: Int, DateType) => out.writeString(LocalDate.ofEpochDay(days).toString)
    case (n: Long, TimestampType | TimestampNTZType) =>
      val zone = if (kind == TimestampType) "Z" else ""
      out.writeString(micros.format(DateTimeUtils.microsToLocalDateTime(n)) + zone)
    case (n: Int, _: YearMonthIntervalType) => out.writeString(Period.ofMonths(n).normalized.toString)
    case (n: Long, _: DayTimeIntervalType) =>
      out.writeString(Duration.of(n, temporal.ChronoUnit.MICROS).toString)
    case _ => out.writeString(value.toString)
  }

  private def parameter(pair: JsonNode): Column = {
    val text = pair.get(1).asText
    fn.lit(pair.get(0).asText match {
      case "null" => null
      case "boolean" => text.toBoolean
      case "int" => text.toInt
      case "long" => text.toLong
      case "double" => text.toDouble
      case "decimal" => new java.math.BigDecimal(text)
      case "binary" => java.util.Base64.getDecoder.decode(text)
      case "timestamp" => Instant.ofEpochMilli(text.toLong)
      case "string" => text
    })
  }

  private def pack(rows: RDD[InternalRow]): RDD[Array[Byte]] = rows.mapPartitions { rest =>
    Iterator.continually {
      val bytes = new java.io.ByteArrayOutputStream()
      val out = new java.io.DataOutputStream(bytes)
      while (out.size < ${CHUNK_BYTES} && rest.hasNext) {
        val row = rest.next().asInstanceOf[UnsafeRow].getBytes
        out.writeInt(row.length); out.write(row)
      }
      bytes.toByteArray
    }.takeWhile(_.nonEmpty)
  }

  private def unpack(chunk: Array[Byte], width: Int): Iterator[InternalRow] = {
    val in = java.nio.ByteBuffer.wrap(chunk)
    Iterator.continually(in).takeWhile(_.hasRemaining).map { _ =>
      val (row, bytes) = (new UnsafeRow(width), new Array[Byte](in.getInt))
      in.get(bytes); row.pointTo(bytes, bytes.length); row
    }
  }

  private def upTo(limit: Long): Iterator[Array[Byte]] => Option[Array[Array[Byte]]] = { rest =>
    var total = 0L
    val taken = rest.takeWhile { chunk => total += chunk.length; total <= limit }.toArray
    if (total <= limit) Some(taken) else None
  }

  private def slice(from: Int): Iterator[Array[Byte]] => Array[Array[Byte]] =
    _.slice(from, from + ${FETCH_BYTES / CHUNK_BYTES}).toArray

  private def fetch(session: SparkSession, chunks: RDD[Array[Byte]]): Iterator[Array[Byte]] = {
    def run[T: scala.reflect.ClassTag](rdd: RDD[Array[Byte]], parts: Seq[Int], task: Iterator[Array[Byte]] => T) =
      SQLExecution.withSQLConfPropagated(session)(session.sparkContext.runJob(rdd, task, parts))
    def spill(part: Int): Iterator[Array[Byte]] = {
      val kept = PartitionPruningRDD.create(chunks, _ == part).persist(StorageLevel.DISK_ONLY).localCheckpoint()
      Iterator.from(0, ${
    FETCH_BYTES / CHUNK_BYTES
  }).map(from => run(kept, Seq(0), slice(from)).head)
        .takeWhile(taken => taken.nonEmpty || { kept.unpersist(false); false }).flatMap(_.iterator)
    }
    var (next, width) = (0, session.sparkContext.defaultParallelism)
    Iterator.continually(next until chunks.getNumPartitions.min(next + width)).takeWhile(_.nonEmpty).flatMap { parts =>
      val whole = run(chunks, parts, upTo(${FETCH_BYTES} / parts.size)).takeWhile(_.nonEmpty).map(_.get)
      val bytes = whole.map(_.map(_.length).sum).sum
      if (whole.length < parts.size) width = (parts.size / 4).max(1)
      else if (bytes < ${FETCH_BYTES / 8}) width = (width * 4).min(4096)
      next += whole.length
      if (whole.isEmpty && parts.size == 1) { next += 1; spill(parts.head) }
      else whole.iterator.flatMap(_.iterator)
    }
  }

  private def open(request: JsonNode): Iterator[String] = {
    val (session, text, params) = (SparkSession.active, request.get("sql").asText, request.path("params"))
    val frame = if (params.size == 0) session.sql(text)
      else if (params.isArray) session.sql(text, params.asScala.map(parameter).toArray)
      else session.sql(text, params.fields.asScala.map(p => p.getKey -> parameter(p.getValue)).toMap[String, Any])
    val (query, kind) = (frame.queryExecution, stored(frame.schema).asInstanceOf[StructType])
    val isSmall = query.optimizedPlan.isInstanceOf[CommandResult] ||
      query.optimizedPlan.maxRows.exists(_ <= ${SMALL_ROWS})
    val rows = SQLExecution.withNewExecutionId(query, Some("collect")) {
      if (isSmall || !request.path("isLazy").asBoolean) query.executedPlan.executeCollect().iterator
      else fetch(session, pack(query.executedPlan.execute())).flatMap(unpack(_, kind.length))
    }
    val schema = line { out =>
      for ((field, storedField) <- frame.schema.zip(kind)) list(out) {
        out.writeString(field.name)
        out.writeString(field.dataType.catalogString)
        out.writeBoolean(field.nullable)
        out.writeString(storedField.dataType.json)
      }
    }
    Iterator(schema) ++ rows.map(row => line(cells(_, row, kind)))
  }

  private def page(id: String): String = {
    val (lines, buffer) = cursors(id)
    while (buffer.length < ${PAGE_LENGTH} && lines.hasNext) buffer.append(lines.next())
    val isLast = buffer.length < ${PAGE_LENGTH}
    val text = buffer.substring(0, buffer.length.min(${PAGE_LENGTH}))
    if (isLast) cursors -= id else buffer.delete(0, text.length)
    (if (isLast) "." else "+") + text
  }

  private def describe(error: Throwable): String = line { out =>
    val trace = new java.io.StringWriter()
    error.printStackTrace(new java.io.PrintWriter(trace))
    out.writeString(Option(error.getMessage).getOrElse(error.toString).take(65536))
    out.writeString(trace.toString.take(65536))
    error match {
      case known: org.apache.spark.SparkThrowable =>
        out.writeString(known.getErrorClass); out.writeString(known.getSqlState)
      case _ =>
    }
  }

  def apply(parts: String*): Unit = {
    val request = mapper.readTree(java.util.Base64.getDecoder.decode(parts.mkString))
    val id = request.get("cursor").asText
    if (request.has("close")) cursors -= id else Console.println("\n" + id + (try {
      if (request.has("sql")) cursors(id) = (open(request), new StringBuilder)
      page(id)
    } catch {
      case error: Throwable => cursors -= id; "!" + describe(error)
    }) + id)
  }`;

/** The statement that defines the bridge under `name`. */
export function defineBridge(name: string): string {
  // Livy parses all that it has so far after each line, so blank ones are not free.
  return `object ${name} {${body().replaceAll("\n\n", "\n")}\n}`;
}

/** The statement that gives the bridge a request. */
export function callBridge(name: string, request: object): string {
  const base64 = new TextEncoder().encode(JSON.stringify(request)).toBase64();
  return `${name}("${base64.match(LITERAL)!.join('", "')}")`;
}
