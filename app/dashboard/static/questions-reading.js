// The options that settle how a file is read. Each `name` is a parameter of the upload.

import { choice, text } from "./asking.js";

export const UNSET = "Work it out";
const FORMATS = ["csv", "tsv", "parquet", "feather", "xlsx", "json", "jsonl", "npy"];

const among = (name, label, ...options) => choice(name, label, "", [undefined, UNSET], ...options);
const free = (name, label, placeholder) => text(name, label, "", { placeholder });

export const READING = [
  among("header", "The first row holds", [true, "Column names"], [false, "Data"]),
  among("decimal", "Decimal mark", [".", "A point: 1,234.5"], [",", "A comma: 1.234,5"]),
  among("dayfirst", "01/02/2024 means", [true, "1 February"], [false, "2 January"]),
  among(
    "delimiter",
    "Between cells",
    ["comma", "A comma"],
    ["semicolon", "A semicolon"],
    ["tab", "A tab"],
    ["space", "A space"],
    ["|", "A bar"],
  ),
  free("sheet", "Sheet", "Its name or position"),
  free("skip_rows", "Lines before the header", "Such as 3"),
  free("skip_under_header", "Lines under the header", "Such as 1"),
  free("skip_footer", "Lines to drop at the end", "Such as 2"),
  choice("transpose", "Each case is", "", [undefined, "A row"], [true, "A column"]),
  free("missing", "Words for an empty cell", "Such as -999; tbd"),
  free("types", "Column types", "Such as zip:category"),
  free("encoding", "Text encoding", "Such as shift_jis"),
  among("format", "Format", ...FORMATS.map((format) => [format, format])),
];
