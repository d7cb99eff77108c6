// The tree of folders, and the search that takes its place while there is a query.

const MAX_RESULTS = 60;
/** A project with no more nodes than this shows its whole tree at first. */
const OPEN_TREE_NODES = 40;

const listedNodes = site.nodes.filter((node) => !node.hidden).sort(byName);
const tree = document.getElementById("tree");
const results = document.getElementById("results");
const searchBox = document.getElementById("search");

const newFolder = (name) => ({ name, folders: new Map(), nodes: [], size: 0 });
const rootFolder = newFolder("");

for (const node of listedNodes) {
  let folder = rootFolder;
  for (const name of node.folders) {
    if (!folder.folders.has(name)) folder.folders.set(name, newFolder(name));
    folder = folder.folders.get(name);
    folder.size += 1;
  }
  folder.nodes.push(node);
}

const folderContents = (folder) => [
  [...folder.folders.values()].sort(byName).map(folderElement),
  folder.nodes.map(nodeLink),
];

/** A folder's contents are drawn when it first opens. */
function folderElement(folder) {
  const summary = html("summary", {}, folder.name, html("small", {}, folder.size));
  const element = html("details", { toggle: () => element.open && folder.open() }, summary);
  folder.open = () => {
    if (element.children.length === 1) element.append(html("div", {}, folderContents(folder)));
    element.open = true;
  };
  if (listedNodes.length <= OPEN_TREE_NODES) folder.open();
  return element;
}

function revealInTree(node) {
  tree.querySelector("[aria-current]")?.removeAttribute("aria-current");
  if (!node || node.hidden) return;
  let folder = rootFolder;
  for (const name of node.folders) {
    folder = folder.folders.get(name);
    folder.open();
  }
  const link = tree.querySelector(`[href="${route("node", node.id)}"]`);
  link.setAttribute("aria-current", "page");
  link.scrollIntoView({ block: "nearest" });
}

const withoutTags = (description) => description.replace(/<[^>]*>/g, " ");

/** The places that a search looks in, best first. */
function searchFields(node) {
  node.searchFields ??= [
    ["", node.name],
    ["column", node.columns.map((column) => column.name).join("\n")],
    ["tag", node.tags.join("\n")],
    ["description", withoutTags([node, ...node.columns].map((it) => it.description).join("\n"))],
    ["SQL", node.source],
  ].map(([label, text]) => ({ label, text: text.toLowerCase() }));
  return node.searchFields;
}

/** The nodes that have every word of the query somewhere. */
function search(query) {
  const terms = query.split(/\s+/);
  const hits = listedNodes.flatMap((node) => {
    const fields = searchFields(node);
    const places = terms.map((term) => fields.findIndex((field) => field.text.includes(term)));
    if (places.includes(-1)) return [];
    const worst = Math.max(...places);
    return { node, place: fields[worst].label, rank: worst * 1000 + (worst === 0 ? node.name.length : 0) };
  });
  return hits.sort((a, b) => a.rank - b.rank);
}

function showResults() {
  const query = searchBox.value.trim().toLowerCase();
  tree.hidden = query !== "";
  results.hidden = query === "";
  const hits = query ? search(query) : [];
  const links = hits.slice(0, MAX_RESULTS).map((hit) => fill(nodeLink(hit.node), {}, [html("small", {}, hit.place)]));
  const more = hits.length > MAX_RESULTS ? `, the first ${MAX_RESULTS} shown` : "";
  results.replaceChildren(note(plural(hits.length, "result"), more), ...links);
}

function startSidebar() {
  document.getElementById("project").textContent = site.project;
  fill(tree, {}, folderContents(rootFolder));
  rootFolder.folders.get("models")?.open();
  searchBox.addEventListener("input", showResults);
  searchBox.addEventListener("keydown", (event) => event.key === "Enter" && results.querySelector("a")?.click());
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === searchBox) return;
    event.preventDefault();
    searchBox.select();
  });
}
