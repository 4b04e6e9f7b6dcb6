// Forms are sent with fetch, and the server answers with HTML. `data-swap` names the ids of the
// elements to take from it. Without that, a redirect is followed; any other answer is a
// confirmation, after which the page catches up.
import { drawCharts } from "./charts.js";

const OFFLINE = "The server does not answer, so nothing was saved. Check that curecast is still running, then try again.";
const FILTER = ["source", "mix_code", "client", "start", "end"];
// A conflict on one of these fields is a question, and sending the field answers it.
const ANSWERS = {
  confirm: ["Yes, save it as typed", () => "true"],
  key: ["Yes, these are further specimens", () => `${Date.now()}-${Math.random()}`],
};
const $ = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
let swaps = 0;
const awaitingName = new Map();

async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error(OFFLINE);
  });
  if (response.status === 401) location.assign("/sign-in");
  if (response.ok) return response;
  const { errors } = await response.json().catch(() => ({}));
  const message = errors?.map((error) => error.reason).join("\n");
  const cause = { 404: "gone", 409: errors?.[0].field }[response.status];
  throw new Error(message ?? `The server failed (${response.status}).`, { cause });
}

const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

function filtered(address) {
  const url = new URL(address, location);
  for (const [name, value] of new URLSearchParams(location.search)) {
    if (FILTER.includes(name) && !url.searchParams.has(name)) url.searchParams.set(name, value);
  }
  return url;
}

function swap(page, ids) {
  const focused = document.activeElement?.id;
  for (const id of ids) {
    const fresh = page.getElementById(id);
    if (fresh) $(id)?.replaceWith(fresh);
  }
  if (focused && document.activeElement === document.body) $(focused)?.focus();
  swaps += 1;
  enhance();
}

