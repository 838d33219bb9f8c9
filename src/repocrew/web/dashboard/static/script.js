// Every page works without this. It asks before deleting, and keeps a live session up to date.

const PAUSE_MILLISECONDS = 500;

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// What the server last sent for each part. Only a part that differs from it is replaced, so
// that opened steps, half-typed notes and the focus survive.
const sent = new Map([...partsOf(document)].map((part) => [part.id, part.outerHTML]));

function partsOf(page) {
  return page.querySelectorAll("[data-part]");
}

function update(page) {
  for (const part of partsOf(page)) {
    if (sent.get(part.id) === part.outerHTML) continue;
    sent.set(part.id, part.outerHTML);
    const shown = document.getElementById(part.id);
    if (!shown) {
      document.getElementById(part.parentElement.id).append(part);
      continue;
    }
    if (shown.querySelector("details[open]")) part.querySelector("details")?.setAttribute("open", "");
    // The element itself stays, since screen readers announce changes within it.
    shown.hidden = part.hidden;
    shown.replaceChildren(...part.childNodes);
  }
  document.title = page.title;
}

// The server answers `data-next` with the whole page, once the session has moved on.
async function follow(live) {
  while (live) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
    if (document.hidden) continue;
    let response, html;
    try {
      response = await fetch(live.dataset.next);
      html = await response.text();
    } catch {
      continue; // The server may be restarting.
    }
    if (response.status >= 500) continue;
    if (response.redirected || !response.ok) return location.assign(live.dataset.page);
    const page = new DOMParser().parseFromString(html, "text/html");
    live = page.querySelector("[data-next]");
    update(page);
  }
}

follow(document.querySelector("[data-next]"));
