// Every page works without this. It keeps live parts current, follows logs, and adds the "/" key and the buttons that copy.
"use strict";

const pause = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));

// read returns a page or a part of one, or null while that cannot be had.
async function read(address) {
  let response;
  try {
    response = await fetch(address, { headers: { "Tfstate-Refresh": "1", Accept: "text/html" }, signal: AbortSignal.timeout(30000) });
    if (response.ok) {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      document.getElementById("stale").hidden = true;
      return page;
    }
  } catch {
    // The member is away, which the notice says.
  }
  if (response && [401, 403, 404].includes(response.status)) {
    location.reload();
  }
  document.getElementById("stale").hidden = false;
  return null;
}

const controls = "a[href], button, input, summary, [tabindex]";
const nameOf = (control) => control.tagName + (control.ariaLabel ?? control.textContent);

// replace keeps the reader's place: the focus, what is unfolded, and how far things are scrolled.
function replace(part, fresh) {
  const focused = part.contains(document.activeElement) && nameOf(document.activeElement);
  const namesakes = () => [...part.querySelectorAll(controls)].filter((control) => nameOf(control) === focused);
  const place = namesakes().indexOf(document.activeElement);
  const unfolded = new Map([...part.querySelectorAll("summary")].map((summary) => [nameOf(summary), summary.parentNode.open]));
  const scrolled = [...part.querySelectorAll(".scrolls")].map((box) => [box.scrollLeft, box.scrollTop]);
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll(".scrolls").forEach((box, i) => box.scrollTo(...(scrolled[i] ?? [0, 0])));
  for (const summary of part.querySelectorAll("summary")) {
    summary.parentNode.open = unfolded.get(nameOf(summary)) ?? summary.parentNode.open;
  }
  if (focused) {
    // If the control is gone, the focus stays in its part. It must not land on a button that does something else.
    const successor = namesakes()[place];
    if (!successor) part.tabIndex = -1;
    (successor ?? part).focus({ preventScroll: true });
  }
  // The note was about things as they stood before.
  document.getElementById("note")?.remove();
}

async function keepCurrent(seconds) {
  const parts = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part, part.innerHTML]));
  while (seconds) {
    await pause(seconds);
    const page = document.hidden ? null : await read(location.href);
    if (!page) continue;
    seconds = Number(page.body.dataset.refresh);
    for (const [part, before] of parts) {
      const fresh = page.getElementById(part.id);
      const selecting = !getSelection().isCollapsed && getSelection().containsNode(part, true);
      if (fresh && fresh.innerHTML !== before && !(selecting && seconds)) {
        parts.set(part, fresh.innerHTML);
        replace(part, fresh);
      }
    }
  }
}

async function follow(log) {
  for (let last = log.lastElementChild; last.dataset.next; ) {
    await pause(last.dataset.soon ? 0 : 1);
    const part = (await read(last.dataset.next))?.querySelector(".log-part");
    if (!part) {
      await pause(2);
      continue;
    }
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    if (part.childElementCount) log.append(part);
    if (atEnd) log.scrollTop = log.scrollHeight;
    last = part;
  }
}

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !event.target.matches("input, select, textarea") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.select();
  }
});

// The answer to such a form is shown only once, and a second click would throw it away.
for (const form of document.querySelectorAll("form[data-once]")) {
  const button = form.querySelector("button");
  form.addEventListener("submit", () => (button.disabled = true));
  addEventListener("pageshow", () => (button.disabled = false));
}

// A browser offers the clipboard only over TLS, or on this machine.
for (const block of navigator.clipboard ? document.querySelectorAll(".copy") : []) {
  const text = block.textContent;
  const button = Object.assign(document.createElement("button"), { className: "small", textContent: "Copy" });
  button.onclick = () => navigator.clipboard.writeText(text + "\n").then(() => (button.textContent = "Copied"));
  block.prepend(button);
}

keepCurrent(Number(document.body.dataset.refresh));
const log = document.getElementById("log");
if (log) {
  if (log.lastElementChild.dataset.next) log.scrollTop = log.scrollHeight;
  follow(log);
}
