// Of all the lectures that are open, the one that was used last leads. It keeps its place in
// localStorage, where the notes window reads it, and the notes address their keys to it alone.

const TAB = crypto.randomUUID();
const keysFromNotes = new BroadcastChannel("keys");

const awaited = new Set(); // other tabs
let joined = false;

const place = () => JSON.parse(localStorage.place ?? "{}");
const leads = () => place().tab === TAB;

/** A tab holds a lock for as long as it lives, so that the others know when it has gone. */
function join() {
  navigator.locks.request(TAB, () => {
    joined = true;
    if (!document.hidden) lead();
    return new Promise(() => {});
  });
}

function lead() {
  if (!joined) return;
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
addEventListener("message", obey);
keysFromNotes.onmessage = obey;
