// A student's visit to the playground, in Chromium. Each test goes on from where the last one ended.
import assert from "node:assert/strict";
import fs from "node:fs";
import test, { after } from "node:test";

import { strToU8, zipSync } from "fflate";

import { cpython, launch, scratchFolder, serve } from "./support.js";

const folder = scratchFolder();
cpython(["-m", "minitorch", "course", "start", "solved", "--solved"], folder);
const ANSWER = fs.readFileSync(`${folder}/solved/06_softmax.py`, "utf8");

const server = await serve();
const browser = await launch();
after(() => browser.close().finally(server.close));

const requests = [];
const errors = [];

async function newVisitor() {
  const context = await browser.newContext({ viewport: { width: 1280, height: 720 } });
  context.setDefaultTimeout(90_000);
  context.on("request", (request) => requests.push(request.url()));
  context.on("weberror", (failure) => errors.push(failure.error().stack));
  context.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  return context.newPage();
}

let page = await newVisitor();
const button = (name) => page.getByRole("button", { name, exact: true });
const output = () => page.locator("#output").innerText();
const focused = () =>
  page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.id);
const idle = () => page.waitForSelector("#status:not([data-state=busy])");

async function press(name) {
  await button(name).click();
  await idle();
}

async function open(name) {
  await page.selectOption("#menu", `#${name}`);
  await page
    .locator("#file", { hasText: /^(welcome|tutorial)$/.test(name) ? "scratch" : name })
    .waitFor();
}

async function write(code, editor = page.locator("#editor .cm-content")) {
  await editor.click();
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.insertText(code);
}

async function load(name, buffer) {
  await page.setInputFiles("#archive", { name, mimeType: "application/zip", buffer });
  await page.locator("#output", { hasText: name }).waitFor();
  await idle();
}

test("the manual links to it, and the first page explains, draws and plots", async () => {
  await page.goto(`${server.origin}/playground.html`);
  await page.getByRole("link", { name: "Open the playground" }).click();
  await press("Run block 3"); // which runs the two before it
  assert.match(await page.getByLabel("Output of block 1").innerText(), /rule {2}out = tanh x/);
  const drawing = page.getByLabel("Output of block 2").locator("img");
  assert.match(atob((await drawing.getAttribute("src")).split(",")[1]), />loss = Tanh</);
  assert.ok(await drawing.evaluate((image) => image.naturalWidth > 100));
  assert.equal(await page.locator(".block .chart g[aria-label=line] path").count(), 4);
  await press("Run");
  assert.match(await output(), /answers: \[0, 1, 1, 0\]/);
});

test("a block of the tutorial can be edited", async () => {
  await open("tutorial");
  await page.getByRole("heading", { name: "tutorial" }).waitFor();
  await write("print(minitorch.tensor([6, 7]).prod())", page.getByLabel("Code of block 2"));
  await press("Run block 2");
  assert.equal((await page.getByLabel("Output of block 2").innerText()).trim(), "tensor(42)");
});

test("a lesson fails, is fixed, and passes", async () => {
  await open("06_softmax");
  await press("Check");
  assert.match(await output(), /Not yet: 0 of \d+ points[^]*_softmax is not written yet/);
  await write(ANSWER);
  await press("Check");
  assert.match(await output(), /Passed: (\d+) of \1 points[^]*Training on your code/);
});

test("the work is there after a reload", async () => {
  await page.locator("#saved", { hasText: "Saved" }).waitFor();
  await page.reload();
  await idle();
  assert.match(await page.locator("#menu option:checked").innerText(), /^6\..*✓$/);
  await press("Check");
  assert.match(await output(), /Passed/);
  await open("tutorial");
  await page.getByLabel("Code of block 2").getByText("prod").waitFor();
  await button("Reset block 2").click();
  assert.match(await page.getByLabel("Code of block 2").innerText(), /^(?![^]*prod)[^]*minitorch/);
});

test("an endless loop can be stopped, and what is typed meanwhile is kept", async () => {
  await write("while True: print('again')");
  await button("Run").click();
  await page.locator("#output", { hasText: "The rest is left out" }).waitFor();
  await button("Stop").click();
  await open("05_linear"); // Python is now starting, and will offer a blank copy of this file
  await write("while True: pass");
  await idle();
  assert.equal(await page.locator("#editor .cm-content").innerText(), "while True: pass");
  await page.keyboard.press("Control+Enter");
  await page.locator("#status", { hasText: "Checking 05_linear.py" }).waitFor();
  await page.keyboard.press("Control+.");
  await idle();
  assert.match(await output(), /Stopped/);
  await press("Start afresh");
  assert.match(await output(), /backups\/05_linear.1.py/);
  await press("Check");
  assert.match(await output(), /not written yet/);
});

