// A CodeMirror editor for Python, tied to one file of the workspace.
import { indentWithTab } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { indentUnit, syntaxHighlighting } from "@codemirror/language";
import { Annotation, Prec } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { basicSetup, minimalSetup } from "codemirror";

const fromWorkspace = Annotation.define();

/**
 * `original` is the text while there is no such file. A `compact` editor has no line numbers.
 * The editor lasts until `signal` is aborted.
 */
export function editor({ workspace, file, original = "", label, compact, onRun, signal }) {
  const stored = () => workspace.text(file) ?? original;
  const run = () => (onRun(), true);
  const view = new EditorView({
    doc: stored(),
    extensions: [
      Prec.highest(
        keymap.of([
          { key: "Mod-Enter", run },
          { key: "Shift-Enter", run },
        ]),
      ),
      compact ? minimalSetup : basicSetup,
      keymap.of([indentWithTab]),
      python(),
      indentUnit.of("    "),
      syntaxHighlighting(classHighlighter),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": label }),
      // Someone who arrives by the keyboard can tab straight on. Once they type, Tab indents.
      EditorView.domEventHandlers({
        focus: (event, view) => void (event.relatedTarget && view.setTabFocusMode(Infinity)),
        click: (event, view) => view.setTabFocusMode(false),
      }),
      EditorView.updateListener.of(({ docChanged, transactions, state }) => {
        if (docChanged && !transactions.some((each) => each.annotation(fromWorkspace))) {
          workspace.write(file, state.doc.toString());
        }
      }),
    ],
  });

  function follow({ detail: name }) {
    if (name !== file || view.state.toText(stored()).eq(view.state.doc)) return;
    view.dispatch({
      changes: { from: 0, to: view.state.doc.length, insert: stored() },
      annotations: fromWorkspace.of(true),
    });
  }

  workspace.addEventListener("change", follow, { signal });
  signal.addEventListener("abort", () => view.destroy());
  return view;
}
