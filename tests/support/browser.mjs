// Gives a test file a browser, and pages that have imported the built package.

import { after } from "node:test";
import { launchChromium } from "../../scripts/lib/chromium.mjs";
import { ISOLATED, serve } from "../../scripts/lib/server.mjs";
import { ROOT } from "../../scripts/lib/shell.mjs";

export { ISOLATED, launchChromium, ROOT, serve };

/**
 * Starts Chromium for this test file, and closes it after the last test. Call it at the top level:
 *
 *     const { open } = await useBrowser();
 *     test("adds", async () => {
 *       const { run } = await open({ init: { device: "webgpu" } });
 *       assert.equal(await run(async (gl, x) => (await gl.tensor(x).add(1).cpu()).item(), 2), 3);
 *     });
 */
export async function useBrowser(launchOptions) {
  const browser = await launchChromium(launchOptions);
  const servers = [];
  after(async () => {
    await browser.close();
    for (const server of servers) server.close();
  });

  /**
   * Opens a blank page, served from the project's root with `headers`, that has imported gradlens and called
   * `init(init)`, unless `init` is null. `run(fn, ...args)` calls `fn(gl, ...args)` there, so `fn` sees no variable of
   * the test file. It fails if the page has had an uncaught error.
   */
  async function open({ init = {}, headers, ...pageOptions } = {}) {
    const server = await serve(ROOT, { headers });
    servers.push(server);
    const page = await browser.newPage(pageOptions);
    const uncaught = [];
    page.on("pageerror", (error) => uncaught.push(error));
    await page.goto(`${server.url}tests/support/blank.html`);
    const gl = await page.evaluateHandle(() => import("/pkg/dist/index.js"));
    const run = async (fn, ...args) => {
      const inPage = await page.evaluateHandle(`({ fn: ${fn} })`);
      const result = await page.evaluate(([{ fn }, gl, args]) => fn(gl, ...args), [inPage, gl, args]);
      if (uncaught.length > 0) throw uncaught.shift();
      return result;
    };
    if (init) await run((gl, options) => gl.init(options), init);
    return { page, run };
  }

  return { browser, open };
}
