// Writes sdk/src/generated/abi.ts: the C header's enums, structs and functions, as a 32-bit WebAssembly module has them.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

/** A type of C's. `read` and `write` give the code that moves a value at `at`. */
/** @typedef {{name: string, bytes: number, align: number, read(at: string): string, write(at: string, value: string): string}} Type */

/** @param {string} accessor @param {number} bytes @param {string} name @returns {Type} */
const scalar = (accessor, bytes, name = "number") => ({
  name,
  bytes,
  align: bytes,
  read: (at) => `view.get${accessor}(${at}${bytes > 1 ? ", true" : ""})`,
  write: (at, value) => `view.set${accessor}(${at}, ${value}${bytes > 1 ? ", true" : ""})`,
});

const POINTER = scalar("Uint32", 4);
const WIDE = scalar("BigUint64", 8, "bigint");
/** @type {Map<string, Type>} */
const types = new Map([
  ["float", scalar("Float32", 4)],
  ["double", scalar("Float64", 8)],
  ["uint8_t", scalar("Uint8", 1)],
  ["uint16_t", scalar("Uint16", 2)],
  ["uint32_t", scalar("Uint32", 4)],
  ["int32_t", scalar("Int32", 4)],
  ["uint64_t", WIDE],
  ["FoglineHandle", WIDE],
  ["FoglineId", WIDE],
  ["size_t", POINTER],
  ["FoglineFetch", POINTER],
  ["FoglineLog", POINTER],
  ["bool", { name: "boolean", bytes: 1, align: 1, read: (at) => `view.getUint8(${at}) !== 0`, write: (at, value) => `view.setUint8(${at}, Number(${value}))` }],
]);

const camel = (/** @type {string} */ name) => name.toLowerCase().replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const upper = (/** @type {string} */ name) => name.replace(/(?<=.)[A-Z]/g, "_$&").toUpperCase();
const withoutComments = (/** @type {string} */ code) => code.replace(/^\s*\/\/.*$/gm, "");
const roundUp = (/** @type {number} */ value, /** @type {number} */ step) => Math.ceil(value / step) * step;

/** @param {string} text A type and a name. */
function declaration(text) {
  const [, type = "", name = ""] = /^\s*(.*?)\s*(\w+)\s*$/s.exec(text) ?? [];
  const found = type.includes("*") ? POINTER : types.get(type);
  if (!found) throw new Error(`the header has the unknown type ${type}`);
  return { type: found, name };
}

/** @param {string} name @param {string} body */
function enumeration(name, body) {
  let next = 0;
  const values = [...withoutComments(body).matchAll(/FOGLINE_(\w+)(?: = (-?\d+))?,/g)].map(([, whole = "", given]) => {
    next = given === undefined ? next : Number(given);
    return `${camel(whole.slice(upper(name).length + 1))}: ${next++}`;
  });
  types.set(`Fogline${name}`, {
    name,
    bytes: 4,
    align: 4,
    read: (at) => `nameOf(${upper(name)}, view.getInt32(${at}, true))`,
    write: (at, value) => `view.setInt32(${at}, numberOf(${upper(name)}, ${value}), true)`,
  });
  return `export const ${upper(name)} = { ${values.join(", ")} };\nexport type ${name} = keyof typeof ${upper(name)};`;
}

/** @param {string} name @param {string} body */
function struct(name, body) {
  const [members, reads, writes] = /** @type {[string[], string[], string[]]} */ ([[], [], []]);
  let [bytes, align, isSized] = [0, 1, false];
  for (const [, comment = "", text = ""] of body.matchAll(/((?:\s*\/\/.*\n)*)([^;/]+);/g)) {
    const field = declaration(text);
    const offset = roundUp(bytes, field.type.align);
    bytes = offset + field.type.bytes;
    align = Math.max(align, field.type.align);
    isSized ||= field.name === "size";
    if (field.name === "size" || field.name.startsWith("reserved")) continue;
    const key = camel(field.name);
    const said = comment.replace(/\s*\/\/ ?/g, " ").trim().replace(/`(\w+_\w+)`/g, (_, other) => `\`${camel(other)}\``);
    members.push(`${said && `  /** ${said} */\n`}  ${key}: ${field.type.name};`);
    reads.push(`${key}: ${field.type.read(`at + ${offset}`)}`);
    writes.push(`    if (value.${key} !== undefined) ${field.type.write(`at + ${offset}`, `value.${key}`)};`);
  }
  bytes = roundUp(bytes, align);
  types.set(`Fogline${name}`, {
    name,
    bytes,
    align,
    read: (at) => `${upper(name)}.read(view, ${at})`,
    write: (at, value) => `${upper(name)}.write(view, ${at}, ${value})`,
  });
  // A vector that lacks a part is a mistake, which the library refuses as a NaN.
  const isWhole = ["Vec3", "Quat"].includes(name);
  return `export interface ${name} {\n${members.join("\n")}\n}
export const ${upper(name)}: Layout<${name}> = {
  bytes: ${bytes},
  isSized: ${isSized},
  read: (view, at) => ({ ${reads.join(", ")} }),
  write(view, at, value) {\n${writes.map((line) => (isWhole ? line.replace(/if \(.*?\) /, "").replace(", true", " ?? NaN, true") : line)).join("\n")}\n  },
};`;
}

/** WebAssembly passes every parameter that is not 64 bits wide as a number. @param {string} name @param {string} parameters */
function signature(name, parameters) {
  const each = parameters.split(",").filter((text) => text !== "void").map(declaration);
  return `  ${name}(${each.map(({ type, name }) => `${camel(name)}: ${type === WIDE ? "bigint" : "number"}`).join(", ")}): number;`;
}

const header = readFileSync(new URL("../c/include/fogline.h", import.meta.url), "utf8");
const parts = ['// generate-abi.js writes this file from fogline.h.\n\nimport { type Layout, nameOf, numberOf } from "../layout.js";'];
for (const [, name = "", body = ""] of header.matchAll(/^enum Fogline(\w+)[^{]*\{(.*?)^\};/gms)) parts.push(enumeration(name, body));
for (const [, body = "", name = ""] of header.matchAll(/^typedef struct \{(.*?)^\} Fogline(\w+);/gms)) parts.push(struct(name, body));
const functions = [...withoutComments(header).matchAll(/(fogline_\w+)\(([^)]*)\);/g)].map(([, name = "", parameters = ""]) => signature(name, parameters));
parts.push(`export interface Functions {\n${functions.join("\n")}\n}\n`);

const folder = new URL("sdk/src/generated/", import.meta.url);
mkdirSync(folder, { recursive: true });
writeFileSync(new URL("abi.ts", folder), parts.join("\n\n"));
