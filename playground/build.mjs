// Builds the playground as static files, in build/playground. The Makefile runs this, after it has
// put the wheels in build/wheels.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";
import { zipSync } from "fflate";

process.chdir(path.dirname(fileURLToPath(import.meta.url)));
const OUT = "../build/playground";
const WHEELS = "../build/wheels";
const PYODIDE = [
  "pyodide.mjs",
  "pyodide.asm.mjs",
  "pyodide.asm.wasm",
  "pyodide-lock.json",
  "python_stdlib.zip",
];

function copy(from, to) {
  fs.cpSync(from, path.join(OUT, to), { recursive: true });
}

/** The files in a folder, as [name, bytes], with `prefix` before each name. */
function sources(folder, prefix) {
  return fs
    .readdirSync(folder, { recursive: true })
    .filter((name) => !name.includes("__pycache__") && fs.statSync(`${folder}/${name}`).isFile())
    .map((name) => [prefix + name.replaceAll(path.sep, "/"), fs.readFileSync(`${folder}/${name}`)]);
}

/** The manual's tutorial, with what the student's own run gives in place of its fixed results. */
function tutorial() {
  const curve = [
    "```python",
    "import matplotlib.pyplot as plt\n",
    "plt.plot(losses)",
    'plt.xlabel("epoch")',
    'plt.ylabel("loss")',
    "```",
  ];
  return fs
    .readFileSync("../docs/tutorial.md", "utf8")
    .replace(/(?<=^```\n\n)```text\n[^]*?^```\n/gm, "")
    .replace(/!\[.*\]\(pictures\/loss_curve.svg\)/, curve.join("\n"))
    .replace(/!\[.*\]\(pictures\/tutorial_graph.svg\)/, "")
    .replace('picture.save("graph.svg")', "picture")
    .replace(/ The picture needs Graphviz.*/, " To see it, end a block with it.");
}

/** The licence of every package from npm that the site carries. */
function licences() {
  const { packages } = JSON.parse(fs.readFileSync("package-lock.json"));
  const carried = Object.entries(packages).filter(([folder, { dev }]) => folder && !dev);
  const notices = carried.map(([folder, { version, license }]) => {
    const files = fs.readdirSync(folder).filter((name) => /^licen[cs]e/i.test(name));
    const texts = files.map((name) => fs.readFileSync(`${folder}/${name}`, "utf8"));
    return [`${folder.split("node_modules/").at(-1)} ${version} (${license})`, ...texts].join(
      "\n\n",
    );
  });
  const own = ["../LICENSE", "../NOTICE", "NOTICE"].map((name) => fs.readFileSync(name, "utf8"));
  return [...own, ...notices].join(`\n${"-".repeat(80)}\n`);
}

fs.rmSync(OUT, { recursive: true, force: true });
const wheels = fs.readdirSync(WHEELS);
await build({
  entryPoints: ["src/main.js", "src/worker.js", "src/runtime.js", "src/style.css"],
  absWorkingDir: process.cwd(),
  outdir: OUT,
  outExtension: { ".js": ".mjs" },
  bundle: true,
  format: "esm",
  minify: true,
  define: { WHEELS: JSON.stringify(wheels) },
  external: ["./pyodide/*", "./runtime.mjs", "../theme/*", "node:*"],
  loader: { ".woff2": "file" },
});

copy("index.html", "index.html");
copy("welcome.md", "pages/welcome.md");
fs.writeFileSync(`${OUT}/pages/tutorial.md`, tutorial());
copy(WHEELS, "wheels");
for (const name of PYODIDE) copy(`node_modules/pyodide/${name}`, `pyodide/${name}`);
// Pyodide leaves this part out of the standard library, and the lesson on tokenizers reads its text.
const locate = ["-c", "import pydoc_data; print(*pydoc_data.__path__)"];
const pydocData = execFileSync("../.venv/bin/python", locate, { encoding: "utf8" }).trim();
const python = [
  ...sources("../minitorch", "minitorch/"),
  ...sources("python", ""),
  ...sources(pydocData, "pydoc_data/"),
];
fs.writeFileSync(`${OUT}/python.zip`, zipSync(Object.fromEntries(python)));
fs.writeFileSync(`${OUT}/licences.txt`, licences());
