/** Splits at `\n` alone. `readline` would also split at a U+2028 inside a JSON string. */
export async function* readLines(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let partialLine = "";
  for await (const chunk of bytes) {
    const segments = decoder.decode(chunk, { stream: true }).split("\n");
    segments[0] = partialLine + segments[0];
    partialLine = segments.pop() ?? "";
    yield* segments;
  }
}
