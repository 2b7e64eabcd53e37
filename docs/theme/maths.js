// pymdownx.arithmatex has put each formula in an element of its own, between \( \) or \[ \].
document$.subscribe(() => {
  for (const element of document.querySelectorAll(".arithmatex")) {
    katex.render(element.textContent.trim().slice(2, -2), element, {
      displayMode: element.tagName === "DIV",
      throwOnError: false,
    });
  }
});
