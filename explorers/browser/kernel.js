// The link to Python: sending events in order, and knowing when nobody is there to answer.

const PATIENCE_MS = 5000;

/** One event is in flight at a time, and a drag sends only its latest value.
 *  `report` hears "idle", "busy", or "late" when an answer is overdue. */
function outbox(model, report) {
  const waiting = [];
  let timer = null;
  function next(state) {
    clearTimeout(timer);
    timer = waiting.length ? setTimeout(next, PATIENCE_MS, "late") : null;
    if (timer !== null) model.send(waiting.shift());
    report(state ?? (timer === null ? "idle" : "busy"));
  }
  function send(event) {
    const last = waiting.at(-1);
    const same = last?.kind === event.kind && (event.kind === "point" || last.name === event.name);
    if (same && ["set", "point"].includes(event.kind)) waiting.pop();
    waiting.push(event);
    if (timer === null) next();
  }
  return { send, answered: () => next(), idle: () => timer === null };
}

/** Tell `report` whether the kernel can be reached, at each change. Gives a function to stop.
 *  A lost connection may come back. An explorer whose kernel restarted or ended never does. */
function watchKernel(model, report) {
  const kernel = model.widget_manager?.kernel; // JupyterLab and Voilà have one
  const signals = [kernel?.statusChanged, kernel?.connectionStatusChanged, kernel?.disposed];
  let ended = false;
  function look() {
    ended ||= kernel.isDisposed || ["restarting", "autorestarting", "dead"].includes(kernel.status);
    report(!ended && kernel.connectionStatus === "connected");
  }
  signals.forEach((signal) => signal?.connect(look));
  return () => signals.forEach((signal) => signal?.disconnect(look));
}
