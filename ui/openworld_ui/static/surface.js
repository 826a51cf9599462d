// The browser's half of surface.py. Pages steer it with attributes:
//   data-act     a click sends this JSON to Python, with the fields and ticked items of its form
//   data-hotkey  this key clicks a button or focuses a field, unless the person is typing
//   data-draft   on a form: its ticks and typing outlive redraws and reloads, under this name
//   data-tick    ticks "all" or "none";  data-fill  puts its text in the form's name field
//   data-advance a button in this at once swaps its form for the <template> after it, then tells Python
//   data-submits choosing in this list presses its form's main button
//   data-key     an element with another key is another element, and is never patched into this one

const SETTLE_MS = 250; // nobody has read a new screen sooner, so a press within this time was meant for the last one
const WORD_MS = 300; // a letter that another follows within this time starts a name, and is no shortcut
const YEAR_SECONDS = 365 * 24 * 3600;

let shell = null; // what Python last said of this visit, and the way to answer
let awaited = null; // the action under way, as it was sent
let advanced = false; // whether that action has already put the next screen up
let queued = null; // an action that waits for its turn
let seen = false; // whether what is on screen is current, and has been there long enough to be read
let settling = null;
let typed = ""; // keys pressed outside any field, until it is clear what they are for
let pause = null;
let lastTicked = null;

export default function ({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector(".ow") ?? parentElement.appendChild(document.createElement("div"));
  root.className = "ow";
  const held = data.hold && data.hold === root.hold && root.matches(":hover");
  root.hold = data.hold;
  if (root.html !== data.html && !held) draw(root, data.html);
  if (data.shell) hear(data.shell, setStateValue);
}

function draw(root, html) {
  const fresh = document.createElement("template");
  fresh.innerHTML = root.html = html;
  patch(root, fresh.content);
  root.querySelectorAll("form[data-draft]").forEach(restoreDraft);
  root.querySelector("dialog:not([open])")?.showModal();
}

// Changes only what differs, so that focus, the caret and scrolling survive.
function patch(shown, fresh) {
  const olds = [...shown.childNodes];
  const news = [...fresh.childNodes];
  news.forEach((node, place) => {
    const old = olds[place];
    if (!old) shown.append(node);
    else if (old.isEqualNode(node)) return;
    else if (!node.dataset || old.nodeName !== node.nodeName || old.dataset.key !== node.dataset.key) old.replaceWith(node);
    else {
      for (const name of old.getAttributeNames()) if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, node);
    }
  });
  olds.slice(news.length).forEach((old) => old.remove());
}

// Drafts

const boxesOf = (form) => [...form.querySelectorAll("input[type=checkbox]")];
const fieldsOf = (form) => [...form.querySelectorAll(":is(input, textarea, select)[name]")];
const valuesOf = (form) => Object.fromEntries(new FormData(form));

function saveDraft(form) {
  const ticks = Object.fromEntries(boxesOf(form).map((box) => [box.value, box.checked]));
  sessionStorage.setItem(form.dataset.draft, JSON.stringify({ fields: valuesOf(form), ticks }));
  countTicks(form);
}

function restoreDraft(form) {
  const draft = JSON.parse(sessionStorage.getItem(form.dataset.draft)) ?? { fields: {}, ticks: {} };
  const ticks = Object.values(draft.ticks);
  const usual = 2 * ticks.filter(Boolean).length >= ticks.length; // new items must not join a hand-picked few
  for (const box of boxesOf(form)) box.checked = draft.ticks[box.value] ?? usual;
  for (const field of fieldsOf(form)) {
    const value = Object.hasOwn(draft.fields, field.name) ? draft.fields[field.name] : (field.defaultValue ?? field.value);
    if (field.value !== value) field.value = value;
  }
  countTicks(form);
}

// The ticks stay: Undo leads back to the same items.
function spendDraft(name, content) {
  if (content && sessionStorage.getItem(name) === content) sessionStorage.setItem(name, JSON.stringify({ ...JSON.parse(content), fields: {} }));
}

function countTicks(form) {
  const count = boxesOf(form).filter((box) => box.checked).length;
  for (const tally of form.querySelectorAll("[data-tally]")) tally.textContent = `${count} item${count === 1 ? "" : "s"}`;
}

// Actions

function setSeen(value) {
  clearTimeout(settling);
  seen = document.body.dataset.seen = value;
  if (seen && typed && pause === null) typeName();
  showBusy();
}

const showBusy = () => (document.body.ariaBusy = String(!seen || awaited !== null || typed !== ""));

const settle = () => (settling = setTimeout(setSeen, SETTLE_MS, true));

function send({ action, button }) {
  const next = button.isConnected && button.closest("[data-advance]") && button.form.nextElementSibling;
  advanced = next instanceof HTMLTemplateElement;
  awaited = { visit: shell.visit, token: `${Date.now()}-${Math.random()}`, form: { ...action, moved_on_to: advanced && next.dataset.key } };
  delete document.body.dataset.lost;
  setSeen(false);
  if (advanced) {
    button.form.remove();
    next.replaceWith(next.content);
    settle();
  }
  shell.setStateValue("action", awaited);
}

