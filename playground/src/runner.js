// Runs one job at a time on Python, and keeps the status line and the Stop button true.
import { Python, Refusal, Stopped } from "./python.js";

export class Runner {
  finishedBlocks = new Set(); // those that have run in this Python
  #python;
  #started; // a promise
  #isBusy = false;
  #status;
  #button;
  #onStart;

  /** `onStart` gets the list of lessons each time that Python has started. */
  constructor({ workspace, status, button, onStart }) {
    this.#python = new Python(workspace);
    this.#status = status;
    this.#button = button;
    this.#onStart = onStart;
    button.onclick = () => this.restart();
  }

  get isBusy() {
    return this.#isBusy;
  }

  say(text, state = "ready") {
    this.#status.textContent = this.#status.title = text;
    this.#status.dataset.state = state;
  }

  /** Start a new Python, which ends any job. */
  restart() {
    this.#python.stop();
    this.finishedBlocks.clear();
    this.say("Starting Python…", "busy");
    this.#started = this.#python.start().then((lessons) => {
      this.#onStart(lessons);
      if (!this.#isBusy) this.say("Ready");
    });
    this.#started.catch((error) => {
      if (error instanceof Stopped) return;
      this.#python.stop();
      this.say(`Python did not start: ${error.message}`, "failed");
    });
  }

  /**
   * Call `job(request)` once Python is ready, and show in `output` why it failed, if it does. The job
   * may return some words for the status line.
   */
  async run(label, output, job) {
    if (this.#isBusy) return this.say("Python is busy. Wait, or press Stop.", "busy");
    this.#setBusy(true);
    output.clear();
    try {
      if (!this.#python.isRunning) this.restart();
      await this.#started;
      this.say(label, "busy");
      this.say((await job((...request) => this.#python.request(...request))) ?? "Ready");
    } catch (error) {
      this.#report(error, output);
    } finally {
      this.#setBusy(false);
    }
  }

  #report(error, output) {
    if (error instanceof Stopped) {
      const content = "Stopped. Your code is safe, but Python has started again with no variables.";
      output.show({ kind: "note", content });
    } else if (error instanceof Refusal) {
      output.show({ kind: "error", content: error.message });
      this.say("Ready");
    } else {
      output.show({ kind: "error", content: `Python crashed, and starts again: ${error.message}` });
      this.restart();
    }
  }

  #setBusy(isBusy) {
    this.#isBusy = isBusy;
    this.#button.textContent = isBusy ? "Stop" : "Restart";
    this.#button.classList.toggle("danger", isBusy);
  }
}
