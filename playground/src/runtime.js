// Python, with NumPy and minitorch installed. The worker uses this, and so do the tests in Node.
import { instance } from "@viz-js/viz";

import { loadPyodide } from "./pyodide/pyodide.mjs";

/** `read(name)` gives the bytes of one of the playground's files. */
export async function startPython(read) {
  const archives = [...WHEELS.map((name) => `wheels/${name}`), "python.zip"];
  const [pyodide, graphviz, ...contents] = await Promise.all([
    loadPyodide(),
    instance(),
    ...archives.map(read),
  ]);
  const extractDir = pyodide.runPython("import site; site.getsitepackages()[0]");
  for (const bytes of contents) pyodide.unpackArchive(bytes, "zip", { extractDir });
  pyodide.registerJsModule("_graphviz", {
    render: (dot, format, engine) => graphviz.renderString(dot, { format, engine }),
  });
  return pyodide;
}
