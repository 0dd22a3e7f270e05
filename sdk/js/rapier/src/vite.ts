// `@fogline/rapier/vite`: a Vite plug-in that installs Fogline in each copy of Rapier that the game or its libraries import.

const RAPIER = "@dimforge/rapier3d-compat";
const PREFIX = "\0fogline-rapier:";
/** The module that wraps a copy of Rapier has that copy's path in its id, and then an ending that no other plug-in acts on. */
const SUFFIX = ".fogline";

interface Context {
  resolve(source: string, importer?: string, options?: { skipSelf: boolean }): Promise<{ id: string } | null>;
}

const standIn = {
  name: "fogline-rapier",
  enforce: "pre" as const,
  async resolveId(this: Context, source: string, importer?: string): Promise<string | undefined> {
    const found = source === RAPIER ? await this.resolve(source, importer, { skipSelf: true }) : null;
    return found ? `${PREFIX}${found.id}${SUFFIX}` : undefined;
  },
  load(id: string): string | undefined {
    if (!id.startsWith(PREFIX)) return undefined;
    const path = JSON.stringify(id.slice(PREFIX.length, -SUFFIX.length));
    return `import * as rapier from ${path}; import { install } from "@fogline/rapier/install"; install(rapier); export * from ${path}; export { default } from ${path};`;
  },
};

export default function fogline(): typeof standIn & { config(): object } {
  // The development server must leave these out of its bundles of dependencies, so that their imports come through here.
  return { ...standIn, config: () => ({ optimizeDeps: { exclude: [RAPIER, "@fogline/rapier", "@fogline/sdk"] } }) };
}
