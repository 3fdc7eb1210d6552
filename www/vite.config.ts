// Builds the playground as a static site that works from any path.
import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  build: { target: "es2022", assetsInlineLimit: 0, chunkSizeWarningLimit: 1000 },
  // The worker is handed to its sandbox as one script.
  worker: { format: "iife" },
});
