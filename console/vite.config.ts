import { defineConfig } from "vite";
import { pack } from "./pack";

export default defineConfig({
  plugins: [pack()],
  esbuild: { jsx: "automatic" },
  build: {
    // For an older one, esbuild rewrites a `||=` of xterm.js's into code that throws.
    target: "es2022",
    write: false,
    emptyOutDir: false,
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
    // React's "use client" means nothing here.
    rollupOptions: {
      onwarn: (warning, warn) => {
        if (warning.code !== "MODULE_LEVEL_DIRECTIVE") warn(warning);
      },
    },
  },
  // `npx vite` serves the sources, against a server whose console.url is http://localhost:5173.
  server: { proxy: { "/v1": { target: "http://127.0.0.1:7447", ws: true } } },
});
