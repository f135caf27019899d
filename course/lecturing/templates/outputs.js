// The rest of the page calls these, as the kernel runs the cells.

function placeOutput(cell, template) {
  const output = document.querySelector(`[data-output="${cell}"]`);
  if (!template.content.children.length) return output.remove();
  output.append(template.content);
  delete output.dataset.waiting;
}

function finishOutputs() {
  const error = document.querySelector('.output [role="alert"]');
  document.querySelectorAll("[data-waiting]").forEach((output) => output.remove()); // after an error
  statusLine.textContent = error ? `A cell failed, and no later one ran. ${error.textContent}` : "";
  if (error) statusLine.role = "alert";
}

function voila_heartbeat() {} // Voilà calls this while a cell is slow

// The widget manager gives up on explorers that reach it just as its own 2 seconds run out.
// A reload keeps the place, so try that once.
new MutationObserver(() => {
  const failed = (output) => output.textContent.includes("Error displaying widget");
  if (document.querySelector(".explorer")) return sessionStorage.removeItem("reloaded");
  if (![...document.querySelectorAll(".output")].some(failed)) return;
  statusLine.textContent = "The explorers did not start. Reload this page.";
  if (sessionStorage.reloaded) return;
  sessionStorage.reloaded = true;
  location.reload();
}).observe(document.querySelector("main"), { subtree: true, childList: true });
