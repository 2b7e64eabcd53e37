// The playground: a page to read on the left, and a file to edit on the right.
import { fingerprint, makeRunnable } from "./blocks.js";
import { element, imageAddress } from "./dom.js";
import { editor } from "./editor.js";
import { render } from "./markdown.js";
import { Output } from "./output.js";
import { Refusal } from "./python.js";
import { Runner } from "./runner.js";
import { offerThemes } from "./theme.js";
import { Workspace } from "./workspace.js";

const MANUAL = "../";
const SCRATCH = "scratch.py";
const HOW_TO = "Here, press Check in place of “minitorch course check”, and Run to run a script.";
const GUIDES = [
  { group: "Start here", name: "welcome", title: "Welcome", file: SCRATCH, isGuide: true },
  { group: "Start here", name: "tutorial", title: "The tutorial", file: SCRATCH, isGuide: true },
];

const byId = (id) => document.getElementById(id);
const workspace = new Workspace();
const output = new Output(byId("output"), workspace);
const runner = new Runner({ workspace, status: byId("status"), button: byId("stop"), onStart });

let tasks = null; // the lessons, projects and assignments, once Python has listed them
let shown = null; // {place, view, leaving}: what is on the screen

// ---- Places

/** All that the menu offers. Each has a `file` to edit, and all but a plain script have a page. */
function places() {
  const graded = (tasks ?? []).map((task) => ({ ...task, file: `${task.name}.py`, isTask: true }));
  const taken = new Set([SCRATCH, ...graded.map((task) => task.file)]);
  const scripts = workspace.names
    .filter((name) => /^[^.].*(?<!\.checks)\.py$/.test(name) && !taken.has(name))
    .map((file) => ({ group: "Other files", name: file, title: file, file }));
  return [...GUIDES, ...graded, ...scripts];
}

const addressOf = (place) => `#${encodeURIComponent(place.name)}`;
const markOf = (task) => `.playground/passed/${task.name}`;

/** Whether a task passed its last check, and has not been edited since. */
function hasPassed(task) {
  const mark = workspace.text(markOf(task));
  return mark !== undefined && mark === fingerprint(workspace.text(task.file) ?? "");
}

function fillMenu() {
  const groups = new Map();
  for (const place of places()) {
    if (!groups.has(place.group))
      groups.set(place.group, element("optgroup", { label: place.group }));
    const text = place.title + (place.isTask && hasPassed(place) ? " ✓" : "");
    groups.get(place.group).append(element("option", { value: addressOf(place) }, text));
  }
  byId("menu").replaceChildren(...groups.values());
  byId("menu").value = shown ? addressOf(shown.place) : "";
}

function onStart(listed) {
  tasks = listed;
  if (!shown) navigate();
  fillMenu();
}

function navigate() {
  const place = places().find((each) => addressOf(each) === location.hash);
  if (place || tasks || !location.hash) show(place ?? GUIDES[0]); // or else wait for the list
}

// ---- Showing a place

async function show(place) {
  shown?.leaving.abort();
  const leaving = new AbortController();
  const { signal } = leaving;
  const view = editor({ workspace, file: place.file, label: place.file, onRun: act, signal });
  shown = { place, view, leaving };
  document.title = `${place.title} · minitorch playground`;
  byId("editor").replaceChildren(view.dom);
  byId("editor").inert = !workspace.bytes(place.file); // until Python has written it
  const unlock = () => workspace.bytes(place.file) && (byId("editor").inert = false);
  workspace.addEventListener("change", unlock, { signal });
  byId("file").textContent = place.file;
  byId("act").textContent = place.isTask ? "Check" : "Run";
  byId("afresh").hidden = !place.isGuide && !["Lessons", "Projects"].includes(place.group);
  output.clear();
  fillMenu();

  const guide = place.isTask ? null : place.isGuide ? place : GUIDES[0];
  const page = guide ? await guidePage(guide) : taskPage(place);
  if (signal.aborted) return;
  byId("page").replaceChildren(page);
  byId("reading").scrollTop = 0;
  const options = { page: (guide ?? place).name, isSequence: !!guide, workspace, runner, signal };
  makeRunnable(byId("page"), options);
}