function hear(state, setStateValue) {
  const isNewVisit = state.visit !== shell?.visit;
  shell = { ...state, setStateValue };
  if (state.person) setCookie("person", state.person, YEAR_SECONDS);
  if (isNewVisit) setCookie("seat", "", 0);
  else if (state.handled !== awaited?.token) return;
  if (isNewVisit && awaited) {
    // The server has restarted, or given up on this tab. Nobody can tell whether the action arrived before that.
    document.body.dataset.lost = true;
    document.querySelectorAll(".ow").forEach((root) => draw(root, root.html));
  }
  awaited = null;
  spendDraft(...(state.saved ?? []));
  document.querySelectorAll(".ow form[data-draft]").forEach(restoreDraft);
  if (state.failed) document.querySelector(".ow dialog [autofocus]")?.focus();
  const next = queued;
  queued = null;
  if (next && (next.action.do === "go" || !(state.failed || isNewVisit))) return send(next); // a failure must be read first
  setSeen(seen && advanced && !isNewVisit);
  if (!seen) settle();
}

// Streamlit drops what is sent while it is disconnected. The token keeps Python from doing an action twice.
new MutationObserver(([{ target }]) => {
  if (awaited && target.dataset.testConnectionState === "CONNECTED") shell.setStateValue("action", { ...awaited, again: Date.now() });
}).observe(document.body, { subtree: true, attributeFilter: ["data-test-connection-state"] });

function act(button) {
  const { form } = button;
  if (button.type === "submit" && !form.reportValidity()) return;
  const action = JSON.parse(button.dataset.act);
  if (form) {
    action.fields = valuesOf(form);
    const items = (checked) => boxesOf(form).filter((box) => box.checked === checked).map((box) => JSON.parse(box.value));
    [action.ticked, action.unticked] = [items(true), items(false)];
    action.draft = [form.dataset.draft, sessionStorage.getItem(form.dataset.draft)];
  }
  const isMove = ["go", "close"].includes(action.do); // it changes nothing, so it cannot be meant for an earlier screen
  if (!shell || !(isMove || seen)) return;
  if (!isMove) document.activeElement?.blur(); // hands the keyboard back to the shortcuts
  if (!awaited) return send({ action, button });
  queued = { action, button };
  setSeen(false);
}

document.addEventListener("click", (event) => {
  const target = event.target.closest?.(".ow :is([data-act], [data-tick], [data-fill], input[type=checkbox])");
  if (!target) return;
  const { form, dataset } = target;
  if (dataset.act) {
    event.preventDefault();
    return act(target);
  }
  const boxes = boxesOf(form);
  if (dataset.tick) boxes.forEach((box) => (box.checked = dataset.tick === "all"));
  else if (dataset.fill) Object.assign(form.elements.name, { value: dataset.fill }).focus();
  else {
    const ends = [boxes.indexOf(lastTicked), boxes.indexOf(target)].sort((a, b) => a - b);
    if (event.shiftKey && ends[0] >= 0) boxes.slice(ends[0], ends[1] + 1).forEach((box) => (box.checked = target.checked));
    lastTicked = target;
  }
  saveDraft(form);
});

document.addEventListener("input", ({ target }) => target.matches(".ow form[data-draft] *") && saveDraft(target.form));

document.addEventListener("change", ({ target }) => target.matches(".ow [data-submits]") && target.form.querySelector("[type=submit]").click());

// Keys

const hotkey = (key) => document.querySelector(`.ow [data-hotkey="${CSS.escape(key.toLowerCase())}"]`);

// A name that was typed ahead belongs to the screen that is coming.
function typeName() {
  if (queued || (awaited && !advanced)) return;
  const field = hotkey("n");
  if (field) {
    field.focus();
    field.value += typed.replace(/^n/i, "");
    saveDraft(field.form);
  }
  typed = "";
  showBusy();
}

function press(key) {
  const button = hotkey(key)?.closest("button");
  if (!typed && /\d/.test(key)) return button?.click();
  if (key === typed && button) return;
  clearTimeout(pause);
  pause = null;
  typed += key;
  const wasSeen = seen;
  const shortcut = () => {
    [typed, pause] = ["", null];
    if (wasSeen) button.click();
    showBusy();
  };
  if (typed === key && button) pause = setTimeout(shortcut, WORD_MS);
  else typeName();
  showBusy();
}

document.addEventListener("keydown", (event) => {
  const { key } = event;
  const dialog = document.querySelector(".ow dialog[open]");
  const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
  if (key === "Escape" && dialog) {
    event.preventDefault();
    dialog.querySelector(".close").click();
  } else if (key === "Escape" && typing) event.target.blur();
  if (dialog || typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key.length > 1 || (key === " " && !typed) || !hotkey("n") && !hotkey(key) && !typed) return;
  event.preventDefault();
  press(key);
});

// What outlives the page

function setCookie(name, value, seconds) {
  document.cookie = `openworld_${name}=${encodeURIComponent(value)}; max-age=${seconds}; path=/; samesite=lax`;
}

// Streamlit remembers light or dark only for the address at which the tab was opened.
function shareTheme() {
  const keyOf = (path) => `stActiveTheme-${path}-v2`;
  const chosen = localStorage.getItem(keyOf(new URL(performance.getEntriesByType("navigation")[0].name).pathname));
  if (chosen) for (const page of ["", ...(shell?.pages ?? [])]) localStorage.setItem(keyOf(`/${page}`), chosen);
}

addEventListener("blur", shareTheme);
addEventListener("pagehide", () => {
  shareTheme();
  if (shell) setCookie("seat", shell.seat, 60); // the page that loads next takes over this one's questions
});
