// The lineage graph: which nodes to draw, their layout by dagre, and panning and zooming.

/** More than this is neither quick to lay out nor possible to read. */
const MAX_BOXES = 100;
const MAX_EDGES = 250;
const BOX_HEIGHT = 46;
const MAX_LABEL = 40;

/** The nodes up to `depth` steps upstream and downstream of `focus`, nearest first. */
function relatives(focus, depth) {
  const found = new Set([focus]);
  const step = (layer, side) =>
    layer.flatMap((node) => node[side]).filter((node) => !found.has(node) && found.add(node));
  let [up, down] = [[focus], [focus]];
  for (let level = 0; level < depth && up.length + down.length > 0; level++) {
    [up, down] = [step(up, "parents"), step(down, "children")];
  }
  return [...found];
}

/** One stand-in for each folder, cut to `depth` levels, that depends on whatever its nodes depend on. */
function folderNodes(depth) {
  const pathOf = (node) => node.folders.slice(0, depth).join("/");
  const folders = new Map();
  for (const node of site.nodes) {
    const path = pathOf(node);
    if (!folders.has(path)) folders.set(path, { id: path, name: path, kind: "folder", members: [] });
    folders.get(path).members.push(node);
  }
  for (const folder of folders.values()) {
    const parents = folder.members.flatMap((node) => node.parents).map((parent) => folders.get(pathOf(parent)));
    folder.parents = [...new Set(parents)].filter((parent) => parent !== folder);
  }
  return [...folders.values()];
}

/** The first of `nodes` that can be drawn, and the edges between them. */
function drawable(nodes) {
  const edgesOf = (some) => {
    const shown = new Set(some);
    return some.flatMap((child) =>
      child.parents.filter((parent) => shown.has(parent)).map((parent) => [parent, child]),
    );
  };
  const shown = nodes.slice(0, MAX_BOXES);
  while (edgesOf(shown).length > MAX_EDGES) shown.pop();
  return { shown, edges: edgesOf(shown) };
}

const boxLabel = (node) => (node.name.length > MAX_LABEL ? `${node.name.slice(0, MAX_LABEL - 1)}…` : node.name);
const boxCaption = (node) => (node.members ? plural(node.members.length, "node") : words(flavor(node)));
const ruler = document.createElement("canvas").getContext("2d");

function layOut(nodes, edges) {
  ruler.font = `600 13px ${getComputedStyle(document.body).fontFamily}`;
  const layout = new dagre.graphlib.Graph().setGraph({
    rankdir: "LR",
    nodesep: 14,
    ranksep: 48,
    marginx: 20,
    marginy: 20,
  });
  for (const node of nodes) {
    const width = Math.max(ruler.measureText(boxLabel(node)).width, boxCaption(node).length * 6) + 32;
    layout.setNode(`:${node.id}`, { width, height: BOX_HEIGHT });
  }
  for (const [parent, child] of edges) layout.setEdge(`:${parent.id}`, `:${child.id}`, {});
  dagre.layout(layout);
  return {
    size: layout.graph(),
    box: (node) => layout.node(`:${node.id}`),
    bends: (parent, child) => layout.edge(`:${parent.id}`, `:${child.id}`).points.slice(1, -1),
  };
}

/** A curve from the right of one box to the left of another, through the bends that keep it clear of the rest. */
function edgePath(from, bends, to) {
  const points = [
    { x: from.x + from.width / 2, y: from.y },
    ...(bends.length > 1 ? bends : []),
    { x: to.x - to.width / 2, y: to.y },
  ];
  const curves = points.slice(1).map((point, index) => {
    const middle = (points[index].x + point.x) / 2;
    return `C${middle},${points[index].y} ${middle},${point.y} ${point.x},${point.y}`;
  });
  return `M${points[0].x},${points[0].y}${curves.join("")}`;
}

function boxElement(node, box, attributes) {
  const element = svg(
    "a",
    {
      ...attributes,
      "data-flavor": flavor(node),
      transform: `translate(${box.x - box.width / 2},${box.y - BOX_HEIGHT / 2})`,
    },
    svg("title", {}, node.name),
    svg("rect", { class: "frame", width: box.width, height: BOX_HEIGHT, rx: 8 }),
    svg("rect", { class: "stripe", x: 8, y: 10, width: 3, height: BOX_HEIGHT - 20, rx: 1.5 }),
    svg("text", { class: "label", x: 19, y: 20 }, boxLabel(node)),
    svg("text", { class: "caption", x: 19, y: 35 }, boxCaption(node)),
  );
  if (node.color && CSS.supports("color", node.color)) element.style.setProperty("--flavor", node.color);
  return element;
}

