// Which keys are an explorer's, and which belong to the notebook or the lecture around it.

/** Such as Ctrl+S, or Shift+Enter. */
function isShortcut(event) {
  return event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter");
}

/** Keep plain keys from the notebook, where D, D deletes the cell. Gives a function to stop. */
function shareKeys(root) {
  // JupyterLab looks for this attribute from the focus upwards. It is set before that, at each key.
  function claim(event) {
    const ours = !isShortcut(event) && event.key !== "Escape";
    if (root.contains(event.target)) event.target.toggleAttribute("data-lm-suppress-shortcuts", ours);
  }
  root.addEventListener("keydown", (event) => {
    const editing = event.target.matches("input, select");
    if (isShortcut(event) || ["Escape", "Enter"].includes(event.key)) return;
    if (event.key === "PageUp" || event.key === "PageDown") {
      if (editing) event.preventDefault(); // a clicker's keys move the page, and never a control
    } else if (editing || event.defaultPrevented || event.key === " ") event.stopPropagation();
  });
  addEventListener("keydown", claim, true);
  return () => removeEventListener("keydown", claim, true);
}
