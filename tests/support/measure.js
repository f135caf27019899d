// The size in pixels of all the text that shows in an element, and whatever does not fit.
async (root) => {
  const box = (element) => element.getBoundingClientRect();
  const shows = (element) => element.checkVisibility({ visibilityProperty: true }) && box(element).width;
  const all = (selector) => [...root.querySelectorAll(selector)].filter(shows);
  const within = (inner, outer) =>
    inner.left >= outer.left - 1 && inner.right <= outer.right + 1 &&
    inner.top >= outer.top - 1 && inner.bottom <= outer.bottom + 1;
  const [sizes, clipped] = [[], []];

  function measureText(top, scale = 1) {
    const walker = document.createTreeWalker(top, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const [words, element] = [walker.currentNode.data.trim(), walker.currentNode.parentElement];
      if (!words || !shows(element)) continue;
      const { a, b } = element.getScreenCTM?.() ?? { a: 1, b: 0 };
      sizes.push([parseFloat(getComputedStyle(element).fontSize) * Math.hypot(a, b) * scale, words]);
      const frame = element.ownerSVGElement ?? element.closest(".explorer, .screen") ?? root;
      if (!within(box(element), box(frame))) clipped.push(words);
    }
  }
  measureText(root);

  for (const control of all("input[type=text], select")) {
    sizes.push([parseFloat(getComputedStyle(control).fontSize), control.ariaLabel]);
  }
  // The text inside an <img> is measured in a copy of its SVG.
  for (const image of all('img[src^="data:image/svg"]')) {
    const copy = document.body.appendChild(document.createElement("div"));
    copy.style.position = "fixed";
    copy.innerHTML = await (await fetch(image.src)).text();
    const { width, height } = box(image);
    measureText(copy, Math.min(width / image.naturalWidth, height / image.naturalHeight));
    copy.remove();
  }

  const spills = (e) => e.scrollHeight > e.clientHeight + 4 || e.scrollWidth > e.clientWidth + 1;
  const boxes = [root, ...all(".screen, .words, nav, .explorer, .explorer-stage")];
  return {
    sizes,
    clipped,
    overflowing: boxes.filter(spills).map((e) => e.className || e.tagName),
    stages: all(".explorer-stage").map((e) => [box(e).width, box(e).height]),
  };
}
