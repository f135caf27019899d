// Moves through the screens. It needs no kernel, so a lecture can begin while the explorers start.

const screens = [...document.querySelectorAll(".screen")];
const statusLine = document.querySelector("nav > span");
const notesWindow = new BroadcastChannel(document.body.dataset.lecture);
let current = 0;

const hasSecret = () => screens[current].matches(":not(.revealed):has(> .answer)");

function go(index) {
  const wanted = Math.max(0, Math.min(screens.length - 1, index));
  if (wanted !== current && screens[current].contains(document.activeElement)) document.activeElement.blur();
  current = wanted;
  screens.forEach((screen, i) => (screen.hidden = i !== current));
  document.querySelector("nav > output").value = `${current + 1} / ${screens.length}`;
  document.querySelector('[data-do="reveal"]').hidden = !hasSecret();
  history.replaceState(null, "", `#${current + 1}`); // so that a reload keeps the place
  notesWindow.postMessage({ screen: current });
}

function setRevealed(revealed) {
  screens[current].classList.toggle("revealed", revealed);
  go(current);
}

const actions = {
  next: () => (hasSecret() ? setRevealed(true) : go(current + 1)),
  back: () => (screens[current].matches(".revealed") ? setRevealed(false) : go(current - 1)),
  reveal: () => setRevealed(true),
  first: () => go(0),
  last: () => go(screens.length - 1),
  reset() {
    screens.forEach((screen) => screen.classList.remove("revealed"));
    document.querySelectorAll(".explorer-reset").forEach((button) => button.click());
    go(0);
  },
  notes: () => open(location.pathname.replace("/lecture/", "/notes/"), "notes", "width=860,height=700"),
  dark: () => (document.body.dataset.jpThemeLight = document.body.dataset.jpThemeLight === "false"),
  blank: () => document.body.classList.toggle("blank"),
  fullScreen: () =>
    document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen(),
};

// A clicker sends Page Up and Page Down or the arrows, F5 to start, and "." or B to blank.
const KEYS = {
  PageDown: "next", ArrowRight: "next", ArrowDown: "next", " ": "next",
  PageUp: "back", ArrowLeft: "back", ArrowUp: "back",
  Home: "first", End: "last",
  f: "fullScreen", F5: "fullScreen", n: "notes", d: "dark", b: "blank", ".": "blank",
};

function press(key) {
  actions[document.body.matches(".blank") ? "blank" : KEYS[key]]();
}

// What was clicked leaves the arrows to the lecture. What was reached in another way keeps them.
const PARTS = ".explorer-control, .explorer-stage, .output, nav";
let clicked = null;
addEventListener("pointerdown", (event) => (clicked = event.target.closest(PARTS)), true);
addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (key === "Tab") clicked = null;
  const byKeyboard = event.target.closest(PARTS) !== clicked;
  const typing = event.target.matches('input[type="text"], textarea');
  if (key === "Escape" || (key === "Enter" && typing && !byKeyboard)) event.target.blur();
  if (!Object.hasOwn(KEYS, key) || event.ctrlKey || event.metaKey || event.altKey) return;
  const choosing = event.target.matches("select") && key.length === 1;
  const operating = byKeyboard && (event.target.closest(".output") || (key === " " && event.target.closest("nav")));
  if ((typing || choosing || operating) && !["PageUp", "PageDown", "F5"].includes(key)) return;
  event.preventDefault();
  event.stopPropagation();
  press(key);
}, true);

document.querySelectorAll("[data-do]").forEach((button) => (button.onclick = actions[button.dataset.do]));
notesWindow.onmessage = ({ data }) => (data.key ? press(data.key) : data.screen ?? go(current));
onhashchange = () => go((parseInt(location.hash.slice(1)) || 1) - 1);
onhashchange();

// The rest of the page calls these, as the kernel runs the cells.

function placeOutput(cell, template) {
  const place = document.querySelector(`[data-output="${cell}"]`);
  if (!template.content.children.length) return place.remove();
  place.append(template.content);
  delete place.dataset.waiting;
}

function finishOutputs() {
  const error = document.querySelector('.output [role="alert"]');
  document.querySelectorAll("[data-waiting]").forEach((place) => place.remove()); // after an error
  statusLine.textContent = error ? `A cell failed, and no later one ran. ${error.textContent}` : "";
  if (error) statusLine.role = "alert";
}

function voila_heartbeat() {} // Voilà calls this while a cell is slow