function enhance() {
  for (const time of all("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  }
  drawCharts();
}

async function download(response) {
  const link = document.createElement("a");
  link.download = response.headers.get("content-disposition").split('"')[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function exchange(form, submitter) {
  const data = new FormData(form, submitter);
  if (form.dataset.with) for (const entry of new FormData($(form.dataset.with))) data.append(...entry);
  for (const [name, value] of Object.entries(form.answers ?? {})) data.set(name, value);
  const url = filtered(submitter?.getAttribute("formaction") ?? form.getAttribute("action"));
  const options = { headers: form.dataset.swap ? { "Curecast-Part": "1" } : {} };
  if (form.method === "get") {
    for (const name of [...data.keys(), "page", "saved", "imported"]) url.searchParams.delete(name);
    for (const [name, value] of data) if (value) url.searchParams.append(name, value);
  } else if (form.enctype === "multipart/form-data") Object.assign(options, upload(form, data));
  else Object.assign(options, { method: "POST", body: new URLSearchParams(data) });
  if ("navigates" in form.dataset) return location.assign(url);
  const response = await ask(url, options);
  form.answers = {};
  if ("downloads" in form.dataset) return download(response);
  if (form.closest("#name")) return named(data.get("who"));
  if (response.status === 204) return location.reload();
  if (response.redirected && !form.dataset.swap) return location.assign(filtered(response.url));
  const page = await parse(response);
  if (form.overtaken && form.method === "post") return;
  if ("live" in form.dataset || "remembers" in form.dataset) history.replaceState(null, "", filtered(response.url));
  if (!form.dataset.swap && options.body instanceof URLSearchParams) form.reset();
  form.closest("dialog")?.close();
  const ids = form.dataset.swap?.split(" ") ?? [];
  swap(page, [...ids, ...(form.method === "post" ? ["toast"] : [])]);
  const news = ids.map((id) => $(id)?.closest("[data-announce]") ?? $(id)?.querySelector("[data-announce]"));
  $("said").textContent = news.find(Boolean)?.innerText ?? "";
  if (!ids.length) setTimeout(() => catchUp(form).catch(() => {}));
}

function upload(form, data) {
  const most = Number(form.dataset.mostBytes);
  if ([...data.values()].reduce((sum, file) => sum + (file.size ?? 0), 0) > most) {
    throw new Error(`That is too large. The limit is ${most / 2 ** 20} MB.`);
  }
  return { method: "POST", body: data };
}

function named(name) {
  $("who").textContent = $("who").dataset.name = name;
  for (const [form, submitter] of awaitingName) send(form, submitter);
  $("name").close();
}

// A refusal takes the place of the old answer. A question gets a button that answers it.
function refused(form, submitter, error) {
  const slot = form.querySelector(".error");
  for (const id of form.dataset.swap?.split(" ") ?? []) {
    if ($(id)?.matches("[data-answer]")) $(id).replaceChildren();
  }
  if (!slot) return;
  Object.assign(slot, { hidden: false, textContent: error.message });
  slot.classList.toggle("question", error.cause in ANSWERS);
  if (error.cause in ANSWERS) {
    const [textContent, value] = ANSWERS[error.cause];
    const onclick = () => {
      form.answers = { ...form.answers, [error.cause]: value() };
      send(form, submitter);
    };
    slot.append(Object.assign(document.createElement("button"), { type: "button", textContent, onclick }));
  }
  if (form.method === "post") slot.scrollIntoView({ block: "nearest" });
}

// One request at a time for each form. Whatever is moved or chosen meanwhile is sent next.
async function send(form, submitter) {
  const anonymous = form.matches(".units, #name form") || !$("who") || $("who").dataset.name;
  if (form.method === "post" && !anonymous) {
    awaitingName.set(form, submitter);
    return open($("name"));
  }
  if (form.ariaBusy === "true") {
    form.overtaken = form.method === "get" || !!form.querySelector("select[data-submits]");
    return;
  }
  form.ariaBusy = "true";
  submitter?.classList.add("pressed");
  for (const slot of all(".error", form)) slot.hidden = true;
  await exchange(form, submitter).catch((error) => refused(form, submitter, error));
  for (const chooser of all("[type=file][data-submits]", form)) chooser.value = "";
  form.ariaBusy = "false";
  submitter?.classList.remove("pressed");
  if (form.overtaken) {
    form.overtaken = false;
    send(form);
  }
}

// Pages are live: when the data, the requirements or the model change, the parts marked
// `data-follows` reload, unless someone is typing in them.
async function follow() {
  try {
    if (!document.hidden && (await (await ask("/stamp")).text()) !== $("state").dataset.seen) await catchUp();
    $("offline").hidden = true;
  } catch (error) {
    $("offline").hidden = false;
    if (error.cause === "gone") location.reload();
    else if (error.message !== OFFLINE) console.error(error);
  }
  setTimeout(follow, $("state").dataset.refitting === "true" ? 1000 : 3000);
}

const typedIn = (form) => all("input[inputmode]", form).some((input) => input.value !== input.defaultValue);

function inUse(part, saved) {
  const active = document.activeElement;
  const typing = part.contains(active) && active.matches("input, select") && active.form !== saved;
  return typing || part.querySelector("dialog[open], form[aria-busy=true]") || all("form", part).some(typedIn);
}

async function catchUp(saved) {
  const parts = all("[data-follows]").map((part) => part.id);
  const before = swaps;
  const page = await parse(await ask(parts.length ? location.href : "/import"));
  if (swaps !== before) return saved && catchUp(saved);
  const stamp = page.getElementById("state").dataset.seen;
  const free = parts.filter((id) => !inUse($(id), saved));
  if (parts.some((id) => !page.getElementById(id))) return inUse(document.body, saved) || location.reload();
  if (!free.includes("due")) renewSaved(page);
  swap(page, [...free, "curve-rows", ...(free.length === parts.length ? ["state"] : [])]);
  for (const form of all("[data-loads]")) if (form.stamp !== stamp) send(Object.assign(form, { stamp }));
}

// The grid stays while someone types in it, but a saved row follows an undo and any new advice.
function renewSaved(page) {
  for (const row of all("#due .saved")) {
    const fresh = page.getElementById(row.id) ?? page.querySelector(`#entered [data-batch="${row.dataset.batch}"]`);
    if (!fresh) row.remove();
    else if (fresh.innerHTML !== row.innerHTML) row.replaceWith(Object.assign(fresh.cloneNode(true), { id: row.id }));
  }
}

// In the grid, Enter goes to the next planned cell, and from a row's last cell saves the row.
function advance(event) {
  const cell = event.target;
  if (event.key !== "Enter" || !cell.matches(".grid [name=result]")) return;
  event.preventDefault();
  const cells = all(".grid [name=result]");
  const after = cells.slice(cells.indexOf(cell) + 1).filter((other) => other.placeholder !== "+");
  const next = cell.value ? after[0] : after.find((other) => other.form !== cell.form);
  if (next?.form !== cell.form && typedIn(cell.form)) send(cell.form);
  next?.focus();
}

function open(dialog) {
  if (!dialog?.matches("dialog:not([open])")) return;
  dialog.showModal();
  dialog.querySelector("input:not([type=hidden])")?.focus();
}

document.addEventListener("submit", (event) => {
  if (event.target.method === "dialog") return;
  event.preventDefault();
  send(event.target, event.submitter);
});
document.addEventListener("keydown", advance);
document.addEventListener("input", ({ target }) => {
  if (!target.form) return;
  target.form.answers = {};
  for (const question of all(".question", target.form)) question.hidden = true;
  // A slider and the field beside it show one amount.
  for (const twin of all("input", target.closest(".amount") ?? target)) if (twin !== target) twin.value = target.value;
  if ("live" in target.form.dataset) send(target.form);
});
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-submits]") || (target.type === "file" && !target.value)) return;
  // What the change is about to replace must not be confirmed meanwhile.
  for (const button of all("[data-awaits]")) button.disabled = true;
  // Arrow keys change a closed drop-down at every step, and each digit a date, so wait for a rest.
  clearTimeout(target.form.resting);
  target.form.resting = setTimeout(send, { file: 0, date: 1200 }[target.type] ?? 350, target.form);
});
document.addEventListener("click", ({ target }) => {
  open($(target.closest("[data-opens]")?.dataset.opens));
  target.closest("[data-dismisses]")?.parentElement.replaceChildren();
  if (target.closest("[data-saves-all]")) for (const form of all(".grid form").filter(typedIn)) send(form);
});
$("name")?.addEventListener("close", () => awaitingName.clear());
addEventListener("beforeunload", (event) => all(".grid form").some(typedIn) && event.preventDefault());

enhance();
if (innerWidth <= 760) for (const fold of all("[data-folds]")) fold.open = false;
for (const form of all("[data-loads]")) send(Object.assign(form, { stamp: $("state").dataset.seen }));
// On a slow line, a file may have been chosen before this script arrived.
for (const chooser of all("[type=file][data-submits]")) if (chooser.value) send(chooser.form);
if ($("state")) setTimeout(follow, 1000);
