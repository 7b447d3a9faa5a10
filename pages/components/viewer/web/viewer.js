// The viewer lives as long as its element. A rerun only brings it new data.

class Viewer {
  constructor(parent) {
    this.panes = [];
    this.gaps = [];
    this.tool = "move";
    this.kind = "";
    this.shown = { outline: true, marks: true, tiles: true, heat: true };
    this.opacity = 0.5;
    // Edits that the server has not received, and strokes that it has not finished with.
    this.unreceived = [];
    this.strokes = [];
    // The panes whose loops she may play.
    this.played = [];
    this.number = 0;
    this.id = crypto.getRandomValues(new Uint32Array(4)).join();
    this.toolbar = new Toolbar(this);
    this.grid = element("div", { className: "panes" });
    this.element = element("div", { className: "viewer" }, this.toolbar.rail, this.toolbar.bar, this.grid, this.toolbar.kinds);
    parent.append(this.element);
  }

  update({ panes: cells, columns, linked, oneImage, height, ramp, received, made }, setStateValue) {
    if (made < this.made) return;
    this.made = made;
    const panes = cells.filter((cell) => cell.id !== undefined);
    this.setStateValue = setStateValue;
    this.linked ??= linked;
    this.oneImage = this.element.classList.toggle("one-image", Boolean(oneImage));
    this.number = Math.max(this.number, received);
    this.unreceived = this.unreceived.filter(({ number }) => number > received);
    const busy = (id) => panes.some((data) => data.id === id && data.busy);
    this.strokes = this.strokes.filter(({ number, pane }) => number > received || busy(pane));
    this.element.style.height = height;
    this.element.classList.toggle("low", !oneImage && this.element.clientHeight < 480);
    this.grid.style.gridTemplateColumns = `repeat(${columns}, minmax(0, 1fr))`;

    const before = new Map(this.panes.map((pane) => [pane.data.id, pane]));
    const chosen = panes.find(({ id, selected }) => selected !== null && (before.get(id)?.data.selected ?? null) === null);
    this.panes = panes.map(({ id }) => before.get(id) ?? new Pane(this, this.grid));
    for (const pane of before.values()) if (!this.panes.includes(pane)) pane.destroy();
    this.panes.forEach((pane, index) => {
      pane.element.style.order = cells.indexOf(panes[index]);
      pane.update(panes[index], ramp);
      pane.element.dataset.busy = pane.data.busy || this.unreceived.length > 0;
    });
    this.showGaps(cells);
    // A pane that joins linked ones takes their zoom.
    const kept = this.panes.find(({ data }) => before.has(data.id));
    if (kept && this.linked) this.setView(kept, kept.view);
    if (kept && oneImage) this.setWindow(kept, kept.voi, kept.preset);
    // A drawing tool left on would turn the first drag in a new case into an edit.
    if (!this.panes.includes(this.active)) {
      this.setTool("move");
      this.kind = "";
    }
    // The toolbar follows a finding that was chosen outside the viewer.
    if (chosen) this.active = this.panes[panes.indexOf(chosen)];
    this.activate(this.panes.includes(this.active) ? this.active : this.panes[0]);
  }

  showGaps(cells) {
    this.gaps.forEach((gap) => gap.remove());
    this.gaps = cells.flatMap((cell, order) =>
      cell.id === undefined ? [element("div", { className: "empty", style: `order: ${order}` }, cell)] : []);
    this.grid.append(...this.gaps);
  }

  get editable() {
    return this.panes.some(({ data }) => data.editable);
  }

  // The pane that Undo, Reset and Remove act on.
  get edited() {
    return [this.active, ...this.panes].find(({ data }) => data.editable);
  }

  activate(chosen) {
    this.active = chosen;
    for (const pane of this.panes) {
      pane.element.classList.toggle("active", pane === chosen && this.panes.length > 1 && !this.oneImage);
    }
    this.toolbar.refresh();
  }

  setTool(tool) {
    this.tool = this.element.dataset.tool = tool;
  }

  setView(moved, view) {
    for (const pane of this.linked ? this.panes : [moved]) {
      const mirrored = [pane.data.align, moved.data.align].sort().join() === "left,right";
      pane.view = mirrored ? { ...view, x: 1 - view.zoom - view.x } : view;
      pane.place();
    }
  }

  setWindow(changed, voi, preset) {
    for (const pane of this.oneImage ? this.panes : [changed]) {
      pane.negative = changed.negative;
      pane.setWindow(voi, preset);
    }
  }

  toggleLayer(name) {
    this.shown[name] = !this.shown[name];
    this.panes.forEach((pane) => pane.showLayers());
  }

  setOpacity(opacity) {
    this.opacity = opacity;
    this.panes.forEach((pane) => pane.showLayers());
  }

  wantFrames({ data }) {
    if (data.loop.url || data.loop.problem || this.played.includes(data.id)) return;
    this.played = [...this.played, data.id];
    this.setStateValue("played", this.played);
  }

  // A stroke lies on the frame that she sees, and a finding on the one that the pane was given.
  send(pane, action, { points = [], finding = 0, frame = points.length ? pane.player?.frame : pane.data.loop?.frame } = {}) {
    const edit = { viewer: this.id, number: ++this.number, pane: pane.data.id, action, points, finding, frame, kind: this.kind };
    this.unreceived = [...this.unreceived, { ...edit, points: points.map((point) => pane.toStored(point)) }];
    if (points.length) this.strokes.push(edit);
    pane.element.dataset.busy = true;
    this.setStateValue("edits", this.unreceived);
  }
}

const viewers = new WeakMap();

export default function ({ parentElement, data, setStateValue }) {
  if (!viewers.has(parentElement)) viewers.set(parentElement, new Viewer(parentElement));
  const viewer = viewers.get(parentElement);
  viewer.update(data, setStateValue);
  return () => {
    // Streamlit also calls this for an update that a newer one has overtaken.
    if (parentElement.isConnected) return;
    viewers.delete(parentElement);
    viewer.panes.forEach((pane) => pane.destroy());
    viewer.element.remove();
  };
}
