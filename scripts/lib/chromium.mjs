// Finds and starts headless Chromium, with WebGPU.

import { fail, which } from "./shell.mjs";

const QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
const WEBGPU = ["--enable-unsafe-webgpu", "--enable-features=Vulkan"];

/** Chromium's arguments for WebGPU on its software adapter, which every machine has. */
export const SOFTWARE_WEBGPU = [...QUIET, ...WEBGPU, "--use-webgpu-adapter=swiftshader"];

/** @type {Record<string, string[]>} */
const ARGUMENTS = {
  software: SOFTWARE_WEBGPU,
  hardware: [...QUIET, ...WEBGPU, ...(process.platform === "linux" ? ["--use-angle=vulkan"] : [])],
  none: [...QUIET, "--disable-gpu"],
};

/** The browser that the environment variable CHROMIUM names, or else one on PATH. */
export function findChromium() {
  return process.env.CHROMIUM ?? which("chromium", "chromium-browser", "google-chrome");
}

/** The driver that the environment variable CHROMEDRIVER names, or else the one on PATH. */
export function findChromedriver() {
  return process.env.CHROMEDRIVER ?? which("chromedriver");
}

/** @param {{ gpu?: "software" | "hardware" | "none", args?: string[] }} [options] */
export async function launchChromium({ gpu = "software", args = [] } = {}) {
  const { chromium } = await import("playwright-core");
  const executablePath = findChromium() ?? fail("install Chromium, or set CHROMIUM to its executable");
  return chromium.launch({ executablePath, args: [...ARGUMENTS[gpu], ...args] });
}
