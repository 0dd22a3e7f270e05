import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Users' text must stay text." }));

export default [
  { ignores: ["target/", ".tools/", "**/generated/", "**/dist/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-restricted-properties": ["error", ...markup] } },
  { files: ["services/game-gateway/{console,view}/**"], languageOptions: { globals: globals.browser } },
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["sdk/js/**/*.ts"] })),
  { files: ["sdk/js/**/*.js"], languageOptions: { globals: globals.node } },
  { files: ["sdk/js/tests/project/*.{js,jsx}"], languageOptions: { globals: globals.browser, parser: typescript.parser } },
  { files: ["load-tests/**"], languageOptions: { globals: { __ENV: "readonly", __VU: "readonly", console: "readonly" } } },
  { files: ["dashboards/**", "crates/**", "scripts/**"], languageOptions: { globals: { ...globals.node, document: "readonly" } } },
];
