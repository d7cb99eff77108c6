// Shows the view that the address names.

/** The parts of `#/view/id`. The links that dbt's own site has, `#!/model/id`, name a node. */
function currentRoute() {
  const [, bang, view = "", id = ""] = location.hash.match(/^#(!?)\/?([^/]*)\/?([^#?]*)/) ?? [];
  try {
    return { view: bang ? id && "node" : view, id: decodeURIComponent(id) };
  } catch {
    return { view, id };
  }
}

function contentOf(view, id, node) {
  if (view === "") return overviewView();
  if (view === "run") return runView();
  if (view === "folder") return folderLineageView(id);
  if (view === "lineage" && id === "") return projectLineageView();
  if (view === "lineage") return node && focusedLineageView(node);
  return node && nodeView(node);
}

function show() {
  const { view, id } = currentRoute();
  const node = nodesById.get(id);
  const tab = `#/${view === "folder" ? "lineage" : view}`;
  const content = contentOf(view, id, node) ?? [
    html("h1", {}, "Not found"),
    note("The project has nothing at this address."),
  ];
  const main = document.querySelector("main");
  main.replaceChildren(html("article", { class: tab === "#/lineage" && "fills" }, content));
  main.scrollTo(0, 0);
  for (const link of document.querySelectorAll("#views a")) link.ariaCurrent = link.hash === tab ? "page" : null;
  document.title = node ? `${node.name} · ${site.project}` : site.project;
  revealInTree(node);
}

startSidebar();
show();
window.addEventListener("hashchange", show);
