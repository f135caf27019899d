// Whose a key is: the lecture's, or the control's that has the focus.

const PARTS = ".explorer-control, .explorer-stage, .output, nav";
const ALWAYS_OURS = ["PageUp", "PageDown", "F5"];
const TEXT_BOXES = 'input[type="text"], textarea';
let clicked = null; // What was clicked leaves the arrows to the lecture.

/** The screen itself takes the focus, so that the next Tab reaches its first control. */
function takeKeys() {
  clicked = null;
  screens[current].focus({ preventScroll: true });
}

function controlNeeds({ target, key }) {
  if (ALWAYS_OURS.includes(key)) return false;
  if (target.matches(TEXT_BOXES) || (target.matches("select") && key.length === 1)) return true;
  if (target.closest(PARTS) === clicked) return false;
  if (key === " ") return target.matches("button, [data-pick]");
  const moves = key.startsWith("Arrow") || key === "Home" || key === "End";
  return moves && target.matches('input, select, [data-pick], [data-kind="choice"] > button');
}

function focusControl(number) {
  const control = screens[current].querySelectorAll(".explorer-control")[number - 1];
  const part = control?.querySelector(':is(input, select, button):not([tabindex="-1"])');
  clicked = null;
  part?.focus();
  if (part?.matches(TEXT_BOXES)) part.select();
}

addEventListener("pointerdown", (event) => (clicked = event.target.closest(PARTS)), true);

addEventListener("keydown", (event) => {
  const { target, key } = event;
  const action = actionOf(event);
  if (key === "Escape" && target.closest(PARTS)) takeKeys();
  else if (key === "Tab" || controlNeeds(event)) return void (clicked = null);
  else if (action) act(action);
  else if (/^[1-9]$/.test(key) && !(event.ctrlKey || event.metaKey || event.altKey)) focusControl(key);
  else return;
  event.preventDefault();
  event.stopPropagation();
}, true);

// After the control has had its Enter. A button or a cell keeps the focus, to be pressed again.
addEventListener("keydown", ({ target, key }) => {
  if (key === "Enter" && target.matches('input, select, [data-kind="choice"] > button')) takeKeys();
});

addEventListener("change", ({ target }) => {
  if (target.matches("select") && target.closest(PARTS) === clicked) takeKeys();
});
