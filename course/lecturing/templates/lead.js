// Of all the lectures that are open, the one that was used last leads. It keeps its place in
// localStorage, where the notes window reads it, and the notes address their keys to it alone.

const TAB = crypto.randomUUID();
const keysFromNotes = new BroadcastChannel("keys");

const awaited = new Set(); // other tabs

const place = () => JSON.parse(localStorage.place ?? "{}");
const leads = () => place().tab === TAB;

function lead() {
  localStorage.place = JSON.stringify({ tab: TAB, lecture: LECTURE, screen: current, dots: dots() });
}

function tellNotes() {
  if (leads()) lead();
}

/** Take the lead when the tab that has it is closed. */
function leadNext() {
  const { tab } = place();
  if (tab === undefined) return document.hidden || lead();
  if (tab === TAB || awaited.has(tab)) return;
  awaited.add(tab);
  navigator.locks.request(tab, () => place().tab === tab && lead());
}

function obey({ origin, data }) {
  if (origin === location.origin && data?.tab === TAB) act(data.action);
}

for (const type of ["focus", "keydown", "pointerdown"]) {
  addEventListener(type, (event) => (type !== "focus" || event.target === window) && lead(), true);
}
addEventListener("pagehide", () => leads() && localStorage.removeItem("place"));
addEventListener("storage", leadNext);
navigator.locks.request(TAB, () => new Promise(() => {})); // held for as long as this page lives
addEventListener("message", obey);
keysFromNotes.onmessage = obey;
