// The web worker in which Python runs. It answers each request with any output, and then a reply.
import { startPython } from "./runtime.mjs";

async function read(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`${name} did not load: status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

const started = startPython(read).then((pyodide) => {
  const post = (json) => postMessage({ output: JSON.parse(json) });
  const session = pyodide.pyimport("playground.session").Session("/home/pyodide/course", post);
  return { pyodide, session };
});

onmessage = async ({ data: { action, args, edits } }) => {
  try {
    const { pyodide, session } = await started;
    const request = pyodide.toPy([action, args, [...edits]]);
    const answer = session.answer(request);
    const [reply, changes] = answer.toJs();
    request.destroy();
    answer.destroy();
    postMessage({ reply: JSON.parse(reply), changes });
  } catch (error) {
    postMessage({ crash: String(error.message ?? error) });
  }
};
