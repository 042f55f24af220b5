import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import typescript from "typescript-eslint";

export default [
  { ignores: ["generated", "test-results", "eslint.config.js"] },
  js.configs.recommended,
  ...typescript.configs.recommendedTypeChecked,
  { languageOptions: { parserOptions: { projectService: true } } },
  { files: ["src/**"], ...hooks.configs["recommended-latest"] },
];