/** Draws `nodes`, each as a link to `linkTo(node)`. */
function lineageGraph(nodes, { focus, linkTo, fillsPage }) {
  const { shown, edges } = drawable(nodes);
  const layout = layOut(shown, edges);
  const paths = edges.map(([parent, child]) =>
    svg("path", { class: "edge", d: edgePath(layout.box(parent), layout.bends(parent, child), layout.box(child)) }),
  );
  const light = (node) => paths.forEach((path, index) => path.classList.toggle("lit", edges[index].includes(node)));
  const boxes = shown.map((node) =>
    boxElement(node, layout.box(node), {
      class: node === focus ? "box focus" : "box",
      href: linkTo(node),
      pointerenter: () => light(node),
      pointerleave: () => light(focus),
    }),
  );
  light(focus);

  const arrow = svg(
    "marker",
    {
      id: "arrow",
      viewBox: "0 0 8 8",
      refX: 8,
      refY: 4,
      markerWidth: 7,
      markerHeight: 7,
      markerUnits: "userSpaceOnUse",
      orient: "auto",
    },
    svg("path", { d: "M0,0 8,4 0,8z" }),
  );
  const scene = svg("g", {}, paths, boxes);
  const canvas = svg("svg", { "aria-label": "Lineage graph" }, svg("defs", {}, arrow), scene);
  if (!fillsPage) canvas.style.height = `${Math.min(Math.max(layout.size.height, 110), 360)}px`;
  const controls = camera(canvas, scene, layout.size, focus && layout.box(focus), fillsPage);
  const cut =
    shown.length < nodes.length &&
    note(`Showing ${shown.length} of ${plural(nodes.length, "node")}. Pick one to see its own lineage.`);
  return html("div", { class: fillsPage ? "card graph fills" : "card graph" }, canvas, controls, cut);
}

/** Lets the user drag and zoom the scene, and returns the buttons for it. */
function camera(canvas, scene, size, focusBox, zoomsOnWheel) {
  const READABLE_SCALE = 0.6;
  let view = { x: 0, y: 0, scale: 1 };
  let dragged = 0;
  function move(next) {
    view = next;
    scene.setAttribute("transform", `translate(${view.x},${view.y}) scale(${view.scale})`);
  }
  function center(point, scale) {
    move({ x: canvas.clientWidth / 2 - point.x * scale, y: canvas.clientHeight / 2 - point.y * scale, scale });
  }
  const wholeScale = () => Math.min(canvas.clientWidth / size.width, canvas.clientHeight / size.height, 1);
  const fit = () => center({ x: size.width / 2, y: size.height / 2 }, wholeScale());
  function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const scale = Math.min(Math.max(view.scale * factor, 0.05), 3);
    move({ x: x - ((x - view.x) * scale) / view.scale, y: y - ((y - view.y) * scale) / view.scale, scale });
  }
  fill(
    canvas,
    {
      pointerdown: () => (dragged = 0),
      pointermove: (event) => {
        if (event.buttons !== 1) return;
        dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
        move({ ...view, x: view.x + event.movementX, y: view.y + event.movementY });
      },
      dragstart: (event) => event.preventDefault(),
      click: (event) => event.detail > 0 && dragged > 4 && event.preventDefault(),
      wheel: (event) => {
        if (!zoomsOnWheel && !event.ctrlKey) return;
        event.preventDefault();
        const frame = canvas.getBoundingClientRect();
        zoom(Math.exp(-event.deltaY / 400), event.clientX - frame.left, event.clientY - frame.top);
      },
    },
    [],
  );
  // The canvas has a size only once it is in the document.
  queueMicrotask(() => (focusBox && wholeScale() < READABLE_SCALE ? center(focusBox, READABLE_SCALE) : fit()));

  const button = (text, label, click) => html("button", { type: "button", "aria-label": label, click }, text);
  return html(
    "div",
    { class: "switcher zoom" },
    button("−", "Zoom out", () => zoom(1 / 1.3)),
    button("+", "Zoom in", () => zoom(1.3)),
    button("Fit", "Fit to the frame", fit),
  );
}

const focusLink = (node) => route(node.members ? "folder" : "lineage", node.id);
const lineageHeader = (title, ...rest) => html("header", { class: "toolbar" }, html("h1", {}, title), rest);
const deepestFolder = site.nodes.reduce((depth, node) => Math.max(depth, node.folders.length), 1);

/** The whole project: its nodes if they are few, and otherwise its folders. */
function projectLineageView() {
  if (site.nodes.length === 0) return [lineageHeader("Lineage"), note("This project has no models yet.")];
  let nodes = site.nodes;
  for (let depth = deepestFolder; depth > 0 && drawable(nodes).shown.length < nodes.length; depth--)
    nodes = folderNodes(depth);
  const hint =
    nodes === site.nodes ? "Click a node to focus on it." : "Click a folder to open it, or search for a model.";
  return [lineageHeader("Lineage", note(hint)), lineageGraph(nodes, { linkTo: focusLink, fillsPage: true })];
}

function folderLineageView(path) {
  const nodes = site.nodes.filter((node) => `${node.folders.join("/")}/`.startsWith(`${path}/`));
  if (nodes.length === 0) return null;
  return [
    lineageHeader(path, html("a", { href: "#/lineage" }, "Whole project")),
    lineageGraph(nodes, { linkTo: focusLink, fillsPage: true }),
  ];
}

const DEPTHS = { "1 step": 1, "2 steps": 2, "3 steps": 3, All: Infinity };
let chosenDepth = "All";

function focusedLineageView(focus) {
  const holder = html("div", { class: "fills" });
  const linkTo = (node) => route(node === focus ? "node" : "lineage", node.id);
  const depths = switcher(Object.keys(DEPTHS), chosenDepth, (label) => {
    chosenDepth = label;
    holder.replaceChildren(lineageGraph(relatives(focus, DEPTHS[label]), { focus, linkTo, fillsPage: true }));
  });
  const links = [
    html("a", { href: route("node", focus.id) }, "Details"),
    html("a", { href: "#/lineage" }, "Whole project"),
  ];
  return [lineageHeader(focus.name, links, depths), holder];
}
