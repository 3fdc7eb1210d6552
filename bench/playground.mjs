// Measures the built playground in Chromium: edits, a large graph, live training and the first download.

import { gzipSync } from "node:zlib";
import { exampleCode, linkTo, startPlayground } from "../tests/page/driver.mjs";

const TRAINING_SECONDS = 3;

const { open, close } = await startPlayground();
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const report = (what, figure, target) =>
  console.log(`${what.padEnd(58)} ${figure.padStart(9)}${target ? `   target ${target}` : ""}`);

/** Milliseconds from the input event of an edit until the frame with its graph has been painted. */
async function timeEdit(lab, edit) {
  await lab.page.evaluate(() => {
    const element = document.querySelector("gradlens-graph");
    const before = element.graph;
    globalThis.elapsed = new Promise((resolve) => {
      const poll = (start) => {
        if (element.graph === before) requestAnimationFrame(() => setTimeout(poll, 0, start));
        else resolve(performance.now() - start);
      };
      addEventListener("beforeinput", ({ timeStamp }) => poll(timeStamp), { once: true, capture: true });
    });
  });
  await edit();
  const milliseconds = await lab.page.evaluate(() => globalThis.elapsed);
  await lab.settle();
  return milliseconds;
}

/** Selects three characters of the code with the keyboard. */
async function select(lab, offset) {
  await lab.page.locator(".cm-content").focus();
  await lab.press("ControlOrMeta+Home", ...Array(offset).fill("ArrowRight"), ...Array(3).fill("Shift+ArrowRight"));
}

async function edits() {
  const code = [
    "const h0 = param(0.0);",
    ...Array.from({ length: 33 }, (_, i) => `const h${i + 1} = ${i ? "tanh" : "sin"}(h${i} * 1.1 + h0);`),
    "h33.backward();",
  ].join("\n");
  const lab = await open(linkTo(code));
  for (const [kind, first, variant] of [
    ["a number", "0.0", (i) => `0.${i + 1}`],
    ["an op", "sin", (i) => (i % 2 ? "sin" : "cos")],
  ]) {
    const times = [];
    for (let i = 0; i < 9; i++) {
      await select(lab, code.indexOf(first));
      times.push(await timeEdit(lab, () => lab.page.keyboard.insertText(variant(i))));
    }
    report(`Edit to picture, 100 nodes, changing ${kind}`, `${median(times).toFixed(0)} ms`, "under 100");
  }
}

async function largeGraph() {
  const program = (activation) => `const w = param(randn([8, 8]) / 3);
function block(h) {
  for (let layer = 0; layer < 25; layer++) h = h + ${activation}(matmul(h, w)) / 50;
  return h;
}
let out = randn([4, 8]);
for (let depth = 0; depth < 50; depth++) out = block(out);
mean(out).backward();`;
  const lab = await open();
  const times = [];
  for (const activation of ["tanh", "sin", "sigmoid"]) {
    times.push(await timeEdit(lab, () => lab.type(program(activation), { wait: false })));
  }
  report("Edit to picture, 5,000 ops, folded", `${median(times).toFixed(0)} ms`, "under 1000");
}

/** Compares an example's live training with its compiled step in a bare loop, in the same worker. */
async function training(id) {
  const code = exampleCode(id).replace(/\{ steps: .*\}\);/, "{});");
  const bare = `${code.replace("train(", "const step = compile(")}
show(() => {
  const run = (seconds) => {
    let steps = 0;
    for (const end = performance.now() + 1000 * seconds; performance.now() < end; steps++) step();
    return steps / seconds;
  };
  run(1);
  console.log(run(${TRAINING_SECONDS}));
  return 0;
});`;
  const alone = Number(await (await open(linkTo(bare))).text(".console pre"));

  const lab = await open(linkTo(code), { wait: false });
  await lab.page.locator(".counter").waitFor();
  await lab.page.waitForTimeout(1000);
  const { live, longest } = await lab.page.evaluate(async (seconds) => {
    const counter = document.querySelector(".counter b");
    const nextCount = () =>
      new Promise((resolve) => {
        const read = () => resolve([Number(counter.textContent.replaceAll(",", "")), performance.now()]);
        new MutationObserver(read).observe(counter, { characterData: true, subtree: true });
      });
    let [longest, last] = [0, performance.now()];
    const heartbeat = setInterval(() => {
      longest = Math.max(longest, performance.now() - last);
      last = performance.now();
    }, 4);
    const [firstStep, start] = await nextCount();
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    const [lastStep, end] = await nextCount();
    clearInterval(heartbeat);
    return { live: (1000 * (lastStep - firstStep)) / (end - start), longest };
  }, TRAINING_SECONDS);
  const rates = `${live.toFixed(0)} of ${alone.toFixed(0)} steps/s`;
  report(`Training ${id} with live views, ${rates}`, `${((100 * live) / alone).toFixed(0)}%`, "at least 70");
  report("  longest block of the page meanwhile", `${longest.toFixed(0)} ms`, "at most 50");
}

async function download() {
  const lab = await open();
  await lab.page.addInitScript(() => {
    new MutationObserver(() => {
      if (document.querySelector("gradlens-graph")?.graph)
        globalThis.early ??= performance.getEntriesByType("resource");
    }).observe(document, { childList: true, subtree: true });
  });
  await lab.page.reload();
  await lab.settle();
  const size = async (url) => gzipSync(await (await fetch(url)).arrayBuffer()).length / 1000;
  const kilobytes = async (entries) => {
    const urls = new Set([lab.page.url(), ...(await lab.page.evaluate(`${entries}.map(({ name }) => name)`))]);
    return `${(await Promise.all([...urls].map(size))).reduce((sum, part) => sum + part).toFixed(0)} KB`;
  };
  report("Download before the first graph, gzipped", await kilobytes("early"), "at most 700");
  report("  with the editor, which follows it", await kilobytes('performance.getEntriesByType("resource")'));
}

const PARTS = { edits, large: largeGraph, spiral: () => training("spiral"), mnist: () => training("mnist"), download };
try {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS)) await PARTS[name]();
} finally {
  await close();
}
