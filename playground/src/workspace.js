// The student's files. They are kept in IndexedDB, and shared with any other tab of the playground.
import { zipSync } from "fflate";
import * as idb from "idb-keyval";

// One site may hold several playgrounds, such as those of two courses.
const NAME = `minitorch ${new URL(".", location).pathname}`;

/** It sends "change" when a file changes, and "saving" when `isSaved` or `failure` does. */
export class Workspace extends EventTarget {
  failure = null; // why the browser's storage did not work
  #files = new Map(); // from each name to its bytes
  #own = new Set(); // the names of those that are stored; Python writes the others at each start
  #unsent = new Set(); // the names of those that changed since Python last heard
  #writes = 0;
  #store = idb.createStore(NAME, "files");
  #tabs = new BroadcastChannel(NAME);

  async open() {
    this.#tabs.onmessage = ({ data: [name, bytes] }) => {
      this.#unsent.add(name);
      this.#set(name, bytes, true);
    };
    try {
      for (const [name, bytes] of await idb.entries(this.#store)) this.#set(name, bytes, true);
    } catch (error) {
      this.failure = error;
    }
    this.dispatchEvent(new Event("saving"));
  }

  get isSaved() {
    return !this.#writes && !this.failure;
  }

  get names() {
    return [...this.#files.keys()].sort();
  }

  bytes(name) {
    return this.#files.get(name);
  }

  text(name) {
    return this.#files.has(name) ? new TextDecoder().decode(this.#files.get(name)) : undefined;
  }

  /** Save an edit that was made on the page. With no text, the file is removed. */
  write(name, text) {
    const bytes = text === undefined ? undefined : new TextEncoder().encode(text);
    this.#unsent.add(name);
    this.#set(name, bytes, true);
    this.#save(name, bytes);
    this.#tabs.postMessage([name, bytes]);
  }

  /** Take in what Python changed. Returns the names of the files that this stored. */
  accept(changes) {
    const stored = [];
    for (const [name, bytes, isOwn] of changes) {
      if (this.#unsent.has(name)) continue; // the student has edited it in the meantime
      if (isOwn || this.#own.has(name)) {
        this.#save(name, isOwn ? bytes : undefined);
        this.#tabs.postMessage([name, bytes]);
      }
      if (isOwn && bytes) stored.push(name);
      this.#set(name, bytes, isOwn);
    }
    return stored;
  }

  markAllUnsent() {
    this.#unsent = new Set(this.#own);
  }

  takeUnsent() {
    const edits = new Map([...this.#unsent].map((name) => [name, this.#files.get(name)]));
    this.#unsent.clear();
    return edits;
  }

  /** All the files, in one folder. This needs no Python, so it works whatever state that is in. */
  zipped(folder) {
    const entries = [...this.#files].map(([name, bytes]) => [`${folder}/${name}`, bytes]);
    return zipSync(Object.fromEntries(entries));
  }

  #set(name, bytes, isOwn) {
    if (bytes) this.#files.set(name, bytes);
    else this.#files.delete(name);
    if (bytes && isOwn) this.#own.add(name);
    else this.#own.delete(name);
    this.dispatchEvent(new CustomEvent("change", { detail: name }));
  }

  async #save(name, bytes) {
    this.#writes++;
    this.dispatchEvent(new Event("saving"));
    try {
      await (bytes ? idb.set(name, bytes, this.#store) : idb.del(name, this.#store));
    } catch (error) {
      this.failure = error ?? new Error("the write was abandoned");
    }
    this.#writes--;
    this.dispatchEvent(new Event("saving"));
  }
}
