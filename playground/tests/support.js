// What the tests share. They try the site as `make site` has built it.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const SITE = path.join(ROOT, "site");
const PYTHON = path.join(ROOT, ".venv/bin/python");

/** A new folder, which is removed when the tests end. */
export function scratchFolder() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "playground-"));
  process.on("exit", () => fs.rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Run the ordinary Python, and return what it prints. */
export function cpython(args, cwd) {
  return execFileSync(PYTHON, args, {
    cwd,
    encoding: "utf8",
    env: { ...process.env, PYTHONPATH: ROOT },
  });
}

/** Serve the site as `make playground` does, on a free port. */
export async function serve() {
  const args = ["-u", "-m", "http.server", "--bind", "127.0.0.1", "--directory", SITE, "0"];
  const server = spawn(PYTHON, args, { stdio: ["ignore", "pipe", "ignore"] });
  process.on("exit", () => server.kill());
  const [line] = await once(server.stdout, "data");
  return { origin: `http://127.0.0.1:${/port (\d+)/.exec(line)[1]}`, close: () => server.kill() };
}

/** A headless Chromium that can reach no other host. */
export function launch() {
  const folders = process.env.PATH.split(path.delimiter);
  const onPath = folders.map((folder) => path.join(folder, "chromium")).find(fs.existsSync);
  const executablePath = process.env.CHROMIUM ?? onPath;
  if (!executablePath) throw new Error("install chromium, or set CHROMIUM to its path");
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return chromium.launch({ executablePath, args });
}
