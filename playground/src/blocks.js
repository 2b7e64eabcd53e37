// Turns each block of Python on a page into a small editor that can be run.
import { element } from "./dom.js";
import { editor } from "./editor.js";
import { Output } from "./output.js";

/** A short code for a text. It names the file of a block, so that an edit never lands on another. */
export function fingerprint(text) {
  let hash = 0;
  for (const character of text) hash = (Math.imul(hash, 31) + character.codePointAt(0)) >>> 0;
  return hash.toString(16).padStart(8, "0");
}

/** If the page `isSequence`, running a block first runs any before it that have not run yet. */
export function makeRunnable(article, { page, isSequence, workspace, runner, signal }) {
  const blocks = [...article.querySelectorAll("pre > code.language-python")].map((code, i) => {
    const name = `block ${i + 1}`;
    const original = code.textContent.trimEnd();
    const file = `.playground/${page}/${i + 1}-${fingerprint(original)}.py`;
    const onRun = () => runner.run(`Running ${name}…`, output, (request) => runUpTo(i, request));
    const label = `Code of ${name}`;
    const view = editor({ workspace, file, original, label, compact: true, onRun, signal });

    const run = element("button", { ariaLabel: `Run ${name}`, onclick: onRun }, "Run");
    const reset = element("button", { ariaLabel: `Reset ${name}`, className: "quiet" }, "Reset");
    reset.onclick = () => {
      workspace.write(file, undefined);
      view.focus(); // where Ctrl+Z brings the edit back
    };
    const offerReset = () => (reset.hidden = (workspace.text(file) ?? original) === original);
    workspace.addEventListener("change", ({ detail }) => detail === file && offerReset(), {
      signal,
    });
    offerReset();

    const area = element("div", {
      className: "output",
      role: "log",
      ariaLabel: `Output of ${name}`,
    });
    const output = new Output(area, workspace);
    const bar = element("div", { className: "bar" }, element("span", {}, name), reset, run);
    code.parentElement.replaceWith(element("div", { className: "block" }, view.dom, bar, area));
    return { name, file, view, output, area };
  });

  async function runUpTo(last, request) {
    const isDue = (block) => isSequence && !runner.finishedBlocks.has(block.file);
    for (const block of [...blocks.slice(0, last).filter(isDue), blocks[last]]) {
      const { name, file, view, output } = block;
      output.clear();
      runner.say(`Running ${name}…`, "busy");
      const args = [page, name, view.state.doc.toString()];
      const hasEnded = await request("run_block", args, (piece) => output.show(piece));
      output.finish();
      if (hasEnded) runner.finishedBlocks.add(file);
      else if (block !== blocks[last]) {
        const content = `This needs ${name}, which failed. Fix that first.`;
        blocks[last].output.show({ kind: "note", content });
        break;
      }
    }
    blocks[last].area.scrollIntoView({ block: "nearest" });
  }
}
