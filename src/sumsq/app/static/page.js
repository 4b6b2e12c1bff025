// Keeps a tab's choices in its address, and shows the parts of the page that the server makes from them.
// data-builds marks a control that writes the formula, data-set a button that makes choices and may data-then
// move the focus, and data-open a fold whose state is a choice.

const choices = new URLSearchParams(location.hash.slice(1));
const status = document.getElementById("status");
const QUIET_MILLISECONDS = 300;
// The choices that the change of another one outdates.
const OUTDATED = {
  sheet: /^(skip|header|footer|where|is|value)$/,
  where: /^(is|value)$/,
  newfile: /^newfile:/,
  "newfile:sheet": /^newfile:(skip|header|footer)$/,
};
let latest = new AbortController();
let jobs = 0;
let beingTyped = null; // the field whose text is not yet a choice

const words = (key) => document.getElementById("words")?.dataset[key] ?? "";

function set(name, values) {
  choices.delete(name);
  for (const value of [values].flat()) if (value) choices.append(name, value);
}

function forget(pattern) {
  for (const name of [...choices.keys()]) if (pattern?.test(name)) choices.delete(name);
}

async function busy(key, work) {
  status.querySelector("span").textContent = words(key);
  status.querySelector("progress").removeAttribute("value");
  const timer = setTimeout(() => (status.hidden = false), QUIET_MILLISECONDS);
  document.body.setAttribute("aria-busy", ++jobs > 0);
  try {
    return await work();
  } finally {
    clearTimeout(timer);
    document.body.setAttribute("aria-busy", --jobs > 0);
    if (!jobs) status.hidden = true;
  }
}

function complain(beside, sentence) {
  if (beside.nextElementSibling?.matches(".error")) beside.nextElementSibling.remove();
  const line = Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent: sentence });
  beside.after(line);
}

async function fetched(address, options) {
  const response = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(words("ended"));
  });
  if (!response.ok) throw new Error(response.status === 500 ? words("failed") : await response.text());
  return response;
}

const keyOf = (element) => `${element.tagName} ${element.id || element.src || element.querySelector("[id]")?.id}`;

// Makes an element like a fresh one. Those that stay keep their focus, their scrolling and any click under way.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const spare = [...old.children];
  const children = [...fresh.childNodes].map((node) => {
    const at = node.tagName ? spare.findIndex((element) => keyOf(element) === keyOf(node)) : -1;
    return at < 0 ? node : morph(spare.splice(at, 1)[0], node);
  });
  for (const node of [...old.childNodes]) if (!children.includes(node)) node.remove();
  children.forEach((node, at) => node === old.childNodes[at] || old.insertBefore(node, old.childNodes[at] ?? null));
  return old;
}

function show(markup) {
  const page = new DOMParser().parseFromString(markup, "text/html");
  for (const part of [...page.body.children]) morph(document.getElementById(part.id), part);
  for (const box of document.querySelectorAll("[type=checkbox]")) box.checked = box.defaultChecked;
  for (const list of document.querySelectorAll("select"))
    list.selectedIndex = list.querySelector("[selected]")?.index ?? 0;
  for (const field of document.querySelectorAll("textarea, input:not([type=checkbox], [type=file])"))
    if (field !== beingTyped && field.value !== field.defaultValue) field.value = field.defaultValue;
  document.documentElement.lang = words("lang");
}

async function refresh(key = "working") {
  history.replaceState(null, "", `#${choices}`);
  latest.abort();
  const { signal } = (latest = new AbortController());
  try {
    await busy(key, async () => show(await (await fetched(`view?${choices}`, { signal })).text()));
  } catch (error) {
    if (error.name !== "AbortError") complain(document.getElementById("words") ?? status, error.message);
  }
}

function chooseData(key) {
  forget(/^(?!lang|kept)/);
  set("data", key);
  if (choices.has("kept")) set("open", "kept"); // so that they are seen to stay
  return refresh("reading");
}

function sent(file) {
  return new Promise((resolve, reject) => {
    if (file.size > words("limit") * 1e6) return reject(new Error(words("large")));
    const request = new XMLHttpRequest();
    request.open("POST", `upload?${new URLSearchParams({ name: file.name, lang: words("lang") })}`);
    request.upload.onprogress = ({ loaded, total }) => (status.querySelector("progress").value = loaded / total || 0);
    request.onload = () => (request.status === 200 ? resolve(request.response) : reject(new Error(request.response)));
    request.onerror = () => reject(new Error(words("ended")));
    request.send(file);
  });
}

async function upload(input, file) {
  try {
    const key = await busy("reading", () => sent(file));
    const isAgain = file.name === document.getElementById(`name:${input.name}`)?.textContent; // and keeps its choices
    if (input.name === "data" && !isAgain) return chooseData(key);
    set(input.name, key);
    if (!isAgain) forget(OUTDATED[input.name]);
    return refresh("reading");
  } catch (error) {
    complain(input.closest("label"), error.message);
  }
}

async function download(button) {
  try {
    const name = button.dataset.download;
    const content = await busy("working", async () => (await fetched(`${name}?${choices}`)).blob());
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  } catch (error) {
    complain(button.parentElement, error.message);
  }
}

document.addEventListener("input", ({ target }) => (beingTyped = target));

document.addEventListener("change", ({ target }) => {
  const { name, type } = target;
  beingTyped = null;
  if (type === "file") return target.files.length && upload(target, target.files[0]).finally(() => (target.value = ""));
  if (name === "data") return chooseData(target.value);
  // A field also reports its text as it loses the focus.
  if (type !== "checkbox" && target.value === choices.get(name)) return;
  const others = choices.getAll(name).filter((value) => value !== target.value);
  set(name, type === "checkbox" ? [...others, target.checked ? target.value : ""] : target.value);
  if (target.closest("[data-builds]")) choices.delete("formula");
  forget(OUTDATED[name]);
  // An error stays beside the control that caused it, until that is changed.
  if (target.closest("#model-part") && !document.querySelector("#model-part .error"))
    set("blamed", target.closest("[data-builds]") ? "" : name);
  refresh(target.closest("#data-part") ? "reading" : "working");
});

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.download) download(button);
  if (!button?.dataset.set) return;
  for (const [name, values] of Object.entries(JSON.parse(button.dataset.set))) set(name, values);
  await refresh(button.closest("#data-part") ? "reading" : "working");
  document.getElementById(button.dataset.then)?.focus();
});

document.addEventListener("keydown", (event) => {
  if (event.target.id !== "formula" || event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  event.target.dispatchEvent(new Event("change", { bubbles: true }));
});

// Neither of these two events bubbles.
document.addEventListener("toggle", ({ target }) => {
  const name = target.dataset.open;
  if (!name || target.open === choices.has("open", name)) return;
  set("open", [...choices.getAll("open").filter((other) => other !== name), target.open ? name : ""]);
  refresh();
}, true);

document.addEventListener("error", ({ target }) => {
  if (target.tagName !== "IMG") return;
  target.hidden = true;
  fetched(target.src).catch((error) => {
    if (target.isConnected) complain(target, error.message);
    target.remove();
  });
}, true);

document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  const [file] = event.dataTransfer.files;
  if (!file) return;
  event.preventDefault();
  upload(event.target.closest("#predict-part")?.querySelector("[type=file]") ?? document.getElementById("upload"), file);
});

await refresh();
if (!choices.has("data") && words("start")) await chooseData(words("start"));
