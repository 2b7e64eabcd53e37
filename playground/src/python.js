// The page's end of the worker. It carries one request at a time.

/** The request was cut short by `stop`. */
export class Stopped extends Error {}

/** Python declined the request, and says why. It is still running. */
export class Refusal extends Error {}

export class Python {
  #workspace;
  #worker = null;
  #current = null; // {resolve, reject, onOutput} of the request in progress

  constructor(workspace) {
    this.#workspace = workspace;
  }

  get isRunning() {
    return this.#worker !== null;
  }

  /** Start a new Python. Resolves to the list of lessons. */
  start() {
    this.#worker = new Worker("worker.mjs", { type: "module" });
    this.#worker.onmessage = ({ data }) => this.#receive(data);
    this.#worker.onerror = (event) => this.#end(new Error(event.message ?? "it did not load"));
    this.#workspace.markAllUnsent();
    return this.request("start", []);
  }

  request(action, args, onOutput = () => {}) {
    return new Promise((resolve, reject) => {
      this.#current = { resolve, reject, onOutput };
      this.#worker.postMessage({ action, args, edits: this.#workspace.takeUnsent() });
    });
  }

  // To interrupt Python instead would take shared memory, and so HTTP headers that a static host
  // may not send. Nor would it end a long call into NumPy.
  stop() {
    this.#end(new Stopped());
  }

  #end(error) {
    if (this.#worker) this.#worker.onmessage = this.#worker.onerror = null;
    this.#worker?.terminate();
    this.#current?.reject(error);
    this.#worker = this.#current = null;
  }

  #receive({ output, reply, changes, crash }) {
    if (output) return this.#current?.onOutput(output);
    if (crash !== undefined) return this.#end(new Error(crash));
    const { resolve, reject, onOutput } = this.#current;
    this.#current = null;
    const stored = this.#workspace.accept(changes);
    onOutput({ kind: "files", content: stored });
    if ("refusal" in reply) reject(new Refusal(reply.refusal));
    else resolve(reply.result);
  }
}
