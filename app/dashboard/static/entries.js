// Reads the start of each list in a JSON object, which may be longer than a string can be.

const [QUOTE, BACKSLASH, COMMA, LIST, LIST_END, OBJECT, OBJECT_END] = [...'"\\,[]{}'].map((mark) =>
  mark.charCodeAt(0),
);

/** Return the object in a stream with lists of at most `most`, and their whole `lengths`. */
export async function firstEntries(stream, most) {
  const [kept, commas] = [[], []];
  let [depth, inList, inText, escaped] = [0, false, false, false];
  const isPast = () => inList && commas.at(-1) >= most;

  function scan(bytes) {
    let from = 0;
    for (let i = 0; i < bytes.length; i++) {
      const byte = bytes[i];
      if (inText) {
        inText = escaped || byte !== QUOTE;
        escaped = !escaped && byte === BACKSLASH;
      } else if (byte === QUOTE) {
        inText = true;
      } else if (byte === LIST || byte === OBJECT) {
        if (++depth === 2 && (inList = byte === LIST)) commas.push(0);
      } else if ((byte === LIST_END || byte === OBJECT_END) && --depth === 1) {
        if (isPast()) from = i;
        inList = false;
      } else if (byte === COMMA && depth === 2 && inList && ++commas[commas.length - 1] === most) {
        kept.push(bytes.slice(from, i));
      }
    }
    if (!isPast()) kept.push(bytes.slice(from));
  }

  await stream.pipeTo(new WritableStream({ write: scan }));
  const answer = JSON.parse(await new Blob(kept).text(), withLongIntegers);
  const lists = Object.entries(answer).filter(([, value]) => Array.isArray(value));
  const lengths = lists.map(([name, list], i) => [name, list.length && commas[i] + 1]);
  return { ...answer, lengths: Object.fromEntries(lengths) };
}

/** An integer too long for a double, such as an id, is kept as its digits. */
const withLongIntegers = (_, value, read) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? (read?.source ?? value) : value;
