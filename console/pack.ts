import { writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import { gzipSync } from "node:zlib";
import type { Plugin } from "vite";

const types: Record<string, string> = {
  ".css": "text/css; charset=utf-8",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".svg": "image/svg+xml",
};

/**
 * Writes the whole build as console.pack, which the server embeds. Each file is a line of its path,
 * its type and two lengths, between tabs, and then its bytes, plain and gzipped.
 */
export function pack(): Plugin {
  return {
    name: "pack",
    enforce: "post",
    generateBundle: {
      order: "post",
      handler({ dir = "." }, bundle) {
        const parts = Object.values(bundle).flatMap((file) => {
          const type =
            types[extname(file.fileName)] ?? this.error(`${file.fileName} has no known type`);
          const plain = Buffer.from(file.type === "chunk" ? file.code : file.source);
          const gzipped = gzipSync(plain, { level: 9 });
          const line = [`/${file.fileName}`, type, plain.length, gzipped.length].join("\t");
          return [Buffer.from(`${line}\n`), plain, gzipped];
        });
        writeFileSync(join(dir, "console.pack"), Buffer.concat(parts));
      },
    },
  };
}
