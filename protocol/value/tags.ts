// A value is a tag byte and then what the tag calls for. Counts and lengths are varints.

export const UNDEFINED = 0;
export const NULL = 1;
export const FALSE = 2;
export const TRUE = 3;
/** A zigzag varint. */
export const INT = 4;
/** An f64. */
export const FLOAT = 5;
/** A sign byte, a length, then the magnitude, big-endian. */
export const BIGINT = 6;
/** A length, then the bytes. */
export const UTF8 = 7;
/** A count of UTF-16 units, then Java's coding of each: for text with half a surrogate pair. */
export const UNITS = 8;
/** A length, then the bytes. */
export const BYTES = 9;
/** An f64 of milliseconds. */
export const DATE = 10;
/** A count, then each element. */
export const ARRAY = 11;
/** A count, then each key, which is a string, and its value. */
export const OBJECT = 12;
/** A count, then each key and its value. */
export const MAP = 13;
/** A count, then each member. */
export const SET = 14;
/** Plus the length, up to `MAX_SHORT_ASCII`, then the bytes. */
export const SHORT_ASCII = 0x40;
/** Plus the number, from 0 to 127. */
export const SMALL_INT = 0x80;

export const MAX_SHORT_ASCII = 63;

/** How deep values may nest. */
export const MAX_DEPTH = 1000;

/** Engines cap a bigint's size, some of them not far above this. */
export const MAX_BIGINT_BYTES = 128 * 1024;
