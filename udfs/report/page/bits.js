// Unpacks the columns that src/page/bits.rs packs.

const BLOCK = 32;

/**
 * @param {string} base64
 * @returns {(length: number) => Uint32Array} What reads the next column.
 */
export function columnReader(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length + 8);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const view = new DataView(bytes.buffer);
  let offset = 0;
  return (length) => {
    const column = new Uint32Array(Math.ceil(length / BLOCK) * BLOCK);
    for (let start = 0; start < length; start += BLOCK) {
      const width = bytes[offset++];
      const mask = 2 ** width - 1;
      for (let index = 0; width > 0 && index < BLOCK; index++) {
        const word = offset + 4 * ((index * width) >>> 5);
        const shift = (index * width) & 31;
        const high = shift === 0 ? 0 : view.getUint32(word + 4, true) << (32 - shift);
        column[start + index] = ((view.getUint32(word, true) >>> shift) | high) & mask;
      }
      offset += 4 * width;
    }
    return column.subarray(0, length);
  };
}
