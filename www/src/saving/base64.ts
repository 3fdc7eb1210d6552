// Bytes to compressed base64 and back.

export async function pack(bytes: BlobPart, format: CompressionFormat): Promise<string> {
  const stream = new Blob([bytes]).stream().pipeThrough(new CompressionStream(format));
  const packed = new Uint8Array(await new Response(stream).arrayBuffer());
  return btoa(Array.from(packed, (byte) => String.fromCharCode(byte)).join(""));
}

/** Unpacks text, or gives `undefined` as soon as it passes `maxBytes`. Throws if the input is damaged. */
export async function unpackText(base64: string, format: CompressionFormat, maxBytes: number) {
  const packed = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const reader = new Blob([packed]).stream().pipeThrough(new DecompressionStream(format)).getReader();
  const chunks: BlobPart[] = [];
  let length = 0;
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    length += next.value.length;
    if (length > maxBytes) return reader.cancel().then(() => undefined);
    chunks.push(next.value);
  }
  return new Blob(chunks).text();
}
