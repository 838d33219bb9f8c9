// Every page works without this. It asks before deleting, keeps drafts, and follows a live session.

import { draftsIn, keepDrafts, restore } from "./drafts.js";

const PAUSE_MILLISECONDS = 500;
// Long enough that a click meant for a request which has just been replaced does not hit the new one.
const READ_MILLISECONDS = 2000;

// A page that answers a form takes its own address, so that a reload does not send the form again.
if (document.body.dataset.page) history.replaceState(null, "", document.body.dataset.page + location.hash);

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("change", (event) => {
  if (event.target.form?.matches("[data-submit-on-change]")) event.target.form.requestSubmit();
});

// What the server last sent for each part. Only a part that differs from it is replaced, so
// that opened steps, half-typed notes and the focus survive.
const sent = new Map([...partsOf(document)].map((part) => [part.id, part.outerHTML]));

// What was typed into a part that has been replaced, until its form is on the page again.
let drafts = [];

function partsOf(page) {
  return page.querySelectorAll("[data-part]");
}

function update(page) {
  for (const part of partsOf(page)) {
    if (sent.get(part.id) === part.outerHTML) continue;
    sent.set(part.id, part.outerHTML);
    const shown = document.getElementById(part.id);
    if (shown) replace(shown, part);
    else document.getElementById(part.parentElement.id).append(part);
  }
  document.title = page.title;
}

function replace(shown, part) {
  drafts.push(...draftsIn(shown));
  const details = part.querySelectorAll("details");
  shown.querySelectorAll("details").forEach((each, index) => details[index]?.toggleAttribute("open", each.open));
  // The element itself stays, since screen readers announce changes within it.
  shown.hidden = part.hidden;
  shown.replaceChildren(...part.childNodes);
  drafts = drafts.filter((draft) => !restore(draft));
  for (const button of shown.querySelectorAll("[data-replaced] button")) {
    button.disabled = true;
    setTimeout(() => (button.disabled = false), READ_MILLISECONDS);
  }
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
    if (response.redirected || !response.ok) return location.reload();
    const page = new DOMParser().parseFromString(html, "text/html");
    live = page.querySelector("[data-next]");
    update(page);
  }
}

follow(document.querySelector("[data-next]"));
keepDrafts();
