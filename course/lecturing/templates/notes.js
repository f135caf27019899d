// Follows the lecture that leads (see lead.js), and passes the keys on to it.

const sections = [...document.querySelectorAll("section")];
const keysToLecture = new BroadcastChannel("keys");
// Notes that were opened from the index, only to be read, stay on their own lecture.
let following = window.name === "notes";
let shown = null;

const place = () => JSON.parse(localStorage.place ?? "null");

function follow() {
  const now = place();
  if (!now) return;
  if (now.lecture !== LECTURE) {
    return following && location.replace(`/notes/${encodeURIComponent(now.lecture)}`);
  }
  following = true;
  sections.forEach((section, i) => {
    section.ariaCurrent = i === now.screen ? "step" : null;
    section.querySelector("output").value = i === now.screen ? now.dots : "";
  });
  if (shown !== now.screen) sections[(shown = now.screen)]?.scrollIntoView();
}

addEventListener("keydown", (event) => {
  const message = { tab: place()?.tab, action: actionOf(event) };
  if (!following || !message.tab || !message.action || message.action === "notes") return;
  event.preventDefault();
  // A window may go full screen only at a key of its own, or at one that is handed over like this.
  if (["present", "fullScreen"].includes(message.action) && opener && !opener.closed) {
    opener.postMessage(message, { targetOrigin: location.origin, delegate: "fullscreen" });
  } else keysToLecture.postMessage(message);
});
addEventListener("storage", follow);
follow();
