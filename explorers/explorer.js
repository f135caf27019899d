// Shows the screen that Python sends, and reports what a person does. No arithmetic happens here.

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const PATIENCE_MS = 5000;

function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children); // strings become text, never markup
  return element;
}

function button(words, onclick, attributes = {}) {
  return Object.assign(make("button", { type: "button", ...attributes }, words), { onclick });
}

/** Make `old` equal `fresh`, touching only what differs: laying out text anew is the slow part. */
function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType === Node.TEXT_NODE) return void (old.data = fresh.data);
  for (const name of old.getAttributeNames()) fresh.hasAttribute(name) || old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
  after.forEach((child, i) => (before[i] ? patch(before[i], child) : old.append(child)));
  before.slice(after.length).forEach((child) => child.remove());
}

/** One event is in flight at a time, and a drag sends only its latest value. */
function outbox(model, root) {
  const waiting = [];
  let timer = null;
  function next() {
    clearTimeout(timer);
    timer = waiting.length ? setTimeout(next, PATIENCE_MS) : null;
    root.setAttribute("aria-busy", timer !== null);
    if (timer !== null) model.send(waiting.shift());
  }
  function send(event) {
    const last = waiting.at(-1);
    const same = last?.kind === event.kind && (event.kind === "point" || last.name === event.name);
    if (same && event.kind !== "pick") waiting.pop();
    waiting.push(event);
    if (timer === null) next();
  }
  return { send, next, idle: () => timer === null };
}

// Each builder gives a control's elements, and a function that brings them up to date.
const BUILDERS = {
  choice({ options }, set) {
    const buttons = options.map(([value, words]) =>
      button(words, () => set(value), { "data-value": value }));
    const press = ({ value }) =>
      buttons.forEach((each, i) => each.setAttribute("aria-pressed", options[i][0] === value));
    return [buttons, press];
  },
  menu({ label, options }, set) {
    const entries = options.map(([value, words]) => make("option", { value }, words));
    const menu = make("select", { "aria-label": label }, ...entries);
    menu.onchange = () => set(options[menu.selectedIndex][0]);
    return [[menu], ({ value }) => (menu.value = value)];
  },
  slider({ label, zero }, set) {
    const slider = make("input", { type: "range", min: 0, "aria-label": label });
    const readout = make("output");
    const update = ({ stops, value }) => {
      slider.max = stops.length - 1;
      slider.value = stops.indexOf(value);
      slider.oninput = () => set(stops[slider.value]);
      slider.setAttribute("aria-valuetext", (readout.textContent = value || zero));
    };
    return [[slider, readout], update];
  },
  text({ label, longest }, set) {
    const box = make("input", { type: "text", "aria-label": label, maxlength: longest });
    box.spellcheck = false;
    box.oninput = () => set(box.value);
    return [[box], ({ value }) => box.value !== value && (box.value = value)];
  },
  button({ label }, _set, pick) {
    const one = button(label, () => one.getAttribute("aria-disabled") === "true" || pick());
    return [[one], ({ enabled }) => one.setAttribute("aria-disabled", !enabled)];
  },
};

/** Controls are kept between screens, so that focus, a drag and typing carry on. */
function controlBar(send) {
  const bar = make("div", { class: "explorer-controls" });
  const built = new Map();
  function build(control) {
    const { name, kind, label } = control;
    const set = (value) => send({ kind: "set", name, value });
    const [parts, update] = BUILDERS[kind](control, set, () => send({ kind: "pick", name }));
    const about = { class: "explorer-control", "data-control": name, "data-kind": kind };
    if (kind === "choice") Object.assign(about, { role: "group", "aria-label": label });
    const caption = kind === "button" ? [] : [make("span", {}, label)];
    return { element: make("div", about, ...caption, ...parts), update };
  }
  function show(controls) {
    const keys = controls.map((c) => JSON.stringify([c.name, c.label, c.options]));
    for (const [key, { element }] of built) {
      if (!keys.includes(key)) built.delete(key), element.remove();
    }
    controls.forEach((control, i) => {
      if (!built.has(keys[i])) built.set(keys[i], build(control));
      const { element, update } = built.get(keys[i]);
      if (bar.children[i] !== element) bar.insertBefore(element, bar.children[i] ?? null);
      update(control);
    });
  }
  return { bar, show };
}

