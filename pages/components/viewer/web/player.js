// A cine loop under its pane: the frames, fetched once, and a plot of where lesions were followed
// and scored. At the frame that was analysed, the pane shows its own full-depth picture.

// Of the loop's length: a click this near a score goes to that score's frame.
const SNAP = 0.015;
const ICONS = { Play: "M6 4l10 6-10 6z", Pause: "M7 4v12M13 4v12" };

async function fetchFrames(url) {
  const buffer = await fetchUnpacked(url);
  const lengths = new DataView(buffer);
  const frames = [];
  for (let at = 0; at < buffer.byteLength; at += 4 + frames.at(-1).size) {
    frames.push(new Blob([new Uint8Array(buffer, at + 4, lengths.getUint32(at, true))], { type: "image/jpeg" }));
  }
  return frames;
}

class Player {
  constructor(pane) {
    this.pane = pane;
    // The picture of another frame than the analysed one, and its number.
    this.other = null;
    const button = (label, title, onclick) => element("button", { type: "button", title, onclick }, label);
    this.playButton = button("", "Space plays and pauses. Comma and full stop step one frame", () => this.toggle());
    this.scrubber = element("input", {
      type: "range", min: 0, ariaLabel: "Frame of the loop",
      oninput: () => this.stopAt(this.scrubber.valueAsNumber),
    });
    this.cursor = element("i", { className: "cursor" });
    this.plot = element("div", {
      className: "plot", role: "img", ariaLabel: "Scores by frame", onclick: (event) => this.clicked(event),
    });
    this.counter = element("span", { className: "counter" });
    this.use = button("Use this frame", "Analyse this frame alone", () => this.choose());
    this.back = button("Whole loop", "Go back to the answer for the whole loop. Undo returns here", () => {
      this.pause();
      pane.viewer.send(pane, "reset");
    });
    this.key = button("Show the answer", "Show the frame that the answer is based on", () => this.stopAt(this.home));
    this.element = element(
      "div", { className: "player", onpointerenter: () => this.want() },
      this.plot, this.playButton, this.scrubber,
      element("div", { className: "choices" }, this.counter, this.key, this.use, this.back),
    );
    // The pane would take them for a gesture.
    for (const kind of ["pointerdown", "keydown", "wheel"]) {
      this.element.addEventListener(kind, (event) => event.stopPropagation());
    }
    pane.element.append(this.element);
  }

  update(loop) {
    const before = this.loop;
    this.loop = loop;
    this.scrubber.max = loop.frames.length - 1;
    if (loop.url && !this.blobs && !this.loading) this.load(loop.url);
    const plotted = JSON.stringify([loop.tracks, loop.passedOver, loop.thresholds]);
    if (plotted !== this.plotted) this.drawPlot();
    this.plotted = plotted;
    // An answer that arrives does not interrupt a loop that she is watching.
    const answered = loop.frame !== before?.frame || loop.alone !== before?.alone;
    this.show(answered && !this.timer ? this.home : this.place);
  }

  want() {
    this.pane.viewer.wantFrames(this.pane);
  }

  async load(url) {
    this.loading = true;
    this.blobs = await fetchFrames(url).catch(() => null);
    this.loading = false;
    this.element.dataset.ready = Boolean(this.blobs);
    this.show(this.place);
  }

  // Places count the frames that were sent, which of a very long loop are not all.
  placeOf(frame) {
    return Math.round((frame * (this.loop.frames.length - 1)) / (this.loop.count - 1));
  }

  get home() {
    return this.placeOf(this.loop.frame);
  }

  // The one that she sees.
  get frame() {
    return this.other?.frame ?? this.loop.frame;
  }

  async show(place) {
    this.place = this.scrubber.value = place;
    const { blobs, loop, pane } = this;
    const atHome = place === this.home && !this.timer;
    if (!atHome && !blobs) this.want();
    const asked = (this.asked = {});
    const bitmap = !atHome && blobs && (await createImageBitmap(blobs[place]));
    if (asked !== this.asked || !pane.stage) return bitmap && bitmap.close();
    this.other?.bitmap.close();
    this.other = bitmap ? { bitmap, frame: loop.frames[place] } : null;
    this.refresh(!atHome && !blobs);
    pane.showFrame();
  }

  refresh(waiting) {
    const { loop, frame, other } = this;
    const name = this.timer ? "Pause" : "Play";
    // A button whose picture is replaced under the pointer loses its click.
    if (this.playButton.ariaLabel !== name) {
      this.playButton.ariaLabel = name;
      this.playButton.innerHTML = `<svg viewBox="0 0 20 20" aria-hidden="true"><path d="${ICONS[name]}"/></svg>`;
    }
    this.counter.textContent = waiting ? loop.problem ?? "Loading the frames" : `Frame ${frame + 1} of ${loop.count}`;
    this.cursor.style.left = this.along(frame);
    this.element.dataset.frame = frame + 1;
    Object.assign(this.use, { hidden: !loop.choosable, disabled: !other && loop.alone });
    Object.assign(this.key, { hidden: !loop.thresholds, disabled: !other });
    this.back.hidden = !loop.canGoBack;
  }

  toggle() {
    if (this.timer) return this.stopAt(this.place);
    const { frames, count, rate } = this.loop;
    const perSecond = (rate * frames.length) / count;
    let last = performance.now(), at = this.place, busy = false;
    // By the clock, so that a slow computer drops frames and keeps the speed.
    const tick = (now) => {
      this.timer = requestAnimationFrame(tick);
      if (this.blobs) at = (at + (Math.max(now - last, 0) * perSecond) / 1000) % frames.length;
      last = now;
      if (busy || Math.floor(at) === this.place) return;
      busy = true;
      this.show(Math.floor(at)).finally(() => (busy = false));
    };
    this.timer = requestAnimationFrame(tick);
    this.show(this.place);
  }

