// The last run: a lane of bars for each thread, and the critical path.

const MAX_PATH_ROWS = 200;

const barName = (bar) =>
  nodesById.has(bar.id) ? nodeLink(nodesById.get(bar.id)) : html("span", { class: "plain long" }, bar.name);

const runBadges = (run) => run.counts.map(([status, count]) => badge(status, `${count.toLocaleString()} ${status}`));

function lanes(bars, length) {
  const percent = (seconds) => `${(100 * seconds) / length}%`;
  const barElement = (bar) =>
    html(
      "a",
      {
        class: bar.critical ? "bar critical" : "bar",
        href: nodesById.has(bar.id) && route("node", bar.id),
        "data-status": bar.status,
        title: `${bar.name}: ${bar.status}, ${duration(bar.seconds)}`,
        style: `left:${percent(bar.start)};width:${percent(bar.seconds)}`,
      },
      bar.seconds > length / 30 && html("span", {}, bar.name),
    );
  const threads = [...new Set(bars.map((bar) => bar.thread))].sort((a, b) =>
    a.localeCompare(b, "en", { numeric: true }),
  );
  const lane = (label, content, kind) =>
    html("div", { class: kind }, html("span", {}, label), html("div", {}, content));
  const ticks = [0, 1, 2, 3, 4].map((quarter) => html("span", {}, duration((length * quarter) / 4)));
  return html(
    "div",
    { class: "card timeline" },
    threads.map((thread) =>
      lane(thread.replace(" (worker)", ""), bars.filter((bar) => bar.thread === thread).map(barElement), "lane"),
    ),
    lane("", ticks, "lane axis"),
  );
}

function criticalPath(path, total) {
  const share = (bar) => {
    const percent = Math.round((100 * bar.seconds) / total) || 0;
    return [html("span", { class: "share", style: `width:${2 * percent}px` }), html("small", {}, ` ${percent}%`)];
  };
  const slowest = new Set([...path].sort((a, b) => b.seconds - a.seconds).slice(0, MAX_PATH_ROWS));
  const rows = path
    .filter((bar) => slowest.has(bar))
    .map((bar) => [barName(bar), duration(bar.start), duration(bar.seconds), share(bar)]);
  return section(
    "Critical path",
    note("The slowest chain of nodes that wait for each other. More threads cannot make the run shorter than this."),
    table(["Node", "Started at", "Took", "Share"], rows),
    slowest.size < path.length && note(`Showing the slowest ${slowest.size} of its ${plural(path.length, "node")}.`),
  );
}

function runView() {
  const { run } = site;
  const title = html("h1", {}, "Last run");
  if (!run || run.bars.length === 0)
    return [title, note("Nothing has run yet. Run `dbt build`, and generate the docs again.")];
  const length = run.bars.reduce((end, bar) => Math.max(end, bar.start + bar.seconds), 0.001);
  const path = run.bars.filter((bar) => bar.critical);
  const pathLength = path.reduce((sum, bar) => sum + bar.seconds, 0);
  return [
    html("header", { class: "toolbar" }, title, runBadges(run)),
    facts([
      ["Command", `dbt ${run.command}`],
      ["Started", dateAndTime(run.started_at)],
      ["Took", duration(length)],
      ["Critical path", duration(pathLength)],
    ]),
    section("Timeline", lanes(run.bars, length), note("Solid bars are on the critical path.")),
    criticalPath(path, pathLength),
  ];
}
