import fogline from "@fogline/rapier/vite";

export default {
  plugins: [fogline()],
  build: {
    rollupOptions: {
      input: ["three.html", "fiber.html", "ecctrl.html", "pile.html", "rapier.js"],
      // An import map names rapier.js, so it keeps its name and its exports.
      preserveEntrySignatures: "strict",
      output: { entryFileNames: "[name].js" },
    },
  },
};
