// The colour theme: the system preference until the user selects one.

const themeKey = "waybill.theme";
const root = document.documentElement;
root.style.colorScheme = localStorage.getItem(themeKey) ?? "";

export function switchTheme() {
  const dark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem(themeKey, (root.style.colorScheme = dark ? "light" : "dark"));
}
