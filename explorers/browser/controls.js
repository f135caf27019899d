// The controls that controls.py describes.

// Each builder gives a control's elements, and a function that brings them up to date.
const BUILDERS = {
  /** One stop for Tab. The arrows choose within it. */
  choice({ options }, set) {
    const buttons = options.map(([value, words]) =>
      button(words, () => set(value), { "data-value": value }));
    buttons.forEach((each, i) => (each.onkeydown = (event) => {
      if (!ARROWS[event.key] || isShortcut(event)) return;
      const [down, right] = ARROWS[event.key];
      buttons[i + down + right]?.focus();
      buttons[i + down + right]?.click();
      event.preventDefault();
    }));
    const press = ({ value }) => {
      const chosen = options.findIndex(([option]) => option === value);
      buttons.forEach((each, i) => {
        each.setAttribute("aria-pressed", i === chosen);
        each.tabIndex = i === Math.max(chosen, 0) ? 0 : -1;
      });
    };
    return [buttons, press];
  },
  /** A closed menu reports a change at every letter or arrow. Those only browse: Enter chooses. */
  menu({ label, options }, set) {
    const entries = options.map(([value, words]) => make("option", { value }, words));
    const menu = make("select", { "aria-label": label }, ...entries);
    let chosen = 0;
    let browsing = false;
    const choose = () => set(options[(chosen = menu.selectedIndex)][0]);
    const restore = () => void (menu.selectedIndex = chosen);
    menu.onchange = () => void (browsing || choose());
    menu.onblur = menu.onpointerdown = restore;
    menu.onkeydown = menu.onkeypress = (event) => {
      browsing = true;
      setTimeout(() => (browsing = false));
      if (event.key === "Escape") restore();
      if (event.key !== "Enter" || isShortcut(event)) return;
      event.preventDefault();
      if (menu.selectedIndex !== chosen) choose();
    };
    const update = ({ value }) => {
      const index = options.findIndex(([option]) => option === value);
      if (index !== chosen) menu.selectedIndex = chosen = index;
    };
    return [[menu], update];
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
