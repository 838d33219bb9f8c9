// Keeps what was typed and not yet saved across a reload, an upload, an error or a new sign-in.
// A draft lives in this tab's session storage, and never holds a key or a secret.

const KEY = "draft";
const SKIPPED = "[type=hidden], [type=password], [type=file], [data-secret], button, fieldset";

let sent = null;
let isDiscarded = false;

function controlsOf(form) {
  return [...form.elements].filter((control) => control.name && !control.matches(SKIPPED));
}

function originalOf(form) {
  return JSON.parse(form.elements.original?.value ?? "{}");
}

// For each field that differs from what is stored: its texts now, and those it began with.
function changesIn(form) {
  const data = new FormData(form);
  const original = originalOf(form);
  const changes = {};
  for (const control of controlsOf(form).filter((each) => !each.matches(":disabled"))) {
    const typed = data.getAll(control.name).filter((text) => text.trim()).sort();
    const before = original[control.name] ?? [];
    if (JSON.stringify(typed) !== JSON.stringify(before)) changes[control.name] = { typed, before };
  }
  return changes;
}

export function draftsIn(root) {
  const forms = [...root.querySelectorAll("form[data-draft]")];
  const drafts = forms.map((form) => ({ name: form.dataset.draft, changes: changesIn(form), wasSent: form === sent }));
  return drafts.filter((draft) => Object.keys(draft.changes).length);
}

// Returns whether the page has the draft's form.
export function restore({ name, changes }) {
  const form = document.querySelector(`form[data-draft="${name}"]`);
  if (!form) return false;
  const original = originalOf(form);
  for (const control of controlsOf(form).filter((each) => each.name in changes)) {
    const { typed, before } = changes[control.name];
    if (control.type === "checkbox") control.checked = typed.includes(control.value);
    else control.value = typed[0] ?? "";
    // The server can then still tell if someone else has changed the field since.
    original[control.name] = before;
  }
  if (form.elements.original) form.elements.original.value = JSON.stringify(original);
  return true;
}

export function keepDrafts() {
  const kept = JSON.parse(sessionStorage.getItem(KEY));
  if ("interruption" in document.body.dataset) {
    // A sign-in or an error page has come between, so a form that was sent did not take effect.
    for (const draft of kept?.drafts ?? []) draft.wasSent = false;
    sessionStorage.setItem(KEY, JSON.stringify(kept));
    return;
  }
  sessionStorage.removeItem(KEY);
  if (kept?.path === location.pathname) {
    // After Back, even a sent draft is restored: had the server answered, the draft would be gone.
    const cameBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
    const restored = kept.drafts.filter((draft) => cameBack || !draft.wasSent).filter(restore);
    document.getElementById("restored").hidden = !restored.length;
  }
  addEventListener("submit", (event) => {
    if (event.defaultPrevented) return;
    sent = event.target;
    isDiscarded = sent.matches(".account");
  });
  addEventListener("pagehide", () => {
    if (isDiscarded) return;
    sessionStorage.setItem(KEY, JSON.stringify({ path: location.pathname, drafts: draftsIn(document) }));
  });
  document.getElementById("discard").addEventListener("click", () => {
    isDiscarded = true;
    location.reload();
  });
}
