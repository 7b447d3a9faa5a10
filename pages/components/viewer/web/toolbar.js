// The tools down the side, and the display controls along the top.

// Label, hint, and the icon's path on a 20 × 20 grid.
const TOOLS = {
  move: ["Move", "Drag to pan, scroll to zoom, click a finding to choose it",
    "M10 2v16M2 10h16M7.5 4.5 10 2l2.5 2.5M7.5 15.5 10 18l2.5-2.5M4.5 7.5 2 10l2.5 2.5M15.5 7.5 18 10l-2.5 2.5"],
  window: ["Window", "Drag across for width, up and down for level. The right button does this with any tool",
    "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14v14M10 6h5.5M10 8.7h6.8M10 11.3h6.8M10 14h5.5"],
  ruler: ["Ruler", "Drag to measure, click to clear", "M2 14 14 2l4 4L6 18zM5 11l2 2M8 8l2 2M11 5l2 2"],
  box: ["Box", "Draw a box around a finding, and it is outlined for you", "M3 4h14v12H3z"],
  outline: ["Draw", "Draw a finding's outline freehand",
    "M9 4c4-2 9 1 8 5s-2 8-6 7-9 0-8-4 4-3 6-8z"],
  add: ["Add", "Draw around a part to add to a finding", "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14M10 7v6M7 10h6"],
  cut: ["Cut", "Draw around a part to remove from a finding", "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14M7 10h6"],
  nipple: ["Nipple", "Click the nipple, from which positions are measured", "M4 2c8 2 9 6 9 6h2v4h-2s-1 4-9 6"],
};
const COMMANDS = {
  remove: ["Remove", "Remove the chosen finding", "M4 6h12M8 6V3h4v3M5.5 6l1 11h7l1-11"],
  undo: ["Undo", "Undo the last edit", "M7 4 3 8l4 4M3 8h9a4.5 4.5 0 0 1 0 9H8"],
  reset: ["Reset", "Go back to the findings before any edit", "M4 3v4h4M4 7a7 7 0 1 1-1 4"],
};
const LAYERS = { outline: "Outline", marks: "Marks", tiles: "Probability", heat: "Heat map" };
const EDITING = ["box", "outline", "add", "cut"];

class Toolbar {
  constructor(viewer) {
    this.viewer = viewer;
    // Each brings one control up to date.
    this.updates = [];
    this.rail = element("div", { className: "rail", role: "toolbar", ariaLabel: "Tools" }, ...this.tools());
    this.bar = element("div", { className: "bar", role: "toolbar", ariaLabel: "Display" }, ...this.display());
    this.kinds = this.kindChoice();
  }

  refresh() {
    if (this.viewer.active) this.updates.forEach((update) => update(this.viewer.active));
  }

  // `state` gives the button's properties for the active pane.
  button([label, title, icon], act, state = () => ({})) {
    const button = element("button", { type: "button", title }, label);
    if (icon) {
      button.insertAdjacentHTML("afterbegin", `<svg viewBox="0 0 20 20" aria-hidden="true"><path d="${icon}"/></svg>`);
    }
    button.onclick = () => {
      act(this.viewer.active);
      this.refresh();
    };
    this.updates.push((pane) => Object.assign(button, state(pane)));
    return button;
  }

  tools() {
    const { viewer } = this;
    const tools = Object.entries(TOOLS).map(([tool, look]) =>
      this.button(look, () => viewer.setTool(tool), () => ({
        ariaPressed: viewer.tool === tool,
        disabled: EDITING.includes(tool) && !viewer.editable,
        hidden: tool === "nipple" && !viewer.panes.some(({ data }) => data.nipple),
      })));
    const possible = {
      remove: ({ findings, selected }) => Boolean(findings[selected]) && !viewer.edited.player?.other,
      undo: ({ canUndo }) => canUndo,
      reset: ({ canReset }) => canReset,
    };
    const commands = Object.entries(COMMANDS).map(([action, look]) =>
      this.button(look, () => viewer.send(viewer.edited, action), () => ({
        disabled: !viewer.edited?.data.editable || !possible[action](viewer.edited.data),
      })));
    return [...tools.slice(0, 3), element("hr"), ...tools.slice(3), element("hr"), ...commands];
  }

  display() {
    const { viewer } = this;
    const invert = (pane) => {
      pane.negative = !pane.negative;
      viewer.setWindow(pane, pane.voi, pane.preset);
    };
    const link = (pane) => {
      viewer.linked = !viewer.linked;
      viewer.setView(pane, pane.view);
    };
    const enlarge = () => (document.fullscreenElement ? document.exitFullscreen() : viewer.element.requestFullscreen());
    const layers = Object.entries(LAYERS).map(([name, label]) =>
      this.button([label, "Show or hide this layer"], () => viewer.toggleLayer(name), () => ({
        ariaPressed: viewer.shown[name],
        hidden: name === "tiles" && !viewer.panes.some(({ data }) => data.tiled),
      })));
    const opacity = element("input", {
      type: "range", min: 0, max: 1, step: 0.05, value: viewer.opacity, title: "Opacity", ariaLabel: "Opacity",
      oninput: () => viewer.setOpacity(opacity.valueAsNumber),
    });
    return [
      this.presets(),
      this.button(["Invert", "Swap black and white"], invert, ({ negative }) => ({ ariaPressed: negative })),
      this.button(["Fit"], (pane) => viewer.setView(pane, FITTED), ({ data }) => ({
        title: data.frame ? "Go back to the crop" : "Show the whole image",
      })),
      this.button(["1:1", "One image pixel to a screen pixel"], (pane) => pane.showActualSize()),
      this.button(["Sync", "Zoom and pan the images together"], link, () => ({
        ariaPressed: viewer.linked, hidden: viewer.panes.length < 2 || viewer.oneImage,
      })),
      element("span", { className: "gap" }),
      ...layers,
      opacity,
      this.button(["", "Full screen", "M3 8V3h5M12 3h5v5M17 12v5h-5M8 17H3v-5"], enlarge),
    ];
  }

  // Over the images, while she has a tool that makes a new finding.
  kindChoice() {
    const { viewer } = this;
    const group = element("div", { className: "kinds", role: "group", ariaLabel: "What you mark" });
    this.updates.push(() => {
      const kinds = viewer.panes.find(({ data }) => data.kinds.length > 1)?.data.kinds ?? [];
      if (!kinds.includes(viewer.kind)) viewer.kind = kinds[0] ?? "";
      group.hidden = !kinds.length || !["box", "outline"].includes(viewer.tool);
      if (group.dataset.kinds !== kinds.join()) {
        group.dataset.kinds = kinds.join();
        const choose = (kind) => () => {
          viewer.kind = kind;
          this.refresh();
        };
        const named = (kind) => kind[0].toUpperCase() + kind.slice(1);
        group.replaceChildren(...kinds.map((kind) =>
          element("button", { type: "button", value: kind, onclick: choose(kind) }, named(kind))));
      }
      for (const button of group.children) button.ariaPressed = button.value === viewer.kind;
    });
    return group;
  }

  presets() {
    const select = element("select", { title: "Window preset", ariaLabel: "Window preset" });
    select.onchange = () => {
      const pane = this.viewer.active;
      this.viewer.setWindow(pane, pane.data.windows[select.value], Number(select.value));
    };
    this.updates.push(({ data, preset }) => {
      const custom = element("option", { value: -1, hidden: true }, "Adjusted");
      select.replaceChildren(...data.windows.map(({ name }, value) => element("option", { value }, name)), custom);
      select.value = preset;
    });
    return select;
  }
}
