// Light or dark. It follows the system, until the button chooses.
const KEY = "minitorch theme";
const root = document.documentElement;

export function offerThemes(button) {
  button.onclick = () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
    localStorage.setItem(KEY, root.style.colorScheme);
  };
  try {
    root.style.colorScheme = localStorage.getItem(KEY) ?? "";
  } catch {
    // A browser that blocks storage must still get the playground, and its warning about that.
  }
}
