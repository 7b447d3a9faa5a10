// The viewer of a whole slide: zooming, the probability map, and the ranked regions.

const POLL_MS = 1000, MOST_ZOOM = 4, NAVIGATOR = 130;
// Okabe and Ito's blue and yellow. Neither is a colour of H&E.
const LOW = "0, 114, 178", BETWEEN = "240, 228, 66", HIGH = "230, 120, 0", MARKED = "#00e0d6";
const SKIPPED = { 1: "Out of focus: not scored", 2: "Ink: not scored" };
// Microns a pixel, as scanners have them.
const POWERS = { "2×": 5, "10×": 1, "20×": 0.5, "40×": 0.25 };

function node(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const same = (a, b) => Boolean(a && b) && a.slice(0, 4).join() === b.slice(0, 4).join();

class SlideViewer {
  constructor(parent, data) {
    this.data = data;
    this.pyramid = new Pyramid(data, () => this.redraw());
    this.shown = { map: true, regions: true };
    this.opacity = 0.5;
    this.pointers = new Map();
    const button = (text, title, onclick) => node("button", { title, onclick }, text);
    this.powers = Object.entries(POWERS).map(([name, microns]) =>
      button(name, `${microns} µm a pixel`, () => this.zoomTo(this.data.microns / microns)));
    this.layers = {
      map: button("Probability", "Show or hide the map (M)", () => this.toggle("map")),
      regions: button("Regions", "Show or hide the ranked regions", () => this.toggle("regions")),
    };
    this.steps = [
      button("‹", "Previous region (,)", () => this.step(-1)),
      button("Next region ›", "Next region (.)", () => this.step(1)),
    ];
    this.steps[0].ariaLabel = "Previous region";
    this.slider = node("input", { type: "range", min: 0.1, max: 1, step: 0.05, value: 0.5, ariaLabel: "Opacity of the map" });
    this.slider.oninput = () => { this.opacity = Number(this.slider.value); this.redraw(); };
    const bar = node("div", { className: "bar" },
      button("Whole slide", "Fit the slide (0)", () => this.fit()),
      button("−", "Zoom out (−)", () => this.zoomTo(this.view.scale / 2)),
      button("+", "Zoom in (+)", () => this.zoomTo(this.view.scale * 2)),
      ...this.powers, node("span", { className: "gap" }), this.layers.map, this.slider, this.layers.regions, ...this.steps);
    this.canvas = node("canvas", { className: "surface" });
    this.navigator = node("canvas", { className: "navigator", title: "Click to go there" });
    [this.name, this.status, this.under, this.rule, this.key, this.message] =
      ["b", "span", "span", "div", "div", "div"].map((tag) => node(tag));
    Object.entries({ rule: "scale-bar", key: "key", message: "message" }).forEach(([part, name]) => (this[part].className = name));
    this.pane = node("div", { className: "pane", tabIndex: 0, role: "application", ariaLabel: "Slide" },
      this.canvas, this.navigator, node("div", { className: "corner" }, this.name, this.status, this.under), this.rule, this.key, this.message);
    this.element = node("div", { className: "viewer slide" }, bar, this.pane);
    this.element.style.height = data.height;
    parent.append(this.element);
    this.listen();
    this.fit();
    this.observer = new ResizeObserver(() => (this.fitted ? this.fit() : this.redraw()));
    this.observer.observe(this.pane);
    this.timer = setInterval(() => this.poll(), POLL_MS);
  }

  update(data, setTriggerValue) {
    const opened = data.opened && !same(data.opened, this.data.opened) && !same(data.opened, this.opened);
    if (data.map || data.progress !== this.data.progress || !data.progress) this.map = data.map;
    if (!same(data.opened, this.data.opened) || !this.opened) this.opened = data.opened;
    Object.assign(this, { data, setTriggerValue });
    this.name.textContent = data.label;
    // The first region is open from the start, and the slide stays whole until she asks.
    if (opened && this.answered) this.goTo(data.opened);
    this.answered = Boolean(data.map);
    this.redraw();
  }

  destroy() {
    clearInterval(this.timer);
    this.observer.disconnect();
    this.element.remove();
  }

  async poll() {
    const asked = this.data.progress;
    if (!this.pyramid.complete) this.redraw();
    if (!asked || this.polling) return;
    this.polling = true;
    const map = await fetch(asked).then((response) => response.json()).catch(() => null);
    this.polling = false;
    if (map && asked === this.data.progress) this.map = map;
    this.redraw();
  }

  // The view is the slide's pixel in the pane's middle, and the screen's pixels for each of its.

  get fitting() {
    const [width, height] = this.data.size;
    return 0.97 * Math.min(this.pane.clientWidth / width, this.pane.clientHeight / height) || 1;
  }

  fit() {
    this.setView(this.data.size[0] / 2, this.data.size[1] / 2, this.fitting);
    this.fitted = true;
  }

  setView(x, y, scale) {
    const within = (value, low, high) => Math.min(Math.max(value, low), high);
    const [width, height] = this.data.size;
    this.view = { x: within(x, 0, width), y: within(y, 0, height), scale: within(scale, this.fitting / 2, Math.max(MOST_ZOOM, this.fitting)) };
    this.fitted = false;
    this.redraw();
  }

  zoomTo(scale, [x, y] = [this.view.x, this.view.y]) {
    const before = this.view;
    this.setView(before.x, before.y, scale);
    const kept = before.scale / this.view.scale;
    this.setView(x + (before.x - x) * kept, y + (before.y - y) * kept, scale);
  }

  pan(across, down) {
    const { x, y, scale } = this.view;
    this.setView(x + across / scale, y + down / scale, scale);
  }

  goTo([x0, y0, x1, y1]) {
    this.visited = true;
    const scale = 0.8 * Math.min(this.pane.clientWidth / (x1 - x0), this.pane.clientHeight / (y1 - y0));
    this.setView((x0 + x1) / 2, (y0 + y1) / 2, scale);
  }

  open(box) {
    this.opened = box.slice(0, 4);
    this.visited = true;
    this.setTriggerValue("chosen", this.opened);
    this.redraw();
  }

  step(by) {
    const { regions } = this.data, at = regions.findIndex(({ box }) => same(box, this.opened));
    if (!regions.length) return;
    const { box } = regions[at < 0 ? 0 : this.visited ? (at + by + regions.length) % regions.length : at];
    this.goTo(box);
    this.open(box);
  }

  toggle(layer) {
    this.shown[layer] = !this.shown[layer];
    this.redraw();
  }

  pointOf({ clientX, clientY }) {
    const { left, top, width, height } = this.pane.getBoundingClientRect(), { x, y, scale } = this.view;
    return [x + (clientX - left - width / 2) / scale, y + (clientY - top - height / 2) / scale];
  }

  tileAt(event) {
    const [x, y] = this.pointOf(event);
    return this.map?.tiles.find(([x0, y0, x1, y1]) => x0 <= x && x < x1 && y0 <= y && y < y1);
  }

  listen() {
    const { canvas, pointers } = this;
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const lines = event.deltaMode ? 30 : 1;
      this.zoomTo(this.view.scale * Math.exp(-0.003 * lines * event.deltaY), this.pointOf(event));
    }, { passive: false });
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
      this.travel = 0;
    };
    canvas.onpointermove = (event) => {
      const before = pointers.get(event.pointerId), tile = this.tileAt(event);
      this.under.textContent = tile ? SKIPPED[tile[5]] ?? (tile[4] < 0 ? "" : `This tile: ${tile[4]}%`) : "";
      if (!before) return;
      const other = [...pointers.values()].find(({ pointerId }) => pointerId !== event.pointerId);
      const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
      this.travel += apart(before, event);
      if (other) this.zoomTo((this.view.scale * apart(event, other)) / (apart(before, other) || 1), this.pointOf(other));
      else this.pan(before.clientX - event.clientX, before.clientY - event.clientY);
      pointers.set(event.pointerId, event);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      const tile = pointers.delete(event.pointerId) && event.type === "pointerup" && this.travel < 5 && this.tileAt(event);
      if (tile && tile[4] >= 0 && this.data.map) this.open(tile);
    };
    canvas.onpointerleave = () => (this.under.textContent = "");
    canvas.ondblclick = (event) => this.zoomTo(this.view.scale * 3, this.pointOf(event));
    this.navigator.onpointerdown = this.navigator.onpointermove = ({ buttons, offsetX, offsetY }) => {
      const each = this.data.size[0] / this.navigator.clientWidth;
      if (buttons) this.setView(offsetX * each, offsetY * each, this.view.scale);
    };
    const keys = {
      "+": () => this.zoomTo(this.view.scale * 2), "=": () => this.zoomTo(this.view.scale * 2),
      "-": () => this.zoomTo(this.view.scale / 2), 0: () => this.fit(), m: () => this.toggle("map"),
      ",": () => this.step(-1), ".": () => this.step(1),
      ArrowLeft: () => this.pan(-150, 0), ArrowRight: () => this.pan(150, 0),
      ArrowUp: () => this.pan(0, -150), ArrowDown: () => this.pan(0, 150),
    };
    this.element.onkeydown = (event) => {
      const act = keys[event.key] ?? keys[event.key.toLowerCase()];
      if (!act || event.target === this.slider || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      act();
    };
  }

  // Drawing

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.element.isConnected) this.draw();
    });
  }

  draw() {
    const { canvas, pane, view, data } = this, dense = window.devicePixelRatio;
    [canvas.width, canvas.height] = [pane.clientWidth * dense, pane.clientHeight * dense];
    const context = canvas.getContext("2d"), scale = view.scale * dense;
    const [x, y] = [view.x - canvas.width / 2 / scale, view.y - canvas.height / 2 / scale];
    context.imageSmoothingQuality = "high";
    this.pyramid.draw(context, { x, y, scale });
    context.scale(dense, dense);
    const placed = ([x0, y0, x1, y1]) => [x0 - x, y0 - y, x1 - x0, y1 - y0].map((each) => each * view.scale);
    if (this.map && this.shown.map) this.drawMap(context, placed);
    if (this.shown.regions) this.drawRegions(context, placed);
    this.drawNavigator();
    this.drawScale();

    for (const [name, button] of Object.entries(this.layers)) button.ariaPressed = this.shown[name];
    this.layers.map.disabled = this.slider.disabled = !this.map;
    for (const button of [this.layers.regions, ...this.steps]) button.disabled = !data.regions.length;
    for (const button of this.powers) button.hidden = !data.microns;
    this.status.textContent = data.progress ? (this.map ? `Scoring: ${Math.floor(100 * this.map.done)}%` : "Finding the tissue") : "";
    this.message.textContent = this.pyramid.problem;
    this.drawKey();
    const scored = this.map?.tiles.filter((tile) => tile[4] >= 0).length ?? 0;
    Object.assign(pane.dataset, { complete: this.pyramid.complete, scored, scale: view.scale });
  }

  // A tint at low power, which gives way to a frame as a tile grows, so that the stain shows.
  drawMap(context, placed) {
    const [lower, higher] = this.map.thresholds;
    for (const tile of this.map.tiles) {
      const [left, top, width, height] = placed(tile), [percent, skipped] = tile.slice(4);
      const seen = left + width > 0 && top + height > 0 && left < this.pane.clientWidth && top < this.pane.clientHeight;
      if (!seen || (percent < 0 && !skipped)) continue;
      const colour = skipped ? "90, 90, 90" : percent >= higher ? HIGH : percent >= lower ? BETWEEN : LOW;
      const weight = this.opacity * (percent >= higher ? 0.9 : 0.45), tint = Math.min(Math.max((110 - width) / 90, 0), 1);
      context.fillStyle = `rgba(${colour}, ${weight * tint})`;
      context.fillRect(left, top, width, height);
      context.strokeStyle = `rgba(${colour}, ${Math.min(2 * this.opacity * (1 - tint), 1)})`;
      context.lineWidth = 2;
      context.setLineDash(skipped ? [6, 6] : []);
      context.strokeRect(left + 1, top + 1, width - 2, height - 2);
    }
    context.setLineDash([]);
  }

  drawRegions(context, placed) {
    context.font = "600 12px sans-serif";
    const others = this.opened && !this.data.regions.some(({ box }) => same(box, this.opened)) ? [{ box: this.opened, label: "" }] : [];
    for (const { box, label } of [...this.data.regions, ...others].reverse()) {
      const [left, top, width, height] = placed(box), isOpen = same(box, this.opened);
      for (const [colour, thickness] of [["#000", isOpen ? 5 : 3], [isOpen ? MARKED : "#fff", isOpen ? 3 : 1]]) {
        [context.strokeStyle, context.lineWidth] = [colour, thickness];
        context.strokeRect(left, top, width, height);
      }
      const text = width > 50 ? label : label.split(" ")[0];
      if (!text) continue;
      context.fillStyle = "rgba(0, 0, 0, 0.8)";
      context.fillRect(left - 1, top - 18, context.measureText(text).width + 8, 16);
      context.fillStyle = isOpen ? MARKED : "#fff";
      context.fillText(text, left + 3, top - 6);
    }
  }

  drawNavigator() {
    const { navigator, view, pane } = this, whole = this.pyramid.kept.get(`${this.pyramid.top}/0_0`);
    navigator.hidden = !whole || view.scale < 1.5 * this.fitting;
    if (navigator.hidden) return;
    const each = NAVIGATOR / Math.max(...this.data.size);
    [navigator.width, navigator.height] = this.data.size.map((side) => Math.max(side * each, 1));
    const context = navigator.getContext("2d");
    context.drawImage(whole, 0, 0, navigator.width, navigator.height);
    const [width, height] = [pane.clientWidth, pane.clientHeight].map((side) => Math.max((side / view.scale) * each, 5));
    [context.strokeStyle, context.lineWidth] = ["#000", 2];
    context.strokeRect(view.x * each - width / 2, view.y * each - height / 2, width, height);
  }

  drawScale() {
    const perPixel = (this.data.microns || 1) / this.view.scale, most = 130 * perPixel;
    const power = 10 ** Math.floor(Math.log10(most)), length = power * [5, 2, 1].find((step) => step * power <= most);
    const words = !this.data.microns ? `${length.toLocaleString("en")} px` : length >= 1000 ? `${length / 1000} mm` : `${length} µm`;
    this.rule.replaceChildren(words, node("i", { style: `width: ${length / perPixel}px` }));
  }

  drawKey() {
    this.key.hidden = !(this.map?.tiles.length && this.shown.map);
    if (this.key.hidden) return;
    const [lower, higher] = this.map.thresholds.map(Math.round);
    const entries = [[LOW, `under ${lower}%`], [BETWEEN, "between"], [HIGH, `from ${higher}%`]];
    if (this.map.tiles.some((tile) => tile[5])) entries.push(["120, 120, 120", "not scored"]);
    this.key.replaceChildren("Tiles", ...entries.flatMap(([colour, words]) => [node("i", { style: `background: rgb(${colour})` }), words]));
  }
}

const viewers = new WeakMap();

export default function ({ parentElement, data, setTriggerValue }) {
  const before = viewers.get(parentElement);
  if (before?.data.id !== data.id || before.data.address !== data.address) {
    before?.destroy();
    viewers.set(parentElement, new SlideViewer(parentElement, data));
  }
  const viewer = viewers.get(parentElement);
  viewer.update(data, setTriggerValue);
  return () => {
    // Streamlit also calls this for an update that a newer one has overtaken.
    if (parentElement.isConnected) return;
    viewers.delete(parentElement);
    viewer.destroy();
  };
}
