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
