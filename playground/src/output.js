// An area that shows what a run sends. All text goes in as text.
import { chart } from "./charts.js";
import { element, imageAddress } from "./dom.js";

export class Output {
  #workspace;
  #area;
  #isScrolling = false;

  constructor(area, workspace) {
    this.#area = area;
    this.#workspace = workspace;
  }

  clear() {
    this.#area.replaceChildren();
  }

  show({ kind, content }) {
    if (["text", "error", "report"].includes(kind)) this.#text(kind, content);
    else if (kind === "note") this.#area.append(element("p", { className: "note" }, content));
    else if (kind === "picture") this.#picture("graph.svg", new TextEncoder().encode(content));
    else if (kind === "chart") this.#chart(content);
    else if (kind === "files") this.#files(content);
    this.#follow();
  }

  /** End a run. One that showed nothing says so, or it would seem not to have run. */
  finish() {
    if (!this.#area.hasChildNodes()) this.show({ kind: "note", content: "Done." });
  }

  /** End a check, and scroll to the first failure, which is the one to fix. */
  verdict({ passed, score, possible }) {
    const text = `${passed ? "Passed" : "Not yet"}: ${score} of ${possible} points`;
    this.#area.prepend(element("p", { className: `verdict ${passed ? "pass" : "fail"}` }, text));
    requestAnimationFrame(() => {
      const failure = this.#area.querySelector(".failed");
      this.#area.scrollTop = failure ? failure.offsetTop - 56 : this.#area.scrollHeight;
    });
    return text;
  }

  #text(kind, text) {
    if (this.#area.lastChild?.className !== kind)
      this.#area.append(element("pre", { className: kind }));
    const block = this.#area.lastChild;
    const [, word, rest] = (kind === "report" && /^(ok|FAILED)( .*)$/s.exec(text)) || [];
    if (word) block.append(element("b", { className: word.toLowerCase() }, word), rest);
    else if (text.startsWith("\r")) this.#overwrite(block, text.split("\r").at(-1));
    else block.append(text);
  }

  /** A progress bar returns to the start of its line. */
  #overwrite(block, text) {
    while (block.lastChild && !block.lastChild.textContent.includes("\n")) block.lastChild.remove();
    block.append(text);
  }

  #picture(name, bytes) {
    const src = imageAddress(name, bytes);
    if (src) this.#area.append(element("img", { src, alt: name, onload: () => this.#follow() }));
  }

  #chart(figure) {
    const width = Math.min(this.#area.parentElement.clientWidth - 44, 640);
    try {
      this.#area.append(chart(figure, Math.max(width, 280)));
    } catch (error) {
      this.#text("error", `This figure cannot be drawn: ${error.message}\n`);
    }
  }

  #files(names) {
    for (const name of names.slice(0, 10)) {
      this.show({ kind: "note", content: `Wrote ${name}. Download includes it.` });
      this.#picture(name, this.#workspace.bytes(name));
    }
  }

  /** Scroll to the end, once for each frame: measuring after every line would freeze the page. */
  #follow() {
    if (this.#isScrolling) return;
    this.#isScrolling = true;
    requestAnimationFrame(() => {
      this.#isScrolling = false;
      this.#area.scrollTop = this.#area.scrollHeight;
    });
  }
}
