// Of all the lectures that are open, the one that was used last leads. It keeps its place in
// localStorage, where the notes window reads it, and the notes address their keys to it alone.

const TAB = crypto.randomUUID();
const keysFromNotes = new BroadcastChannel("keys");

const leads = () => JSON.parse(localStorage.place ?? "{}").tab === TAB;

function lead() {
  localStorage.place = JSON.stringify({ tab: TAB, lecture: LECTURE, screen: current, dots: dots() });
}

function tellNotes() {
  if (leads()) lead();
}

function obey({ origin, data }) {
  if (origin === location.origin && data?.tab === TAB) act(data.action);
}

for (const type of ["focus", "keydown", "pointerdown"]) {
  addEventListener(type, (event) => (type !== "focus" || event.target === window) && lead(), true);
}
addEventListener("pagehide", () => leads() && localStorage.removeItem("place"));
addEventListener("storage", () => localStorage.place || document.hidden || lead());
addEventListener("message", obey);
keysFromNotes.onmessage = obey;