test("the keyboard reaches everything, and no editor traps it", async () => {
  await open("welcome");
  await button("Run block 3").waitFor();
  await page.locator("#skip").focus();
  const stops = [];
  while (stops.at(-1) !== "Output" && stops.length < 40) {
    await page.keyboard.press("Tab");
    stops.push(await focused());
  }
  const wanted = [
    "Page",
    "stop",
    "download",
    "load",
    "Code of block 1",
    "Run block 3",
    "act",
    "scratch.py",
    "Output",
  ];
  assert.deepEqual(
    stops.filter((stop) => wanted.includes(stop)),
    wanted,
  );

  await page.locator("#skip").press("Enter");
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.type("if 1: print(6 * 7)");
  await page.keyboard.press("Tab"); // now it indents
  await page.keyboard.press("Control+Enter");
  await idle();
  assert.match(await output(), /IndentationError/);
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Control+Enter");
  await idle();
  assert.equal((await output()).trim(), "42");
  await page.keyboard.press("Escape");
  await page.keyboard.press("Tab");
  assert.equal(await focused(), "Output");
});

test("every lesson shows its formulas and figures, and says what it cannot do here", async () => {
  const pages = fs
    .readdirSync(`${folder}/solved`)
    .filter((name) => /^(\d|project).*\.md$/.test(name));
  assert.ok(pages.length >= 20);
  for (const name of pages) {
    const source = fs.readFileSync(`${folder}/solved/${name}`, "utf8");
    await open(name.slice(0, -3));
    assert.equal(await page.locator(".bad-formula").count(), 0, name);
    assert.equal(await page.locator("#page img").count(), source.split("![").length - 1, name);
    assert.equal(await page.locator("#page .notice").count(), +/^(20|project)/.test(name), name);
    const prose = await page.locator("#page > :is(p, table, ol, ul)").allInnerTexts();
    assert.doesNotMatch(prose.join(), /\$/, name);
  }
});

test("a second tab follows the first", async () => {
  await open("welcome");
  const other = await page.context().newPage();
  await other.goto(page.url());
  await other.locator("#editor").getByText("print").waitFor();
  await write("from_the_first_tab = 1");
  await other.locator("#editor").getByText("from_the_first_tab").waitFor();
  await other.close();
});

test("the download is an ordinary workspace, which another browser can load", async () => {
  const [download] = await Promise.all([page.waitForEvent("download"), button("Download").click()]);
  await download.saveAs(`${folder}/work.zip`);
  cpython(["-m", "zipfile", "-e", "work.zip", "."], folder);
  assert.match(
    cpython(["-m", "minitorch", "course", "check", "6"], `${folder}/minitorch-course`),
    /^PASS/,
  );

  await page.context().close();
  page = await newVisitor();
  await page.goto(`${server.origin}/playground/#06_softmax`);
  await load("broken.zip", Buffer.from("no zip"));
  assert.match(await output(), /Nothing was loaded from broken.zip: it is not a zip file/);
  await load("work.zip", fs.readFileSync(`${folder}/work.zip`));
  await press("Check");
  assert.match(await output(), /Passed/);
});

test("users' text stays text", async () => {
  const markup = "<u id=made>x</u>";
  const isText = async (where, count = 1) => {
    assert.equal(await page.locator("#made, #page script, #page [href^=javascript]").count(), 0);
    const text = await page.locator(where).textContent();
    assert.ok(text.split(markup).length > count, `${count} of ${markup} in ${text}`);
  };
  const files = {
    "course.json": fs.readFileSync(`${folder}/solved/course.json`, "utf8"),
    "task.md": [
      `# ${markup}`,
      markup,
      "<script>1</script>",
      "[link](javascript:void(0))",
      `$\\nonsense ${markup}$`,
      `$\\text{${markup}}$`,
      "$\\href{javascript:void(0)}{x}$",
      `![${markup}](${server.origin}/unwanted.png)`,
    ].join("\n\n"),
    "task.py": `print("${markup}")`,
    "task.checks.py": `def check_it(answers):\n    assert False, "${markup}"`,
    "<u id=made>.py": "",
  };
  const entries = Object.entries(files).map(([name, text]) => [name, strToU8(text)]);
  await load(`${markup}.zip`.replace("/", ""), Buffer.from(zipSync(Object.fromEntries(entries))));
  await open("task");
  await isText("#page", 4);
  await isText("#menu");
  await press("Check");
  await isText("#output", 2);

  await open("welcome");
  await write(`import minitorch, matplotlib.pyplot as plt
text = "${markup}"
print(text)
plt.bar([text], [1], label=text, color=text); plt.title(text); plt.xlabel(text); plt.legend(); plt.show()
model = minitorch.nn.ModuleDict({text: minitorch.nn.Linear(1, 1)})
display(minitorch.draw(model[text](minitorch.ones(1)), model), text)
open("made.svg", "w").write('<svg xmlns="http://www.w3.org/2000/svg" id="made"/>')
raise ValueError(text)`);
  await press("Run");
  await isText("#output", 7);
  const drawing = await page.locator("#output img").first().getAttribute("src");
  assert.match(atob(drawing.split(",")[1]), /&lt;u id=made&gt;/);
  assert.equal(await page.locator("#output img").count(), 2);
});

test("nothing was asked of another host, and the page had no errors", () => {
  const isOurs = (url) => url.startsWith(server.origin) || /^(data|blob):/.test(url);
  assert.ok(
    requests.some((url) => url.endsWith(".wasm")),
    "the worker's requests are seen",
  );
  assert.deepEqual(
    requests.filter((url) => !isOurs(url) || url.includes("unwanted")),
    [],
  );
  assert.deepEqual(errors, []);
});
