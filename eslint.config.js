import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Users' text must stay text." }));

export default [
  { ignores: ["target/", ".tools/", "**/generated/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-restricted-properties": ["error", ...markup] } },
  { files: ["services/game-gateway/{console,view}/**"], languageOptions: { globals: globals.browser } },
  { files: ["load-tests/**"], languageOptions: { globals: { __ENV: "readonly", __VU: "readonly", console: "readonly" } } },
  { files: ["dashboards/**", "crates/**", "scripts/**"], languageOptions: { globals: { ...globals.node, document: "readonly" } } },
];
