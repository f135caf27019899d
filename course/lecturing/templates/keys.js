// What every page shares: the keys, and the theme, which the browser remembers.

// A clicker sends Page Up and Page Down or the arrows, F5 and Escape in turn, and "." or B.
const KEYS = {
  PageDown: "next", ArrowRight: "next", ArrowDown: "next", " ": "next",
  PageUp: "back", ArrowLeft: "back", ArrowUp: "back",
  Home: "first", End: "last",
  F5: "present", Escape: "escape", f: "fullScreen",
  n: "notes", d: "dark", b: "blank", ".": "blank",
};
const WITH_SHIFT = { next: "nextScreen", back: "previousScreen" };

function actionOf(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return undefined;
  const action = KEYS[event.key.length === 1 ? event.key.toLowerCase() : event.key];
  return (event.shiftKey && WITH_SHIFT[action]) || action;
}

function showTheme() {
  document.documentElement.dataset.jpThemeLight = localStorage.theme !== "dark";
}

function toggleDark() {
  localStorage.theme = localStorage.theme === "dark" ? "light" : "dark";
  showTheme();
}

showTheme();
addEventListener("storage", showTheme);
addEventListener("pageshow", showTheme);
