// Streamlit forgets a file that is on its way when its uploader is drawn in another place, or the
// connection drops. This keeps each file until it is up, and gives it to the uploader again.

const WIDGET = '[class*="st-key-upload-"]';
const UPLOADING = '[data-testid="stFileChip"]:has([data-testid="stFileChipIconSpinner"])';

class Watch {
  // By the uploader's class: its input, and whether each file has begun to go up.
  waiting = new Map();
  used = false;
  connected = true;

  constructor() {
    addEventListener("change", (event) => this.note(event.target, event.target.files ?? []), true);
    addEventListener("drop", (event) => this.note(event.target, droppedFiles(event)), true);
    new MutationObserver(() => this.follow()).observe(document.body, {
      subtree: true,
      childList: true,
      attributeFilter: ["data-test-connection-state", "disabled"],
    });
  }

  note(target, files) {
    const widget = target.closest('[data-testid="stFileUploaderDropzone"]')?.closest(WIDGET);
    if (!widget || !files.length) return;
    const input = widget.querySelector("input");
    const key = [...widget.classList].find((name) => name.startsWith("st-key-upload-"));
    const begun = (input.multiple && this.waiting.get(key)?.begun) || new Map();
    for (const file of input.multiple ? files : [files[0]]) begun.set(file, false);
    this.waiting.set(key, { input, begun });
    this.used = true;
  }

  follow() {
    const connected = !!document.querySelector('[data-test-connection-state="CONNECTED"]');
    const back = connected && !this.connected;
    this.connected = connected;
    // The server may not have heard of a file that did go up.
    if (back && this.used) this.rerun();
    for (const [key, entry] of [...this.waiting]) {
      const { input, begun } = entry;
      if (input.isConnected) noteProgress(input.parentElement, begun);
      if (!begun.size) this.waiting.delete(key);
      entry.cutOff ||= !connected;
      const present = document.querySelector(`.${key} input:enabled`);
      if (!present || !connected || (present === input && !entry.cutOff)) continue;
      entry.cutOff = false;
      const forgotten = [...begun.keys()].filter((file) => present !== input || !begun.get(file));
      if (forgotten.length) choose(present, forgotten);
    }
  }
}

function noteProgress(dropzone, begun) {
  const names = (chips) =>
    new Set([...dropzone.querySelectorAll(`${chips} .stFileChipName`)].map((name) => name.title));
  const uploading = names(UPLOADING);
  for (const [file, hasBegun] of begun) {
    // A file of a folder is listed under its path.
    const name = file.webkitRelativePath || file.name;
    if (uploading.has(name)) begun.set(file, true);
    // Streamlit reports the files that are up only when the last one is.
    else if (hasBegun && !(uploading.size && names(".stFileChip").has(name))) begun.delete(file);
  }
}

function droppedFiles({ dataTransfer }) {
  return [...dataTransfer.items]
    .filter((item) => item.kind === "file" && !item.webkitGetAsEntry()?.isDirectory)
    .map((item) => item.getAsFile());
}

function choose(input, files) {
  const transfer = new DataTransfer();
  for (const file of files) transfer.items.add(file);
  input.files = transfer.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
}

export default function ({ setTriggerValue }) {
  window.uploadWatch ??= new Watch();
  window.uploadWatch.rerun = () => setTriggerValue("reconnected", true);
}
