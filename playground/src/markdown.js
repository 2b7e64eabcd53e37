// Markdown with formulas. A workspace that was loaded may hold any text, so HTML in it stays text.
import { tex } from "@mdit/plugin-tex";
import MarkdownIt from "markdown-it";
import temml from "temml";

const converter = new MarkdownIt({ html: false });

converter.use(tex, {
  render(formula, displayMode) {
    try {
      const mathml = temml.renderToString(formula, { displayMode, throwOnError: true });
      return displayMode ? `<div class="formula">${mathml}</div>` : mathml;
    } catch {
      return `<code class="bad-formula">${converter.utils.escapeHtml(formula)}</code>`;
    }
  },
});

/**
 * The page as elements. `linkTo` and `imageAt` turn a relative address into a working one. A link or
 * a picture for which they return nothing becomes its text.
 */
export function render(markdown, { linkTo, imageAt }) {
  const template = document.createElement("template"); // nothing in one is fetched
  template.innerHTML = converter.render(markdown);
  for (const link of template.content.querySelectorAll("a")) {
    const given = link.getAttribute("href") ?? "";
    const address = /^https?:\/\//.test(given) ? given : linkTo(given);
    if (!address) link.replaceWith(...link.childNodes);
    else if (address.startsWith("#")) link.href = address;
    else Object.assign(link, { href: address, target: "_blank", rel: "noreferrer" });
  }
  for (const image of template.content.querySelectorAll("img")) {
    const address = imageAt(image.getAttribute("src"));
    if (address) image.src = address;
    else image.replaceWith(image.alt);
  }
  return document.importNode(template.content, true);
}
