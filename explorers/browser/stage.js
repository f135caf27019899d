// The picture, and the pointer and the keys within it.

const UNITS_IN_AN_EM = 20; // the size of a picture's smallest text
const LARGEST_SCALE = 2; // times the size of the controls' text
const SMALLEST_SCALE = 0.6; // 12 px: in a narrow window the picture scrolls, and shrinks no more

/** Each grid is one stop for Tab; arrows move within it, and Enter or Space picks. */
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
    if (isShortcut(event)) return;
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
    picture.style.maxHeight = `${(LARGEST_SCALE * (height - 24)) / UNITS_IN_AN_EM}em`;
    picture.style.minWidth = `${SMALLEST_SCALE * (width - 24)}px`;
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
