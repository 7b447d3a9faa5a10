// A slide's tiles, fetched as they come into view. Level n is the slide halved n times.

const MOST_KEPT = 600, MOST_AT_ONCE = 4, RETRY_MS = 5000;

class Pyramid {
  constructor({ address, size, tileSide }, changed) {
    Object.assign(this, { address, size, tileSide, changed });
    this.top = Math.max(0, Math.ceil(Math.log2(Math.max(...size) / tileSide)));
    // In the order of their last use.
    this.kept = new Map();
    this.fetching = new Set();
    this.failed = new Map();
    this.wanted = [];
  }

  // `view` has the slide's pixel at the canvas's corner, and the canvas's pixels for each of its.
  draw(context, view) {
    const finest = Math.min(Math.max(Math.floor(Math.log2(1.2 / view.scale)), 0), this.top);
    const { width, height } = context.canvas;
    const at = (x, y) => [Math.round((x - view.x) * view.scale), Math.round((y - view.y) * view.scale)];
    this.wanted = [];
    // Coarser levels stand in until the finer arrive.
    for (let level = this.top; level >= finest; level--) {
      const side = this.tileSide * 2 ** level, missing = [];
      const span = (start, pixels, end) => [Math.max(Math.floor(start / side), 0), Math.min(start + pixels / view.scale, end) / side];
      const [[left, right], [upper, lower]] = [span(view.x, width, this.size[0]), span(view.y, height, this.size[1])];
      for (let row = upper; row < lower; row++) {
        for (let column = left; column < right; column++) {
          const name = `${level}/${column}_${row}`, bitmap = this.kept.get(name);
          const [x0, y0] = at(column * side, row * side);
          const [x1, y1] = at(Math.min((column + 1) * side, this.size[0]), Math.min((row + 1) * side, this.size[1]));
          if (bitmap) {
            this.kept.delete(name);
            this.kept.set(name, bitmap);
            context.drawImage(bitmap, x0, y0, x1 - x0, y1 - y0);
          } else if (level === finest || level === this.top) {
            missing.push({ name, away: Math.hypot(x0 + x1 - width, y0 + y1 - height) });
          }
        }
      }
      this.wanted.push(...missing.sort((a, b) => a.away - b.away).map(({ name }) => name));
    }
    this.fetchNext();
  }

  get complete() {
    return this.wanted.length === 0;
  }

  get problem() {
    return this.wanted.map((name) => this.failed.get(name)?.why).find(Boolean) ?? "";
  }

  fetchNext() {
    const due = (name) => !this.fetching.has(name) && !this.failed.has(name);
    for (const name of this.wanted.filter(due).slice(0, MOST_AT_ONCE - this.fetching.size)) this.fetch(name);
  }

  async fetch(name) {
    this.fetching.add(name);
    let why = "Part of the slide did not arrive. If it stays blurred, reload the page.";
    try {
      const response = await fetch(`${this.address}/${name}.jpg`);
      if (response.status === 422) why = await response.text();
      this.kept.set(name, await createImageBitmap(await response.blob()));
      for (const old of [...this.kept.keys()].slice(0, -MOST_KEPT)) {
        this.kept.get(old).close();
        this.kept.delete(old);
      }
    } catch {
      this.failed.set(name, { why });
      setTimeout(() => this.failed.delete(name), RETRY_MS);
    }
    this.fetching.delete(name);
    this.changed();
  }
}