  // At the frame that she sees, though the next may be on its way.
  pause() {
    if (this.timer) this.stopAt(this.placeOf(this.frame));
  }

  stopAt(place) {
    cancelAnimationFrame(this.timer);
    this.timer = null;
    this.show(clamp(place, 0, this.loop.frames.length - 1));
  }

  choose(frame = this.frame) {
    this.stopAt(this.placeOf(frame));
    if (this.loop.choosable) this.pane.viewer.send(this.pane, "frame", { frame });
  }

  clicked({ clientX }) {
    const { left, width } = this.plot.getBoundingClientRect();
    const { count, frames, tracks } = this.loop;
    const at = clamp((clientX - left) / width, 0, 1) * (count - 1);
    const [nearest] = tracks.flatMap(({ scored }) => scored.map(({ frame }) => frame))
      .sort((a, b) => Math.abs(a - at) - Math.abs(b - at));
    this.choose(Math.abs(nearest - at) <= SNAP * count ? nearest : frames[this.placeOf(at)]);
  }

  along(frame) {
    return `${(100 * frame) / (this.loop.count - 1)}%`;
  }

  // Each unbroken run of those frames.
  stretches(frames, properties) {
    const places = new Set(frames.map((frame) => this.placeOf(frame)));
    return [...places].filter((place) => !places.has(place - 1)).map((first) => {
      let last = first;
      while (places.has(last + 1)) last++;
      const band = element("i", properties);
      band.style.left = this.along(this.loop.frames[first]);
      band.style.width = this.along(this.loop.frames[last] - this.loop.frames[first]);
      return band;
    });
  }

  drawPlot() {
    const { tracks, passedOver, thresholds } = this.loop;
    const height = (score) => `bottom: calc(14px + ${score} * (100% - 20px))`;
    const lines = (thresholds ?? []).map((each) =>
      element("i", { className: "threshold", style: height(each) }, `${Math.round(100 * each)}%`));
    const lesions = tracks.flatMap(({ boxes, scored, frame: proposed }, index) => [
      ...this.stretches(Object.keys(boxes).map(Number), {
        className: "followed", title: `Lesion ${index + 1} was followed here`, style: `bottom: ${3 * (index % 3)}px`,
      }),
      ...scored.map(({ frame, score, label, suspicion }) => element("i", {
        className: `score${frame === proposed ? " proposed" : ""}`,
        title: `Lesion ${index + 1}, frame ${frame + 1}: ${label}${frame === proposed ? " (the frame that is reported)" : ""}`,
        style: `left: ${this.along(frame)}; ${height(score)}; color: ${COLOURS[suspicion]}`,
      })),
    ]);
    const unused = this.stretches(passedOver, { className: "passed", title: "Skipped: blank, off the skin, or in colour" });
    this.plot.replaceChildren(...unused, ...lines, this.cursor, ...lesions);
    this.pane.element.classList.toggle("plotted", Boolean(thresholds));
  }

  // The frames were sent through the file's own window, so any other is laid over that.
  draw(context) {
    const { data, voi, negative, preset } = this.pane;
    let picture = this.other.bitmap;
    if (preset || negative) {
      const { centre, width } = data.windows[0];
      const { inverted } = data.image;
      const lookup = Uint8ClampedArray.from({ length: 256 }, (_, level) => {
        const shown = brightness(centre + ((inverted ? 255 - level : level) / 255 - 0.5) * width, voi);
        return 255 * (inverted !== negative ? 1 - shown : shown);
      });
      this.canvas ??= new OffscreenCanvas(picture.width, picture.height);
      const pen = this.canvas.getContext("2d", { willReadFrequently: true });
      pen.drawImage(picture, 0, 0);
      const shown = pen.getImageData(0, 0, picture.width, picture.height);
      for (let at = 0; at < shown.data.length; at++) if (at % 4 < 3) shown.data[at] = lookup[shown.data[at]];
      pen.putImageData(shown, 0, 0);
      picture = this.canvas;
    }
    // The pane may show only a part of the stored frame.
    const [x, y] = data.stored[0];
    const [across, down] = [picture.width / this.loop.size[0], picture.height / this.loop.size[1]];
    const { width, height } = data.image;
    context.drawImage(picture, x * across, y * down, width * across, height * down, 0, 0, width, height);
  }

  // Dashed where a lesion was only followed. At the analysed frame, those that are no finding there.
  trackShapes() {
    const { findings, stored: [[x, y]] } = this.pane.data;
    return this.loop.tracks.flatMap(({ boxes, scored }, index) => {
      const box = boxes[this.frame]?.map((edge, at) => edge - (at % 2 ? y : x));
      if (!box || (!this.other && findings.some((each) => meet(each.box, box)))) return [];
      const own = scored.find(({ frame }) => frame === this.frame);
      const colour = own ? COLOURS[own.suspicion] : COLOURS.outline;
      return [
        edged(corners(box), colour, { width: 1, dash: own ? undefined : [4, 4] }),
        tag(`${index + 1} · ${own?.label ?? "followed"}`, box, colour).setAttrs({ above: true }),
      ];
    });
  }

  destroy() {
    cancelAnimationFrame(this.timer);
    this.other?.bitmap.close();
    this.element.remove();
  }
}
