// What the generated structs and enums are made of.

/** How a struct of the C header lies in the module's memory. */
export interface Layout<T> {
  bytes: number;
  /** Whether it starts with its own size. */
  isSized: boolean;
  read(view: DataView, at: number): T;
  /** Leaves the fields that `value` lacks as they are. */
  write(view: DataView, at: number, value: Partial<T>): void;
}

export function numberOf<Name extends string>(values: Record<Name, number>, name: Name): number {
  if (!Object.hasOwn(values, name)) throw new TypeError(`"${name}" is none of ${Object.keys(values).join(", ")}`);
  return values[name];
}

export function nameOf<Name extends string>(values: Record<Name, number>, number: number): Name {
  for (const name in values) if (values[name] === number) return name;
  throw new RangeError(`${number} is not in the module's header`);
}