async function guidePage({ name }) {
  const response = await fetch(`pages/${name}.md`).catch(() => null);
  if (!response?.ok)
    return element("p", {}, "This page did not load. Try again when you are online.");
  return render(await response.text(), {
    linkTo: (to) => (to.startsWith("#") ? to : MANUAL + to.replace(".md", ".html")),
    imageAt: (path) => MANUAL + path,
  });
}

function taskPage({ name, note }) {
  const page = render(workspace.text(`${name}.md`) ?? "This one has no page.", {
    linkTo: (to) => tasks.filter((task) => `${task.name}.md` === to).map(addressOf)[0],
    imageAt: (path) => imageAddress(path, workspace.bytes(path)),
  });
  const notes = [element("p", { className: "note" }, HOW_TO)];
  if (note) notes.push(element("p", { className: "notice" }, note));
  page.firstElementChild?.after(...notes);
  return page;
}

// ---- What the buttons do

function act() {
  const { place } = shown;
  const onOutput = (piece) => {
    if (piece.kind === "step") runner.say(`Checking ${piece.content}…`, "busy");
    else if (shown.place.file === place.file) output.show(piece);
  };
  runner.run(`${place.isTask ? "Checking" : "Running"} ${place.file}…`, output, async (request) => {
    const code = workspace.text(place.file) ?? "";
    const result = await request(
      ...(place.isTask ? ["check", [place.name]] : ["run_file", [place.file]]),
      onOutput,
    );
    if (place.isTask) workspace.write(markOf(place), result.passed ? fingerprint(code) : undefined);
    fillMenu();
    if (shown.place.file === place.file)
      return place.isTask ? output.verdict(result) : output.finish();
  });
}

function startAfresh() {
  const { file } = shown.place;
  runner.run(`Restoring ${file}…`, output, async (request) => {
    const backup = await request("start_afresh", [file]);
    const content = `${file} is as it was at first. Your version is now ${backup}, in the menu.`;
    output.show({ kind: "note", content });
    fillMenu();
  });
}

function download() {
  const zip = new Blob([workspace.zipped("minitorch-course")], { type: "application/zip" });
  const href = URL.createObjectURL(zip);
  element("a", { href, download: "minitorch-course.zip" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function load(file) {
  runner.run(`Loading ${file.name}…`, output, async (request) => {
    byId("editor").inert = true; // an edit made now would hide the file that is loaded
    let backups;
    try {
      backups = await request("load", [new Uint8Array(await file.arrayBuffer())]);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      throw new Refusal(`Nothing was loaded from ${file.name}: ${error.message}`);
    } finally {
      byId("editor").inert = false;
    }
    tasks = await request("start", []);
    navigate();
    const kept = backups ? ` The files that it replaced are in backups/: ${backups} in all.` : "";
    output.show({ kind: "note", content: `Loaded ${file.name}.${kept}` });
  });
}

// ---- Starting

byId("menu").onchange = ({ target }) => (location.hash = target.value);
byId("act").onclick = () => shown && act();
byId("afresh").onclick = startAfresh;
byId("download").onclick = download;
byId("load").onclick = () => byId("archive").click();
byId("archive").onchange = ({ target }) => {
  if (target.files.length) load(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};
offerThemes(byId("theme"));
byId("skip").onclick = () => shown?.view.focus();
addEventListener("hashchange", navigate);
addEventListener("keydown", (event) => {
  if (event.key === "." && (event.ctrlKey || event.metaKey) && runner.isBusy) runner.restart();
});
addEventListener("beforeunload", (event) => {
  if (!workspace.isSaved) event.preventDefault();
});
workspace.addEventListener("saving", () => {
  byId("saved").textContent = workspace.isSaved
    ? "Saved"
    : workspace.failure
      ? "Not saved"
      : "Saving…";
  byId("unsaved").hidden = !workspace.failure;
});

byId("page").replaceChildren(element("p", { className: "note" }, "Python is starting…"));
await workspace.open();
navigate();
runner.restart();
