// The project's data, and the helpers that turn it into elements. Text is always set as text.

const site = JSON.parse(document.getElementById("data").textContent);
const nodesById = new Map(site.nodes.map((node) => [node.id, node]));

for (const node of site.nodes) node.children = [];
for (const node of site.nodes) {
  node.parents = [...new Set(node.parents)].flatMap((id) => nodesById.get(id) ?? []);
  for (const parent of node.parents) parent.children.push(node);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child);
  }
  return element;
}

/** An HTML element. An attribute that is a function listens for the event of its name. */
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A description. This is the one place that takes HTML, which was made harmless when the page was written. */
function prose(description) {
  const element = html("div", { class: "prose" });
  element.innerHTML = description;
  return element;
}

const route = (view, id) => `#/${view}/${encodeURIComponent(id)}`;

/** What decides a node's colour: a model's materialization, or else its kind. */
const flavor = (node) => node.materialized ?? node.kind;

const words = (name) => name.replaceAll("_", " ");

const plural = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

const dateAndTime = (text) => new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

const byName = (a, b) => a.name.localeCompare(b.name);

const nodeLink = (node) =>
  html(
    "a",
    { class: "node-link", href: route("node", node.id), "data-flavor": flavor(node), title: node.name },
    node.name,
  );

const badge = (status, text = status) => html("span", { class: "badge", "data-status": status }, text);

const section = (title, ...content) => html("section", {}, html("h2", {}, title), content);

const note = (...content) => html("p", { class: "note" }, content);

function table(headings, rows) {
  const head = html(
    "tr",
    {},
    headings.map((heading) => html("th", {}, heading)),
  );
  const body = rows.map((cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html("td", {}, cell)),
    ),
  );
  return html("div", { class: "card scrolls" }, html("table", {}, html("thead", {}, head), html("tbody", {}, body)));
}

const facts = (pairs) =>
  html(
    "dl",
    { class: "facts" },
    pairs.map(([label, value]) => html("div", {}, html("dt", {}, label), html("dd", {}, value))),
  );

/** Buttons of which one is pressed. `choose` is called with the first choice at once, and then on each click. */
function switcher(labels, first, choose) {
  const buttons = labels.map((label) => html("button", { type: "button", click: () => press(label) }, label));
  function press(label) {
    buttons.forEach((button) => button.setAttribute("aria-pressed", button.textContent === label));
    choose(label);
  }
  press(first);
  return html("div", { class: "switcher" }, buttons);
}
