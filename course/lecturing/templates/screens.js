// Moves through the screens. It needs no kernel, so a lecture can begin while the explorers start.

const LECTURE = document.body.dataset.lecture;
const screens = [...document.querySelectorAll(".screen")];
const statusLine = document.querySelector("nav > span");
const presses = []; // of the clicker, that wait for an explorer's answer: true is forward
let current = 0;

const isRevealed = (screen) => screen.matches(".revealed");

/** A dot for each step of this screen's script, filled once it is done. */
function dots() {
  const { done = 0, steps = 0 } = screens[current].querySelector(".explorer")?.dataset ?? {};
  return Array.from({ length: steps }, (_, i) => (i < done ? "●" : "○")).join("");
}

function showPlace() {
  const hasSecret = screens[current].matches(":not(.revealed):has(> .answer)");
  document.querySelector('[data-do="reveal"]').hidden = !hasSecret;
  document.querySelector("nav > output").value = `${current + 1} / ${screens.length}`;
  document.querySelector("nav > small").textContent = dots();
  sessionStorage[`revealed ${LECTURE}`] = JSON.stringify(screens.map(isRevealed));
  tellNotes();
}

function go(index) {
  current = Math.max(0, Math.min(screens.length - 1, index));
  screens.forEach((screen, i) => (screen.hidden = i !== current));
  history.replaceState(null, "", `#${current + 1}`); // so that a reload keeps the place
  takeKeys();
  showPlace();
}

function jump(index) {
  presses.length = 0;
  go(index);
}

function setRevealed(revealed) {
  screens[current].classList.toggle("revealed", revealed);
  showPlace();
}

/** Offer a press to the screen's answer and explorers, in reading order, and then move on. */
function step(forward) {
  const parts = [...screens[current].querySelectorAll(":scope > .answer, .explorer")];
  const answer = parts.find((part) => part.matches(".answer"));
  for (const part of forward ? parts : parts.reverse()) {
    if (part === answer && isRevealed(screens[current]) !== forward) return setRevealed(forward);
    const offer = new CustomEvent("explorer-step", { detail: { forward }, cancelable: true });
    if (!part.dispatchEvent(offer)) return;
  }
  go(current + (forward ? 1 : -1));
}

/** Only an explorer's last answer says whether it has another step, so quick presses wait. */
function catchUp() {
  const busy = () => screens[current].querySelector('.explorer[aria-busy="true"]:not([data-late])');
  while (presses.length && !busy()) step(presses.shift());
}

function press(forward) {
  takeKeys();
  presses.push(forward);
  catchUp();
}

function enterFullScreen() {
  document.documentElement.requestFullscreen().catch(() => {
    statusLine.textContent = "For full screen, press F in this window.";
  });
}

const leaveFullScreen = () => document.fullscreenElement && document.exitFullscreen();

const actions = {
  next: () => press(true),
  back: () => press(false),
  nextScreen: () => jump(current + 1),
  previousScreen: () => jump(current - 1),
  first: () => jump(0),
  last: () => jump(screens.length - 1),
  reveal: () => setRevealed(true),
  reset() {
    screens.forEach((screen) => screen.classList.remove("revealed"));
    document.querySelectorAll(".explorer-reset").forEach((button) => button.click());
    jump(0);
  },
  notes: () => open(`/notes/${encodeURIComponent(LECTURE)}`, "notes", "width=860,height=700"),
  dark: toggleDark,
  blank: () => document.body.classList.add("blank"),
  present: enterFullScreen,
  escape: leaveFullScreen,
  fullScreen: () => leaveFullScreen() || enterFullScreen(),
};

/** On a blank screen, any key only brings the same screen back. */
function act(action) {
  if (!document.body.matches(".blank")) return actions[action]();
  document.body.classList.remove("blank");
  takeKeys();
}

function start() {
  const revealed = JSON.parse(sessionStorage[`revealed ${LECTURE}`] ?? "[]");
  screens.forEach((screen, i) => screen.classList.toggle("revealed", revealed[i] ?? false));
  for (const button of document.querySelectorAll("[data-do]")) {
    button.onclick = () => (takeKeys(), act(button.dataset.do));
  }
  const changes = { subtree: true, attributeFilter: ["aria-busy", "data-late"], childList: true };
  const watcher = new MutationObserver(() => (catchUp(), showPlace()));
  watcher.observe(document.querySelector("main"), changes);
  onhashchange = () => jump((parseInt(location.hash.slice(1)) || 1) - 1);
  onhashchange();
  if (!document.hidden) lead();
}