/** The picture. Each grid is one stop for Tab; arrows move within it, and Enter or Space picks. */
function pictureStage(send, followsPointer) {
  const stage = make("div", { class: "explorer-stage" });
  const targets = (root = stage) => [...root.querySelectorAll("[data-pick]")];
  const family = (target) => target.dataset.pick.split(":")[0];
  let focused = null;
  let pointed = null;
  let cursor = [0, 0]; // within a heat map, whose cells are not elements

  function keyOf(target, event) {
    if (!target.dataset.shape) return target.dataset.pick;
    const shape = target.dataset.shape.split(",").map(Number);
    if (event?.clientX) {
      const { left, top, width, height } = target.getBoundingClientRect();
      const shares = [(event.clientY - top) / height, (event.clientX - left) / width];
      cursor = shares.map((share, axis) => Math.floor(share * shape[axis]));
    }
    cursor = cursor.map((index, axis) => Math.max(0, Math.min(shape[axis] - 1, index)));
    return [target.dataset.pick, ...cursor].join(":");
  }
  function point(name) {
    if (name !== pointed) send({ kind: "point", name: (pointed = name) });
  }
  function focus(target) {
    focused = target.dataset.pick;
    target.focus({ preventScroll: true });
  }
  function neighbour(target, [down, right]) {
    const middle = (element) => {
      const { x, y, width, height } = element.getBoundingClientRect();
      return [y + height / 2, x + width / 2];
    };
    const [y, x] = middle(target);
    const ahead = targets().filter((other) => family(other) === family(target)).map((other) => {
      const [dy, dx] = [middle(other)[0] - y, middle(other)[1] - x];
      return { other, along: dy * down + dx * right, aside: Math.abs(dy * right + dx * down) };
    }).filter(({ along }) => along > 2);
    ahead.sort((a, b) => a.along + 3 * a.aside - (b.along + 3 * b.aside));
    return ahead[0]?.other ?? target;
  }
  function on(type, handler) {
    stage.addEventListener(type, (event) => {
      const target = event.target.closest("[data-pick]");
      if (target) handler(target, event);
    });
  }

  // On pointerdown, since a redraw between press and release would lose a click.
  on("pointerdown", (target, event) => {
    if (event.button !== 0) return;
    focus(target);
    send({ kind: "pick", name: keyOf(target, event) });
  });
  on("pointermove", (target, event) => followsPointer() && point(keyOf(target, event)));
  on("keydown", (target, event) => {
    const move = ARROWS[event.key];
    if (event.key === "Enter" || event.key === " ") {
      focus(target);
      send({ kind: "pick", name: keyOf(target) });
    } else if (move && target.dataset.shape) {
      cursor = cursor.map((index, axis) => index + move[axis]);
      focus(target);
      point(keyOf(target));
    } else if (move) {
      focus(neighbour(target, move));
      if (followsPointer()) point(focused);
    } else return;
    event.preventDefault();
    event.stopPropagation();
  });

  function show(svg) {
    const hadFocus = stage.contains(document.activeElement);
    if (hadFocus) focused = document.activeElement.dataset.pick;
    const holder = make("template");
    holder.innerHTML = svg; // made by figures, which escapes all text
    const picture = holder.content.firstChild;
    const [width, height] = ["width", "height"].map((side) => picture.getAttribute(side));
    picture.setAttribute("viewBox", `12 12 ${width - 24} ${height - 24}`); // without its margin
    picture.style.maxHeight = `${height / 13}em`;
    const all = targets(picture);
    if (all.length) picture.setAttribute("role", "group");
    const current = (root) => targets(root).find((target) => target.dataset.pick === focused);
    const stops = new Map();
    for (const target of [current(picture), ...all].filter(Boolean)) {
      if (!stops.has(family(target))) stops.set(family(target), target);
      target.setAttribute("tabindex", stops.get(family(target)) === target ? 0 : -1);
    }
    if (stage.firstChild) patch(stage.firstChild, picture);
    else stage.append(picture);
    if (hadFocus) (current(stage) ?? targets()[0])?.focus({ preventScroll: true });
  }
  return { stage, show };
}

function download(blob, name) {
  const href = URL.createObjectURL(blob);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

async function savePng({ svg, name }) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  await image.decode();
  const canvas = make("canvas", { width: 2 * image.width, height: 2 * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => download(blob, `${name}.png`));
}

function saveSvg({ svg, name }) {
  download(new Blob([svg], { type: "image/svg+xml" }), `${name}.svg`);
}

/** A clicker's keys always reach the page. Keys that a control needs stay with that control. */
function shareKeys(event) {
  const editing = event.target.matches("input, select");
  if (event.key === "PageUp" || event.key === "PageDown") {
    if (editing) event.preventDefault();
  } else if (editing || (event.target.matches("button") && [" ", "Enter"].includes(event.key))) {
    event.stopPropagation();
  }
}

function render({ model, el }) {
  const screen = () => model.get("_screen");
  const root = make("section", {
    class: "explorer",
    "data-explorer": screen().name,
    "aria-label": `${screen().name} explorer`,
    "data-lm-suppress-shortcuts": "true", // or JupyterLab takes the keys for its own
  });
  const { send, next, idle } = outbox(model, root);
  const controls = controlBar(send);
  const picture = pictureStage(send, () => screen().follows_pointer);
  const note = make("div", { class: "explorer-note", role: "status" });
  const problems = make("div", { class: "explorer-problems", role: "alert" });
  const showing = make("span", { class: "explorer-showing" });
  const footer = make("div", { class: "explorer-footer" }, showing,
    button("Reset", () => send({ kind: "reset" }), { class: "explorer-reset" }),
    button("Save SVG", () => saveSvg(screen())),
    button("Save PNG", () => savePng(screen())));
  root.append(controls.bar, picture.stage, problems, note, footer);
  root.addEventListener("keydown", shareKeys);

  function show() {
    next();
    if (idle()) controls.show(screen().controls); // never undo a move that is still on its way
    picture.show(screen().svg);
    note.textContent = screen().note;
    problems.textContent = screen().problems.map((problem) => `⚠ ${problem}`).join("\n");
    showing.textContent = screen().showing;
    root.dataset.drawn = screen().drawn;
  }
  show();
  model.on("change:_screen", show);
  el.classList.add("explorer-frame");
  el.append(root);
  return () => model.off("change:_screen", show);
}

export default { render };
