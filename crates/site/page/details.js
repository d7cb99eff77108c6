// The overview of the project, and the page of one node.

const SQL_KEYWORDS =
  "all and as asc between by case cast cross desc distinct else end except exists false from full group having in " +
  "inner intersect interval is join left like limit not null on or order outer over partition qualify right select " +
  "then true union using values when where window with";

const CODE_TOKENS = new RegExp(
  [
    String.raw`(?<comment>--.*|/\*[^]*?\*/|\{#[^]*?#\})`,
    String.raw`(?<jinja>\{\{[^]*?\}\}|\{%[^]*?%\})`,
    String.raw`(?<string>'[^'\n]*')`,
    String.raw`"[^"\n]*"`,
    String.raw`\b(?<keyword>${SQL_KEYWORDS.replaceAll(" ", "|")})\b`,
  ].join("|"),
  "gi",
);

function highlighted(code) {
  const parts = [];
  let end = 0;
  for (const match of code.matchAll(CODE_TOKENS)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    parts.push(code.slice(end, match.index), html("span", { class: kind }, match[0]));
    end = match.index + match[0].length;
  }
  return html("code", {}, parts, code.slice(end));
}

function codeSection(node) {
  const block = html("pre", { class: "card" });
  const versions = node.compiled ? { Source: node.source, Compiled: node.compiled } : { Source: node.source };
  const tabs = switcher(Object.keys(versions), "Source", (label) =>
    block.replaceChildren(highlighted(versions[label])),
  );
  return section(["Code", tabs], block);
}

const keyOf = (incremental) => (incremental.key.length > 0 ? html("code", {}, incremental.key.join(", ")) : "none");

function verifyResult({ verified }) {
  if (!verified) return html("span", { class: "plain" }, "not verified yet");
  return [
    badge(verified.passed ? "pass" : "fail", verified.summary),
    verified.at && html("small", {}, dateAndTime(verified.at)),
  ];
}

const incrementalSection = (incremental) =>
  html(
    "div",
    { class: "card incremental" },
    facts([
      ["Strategy", html("code", {}, incremental.strategy)],
      ["Unique key", keyOf(incremental)],
      ["On schema change", html("code", {}, incremental.on_schema_change)],
      ["Last verify", verifyResult(incremental)],
    ]),
  );

function columnsSection(node) {
  const testsOf = (column) =>
    node.tests.filter((test) => test.column?.replaceAll('"', "").toLowerCase() === column.name.toLowerCase());
  const rows = node.columns.map((column) => [
    html("code", {}, column.name),
    html("code", { class: "plain" }, column.data_type?.toLowerCase()),
    prose(column.description),
    testsOf(column).map((test) => badge(test.status, test.check)),
  ]);
  return section("Columns", table(["Column", "Type", "Description", "Tests"], rows));
}

function testsSection(node) {
  const result = (test) => (test.failures > 0 ? `${test.status}, ${plural(test.failures, "row")}` : test.status);
  const rows = node.tests.map((test) => [
    html("span", { class: "long" }, test.name),
    test.check,
    html("code", {}, test.column),
    test.status ? badge(test.status, result(test)) : html("span", { class: "plain" }, "not run"),
  ]);
  return section("Tests", table(["Test", "Kind", "Column", "Last run"], rows));
}

function lineageSection(node) {
  const near = relatives(node, 2);
  const nodes = near.length <= 12 ? near : relatives(node, 1);
  const graph = lineageGraph(nodes, { focus: node, linkTo: (other) => route("node", other.id) });
  return section(["Lineage", html("a", { href: route("lineage", node.id) }, "Open the full graph")], graph);
}

function nodeView(node) {
  const kind = html(
    "span",
    { class: "badge kind", "data-flavor": flavor(node) },
    words([node.materialized, node.kind].filter(Boolean).join(" ")),
  );
  const tags = node.tags.map((tag) => badge(null, `#${tag}`));
  return [
    html("header", { class: "toolbar" }, html("h1", {}, node.name), kind, node.status && badge(node.status), tags),
    node.description ? prose(node.description) : note("No description yet."),
    facts(node.facts),
    node.incremental && incrementalSection(node.incremental),
    node.parents.length + node.children.length > 0 && lineageSection(node),
    node.columns.length > 0 && columnsSection(node),
    node.tests.length > 0 && testsSection(node),
    node.source !== "" && codeSection(node),
  ];
}

function overviewView() {
  const MAX_ROWS = 200;
  const count = (kind) => site.nodes.filter((node) => node.kind === kind).length;
  const tests = new Set(site.nodes.flatMap((node) => node.tests.map((test) => test.name))).size;
  const totals = [
    ...["model", "source", "seed", "snapshot", "exposure"].map((kind) => [kind, count(kind)]),
    ["test", tests],
  ];
  const tile = ([kind, total]) =>
    html("div", { class: "card" }, html("b", {}, total.toLocaleString()), total === 1 ? kind : `${kind}s`);

  const hasDrift = (node) => node.incremental.verified?.passed === false;
  const incrementals = listedNodes.filter((node) => node.incremental).sort((a, b) => hasDrift(b) - hasDrift(a));
  const row = (node) => [
    nodeLink(node),
    html("code", {}, node.incremental.strategy),
    keyOf(node.incremental),
    verifyResult(node.incremental),
  ];
  return [
    html("h1", {}, site.project),
    note(`On ${site.adapter}. Generated ${dateAndTime(site.generatedAt)}.`),
    html("div", { class: "tiles" }, totals.filter(([, total]) => total > 0).map(tile)),
    site.overview && prose(site.overview),
    site.run &&
      section(["Last run", html("a", { href: "#/run" }, "Open the timeline")], html("p", {}, runBadges(site.run))),
    incrementals.length > 0 &&
      section(
        "Incremental models",
        table(["Model", "Strategy", "Unique key", "Last verify"], incrementals.slice(0, MAX_ROWS).map(row)),
        incrementals.length > MAX_ROWS &&
          note(`Showing ${MAX_ROWS} of ${incrementals.length.toLocaleString()}, those with drift first.`),
      ),
  ];
}
