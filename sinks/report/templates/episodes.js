// A list of episodes, narrowed by outcome and by a search in which every word must be found.
panels.episodes = (section, { outcomes, episodes }) => {
  const PAGE = 10;
  const OUTCOMES = {
    success: "Success",
    partial: "Partial",
    failure: "Failure",
    unknown: "Unknown",
  };
  const ORDERS = {
    dearest: () => 0, // they come in this order
    newest: (a, b) => (b.ended ?? "").localeCompare(a.ended ?? ""),
    longest: (a, b) => (b.secs ?? -1) - (a.secs ?? -1),
  };
  const [search, order, more] = ["input", "select", ".more"].map((s) => section.querySelector(s));
  const searched = new Map(
    episodes.map((e) => [
      e,
      [e.task, e.project, e.agent, e.session, ...e.files].join(" ").toLowerCase(),
    ]),
  );
  let shown = PAGE;

  function tally(key, name, rows) {
    const priced = rows.map((row) => row.usd).filter((usd) => usd != null);
    const count = whole(sum(rows.map((row) => row.count)));
    const figures = priced.length ? `${count} · ${dollars(sum(priced))}` : count;
    return [element("span", { className: `outcome ${key}` }, name), element("small", {}, figures)];
  }

  function duration(secs) {
    if (secs < 90) return `${secs}\u00a0s`;
    return secs < 5400 ? `${Math.round(secs / 60)}\u00a0min` : `${(secs / 3600).toFixed(1)}\u00a0h`;
  }

  function row(episode) {
    const { task, outcome, files, calls, secs } = episode;
    const title = task ?? `Episode of session ${episode.session}`;
    const where = [
      episode.project,
      episode.agent,
      episode.ended,
      secs == null ? "" : duration(secs),
    ];
    const summary = element(
      "summary",
      {},
      element("span", { className: `outcome ${outcome}` }, OUTCOMES[outcome]),
      element(
        "div",
        {},
        element("span", { className: "task" }, title || "Work before any prompt"),
        element("small", {}, where.filter(Boolean).join(" · ")),
      ),
      element("b", {}, calls === 0 ? "no calls" : dollars(episode.usd)),
    );
    const work = [
      calls == null ? "" : counted(calls, "model call"),
      `${counted(episode.actions, "action")} (${whole(episode.failed)} failed)`,
      `session ${episode.session}`,
    ];
    const unlisted = episode.file_count - files.length;
    const body = element(
      "div",
      {},
      episode.evidence ? element("p", {}, `Why this outcome: ${episode.evidence}`) : null,
      element("p", {}, work.filter(Boolean).join(" · ")),
      ...files.map((path) => element("code", {}, path)),
      unlisted ? `and ${counted(unlisted, "more file")}` : null,
    );
    return element("details", {}, summary, body);
  }

  function list(count) {
    shown = count;
    const words = search.value.toLowerCase().split(/\s+/);
    const found = episodes
      .filter((episode) => ["all", episode.outcome].includes(outcome()))
      .filter((episode) => words.every((word) => searched.get(episode).includes(word)))
      .sort(ORDERS[order.value]);
    section.querySelector(".episodes").replaceChildren(...found.slice(0, shown).map(row));
    section.querySelector("[role=status]").textContent = found.length
      ? `${whole(Math.min(shown, found.length))} of ${counted(found.length, "episode")}`
      : "No episode matches. Try fewer words, or another outcome.";
    more.hidden = found.length <= shown;
  }

  const labels = { all: tally("all", "All", outcomes) };
  for (const [key, name] of Object.entries(OUTCOMES)) {
    labels[key] = tally(
      key,
      name,
      outcomes.filter((row) => row.outcome === key),
    );
  }
  const outcome = choices(section, labels, () => list(PAGE));
  search.oninput = order.onchange = () => list(PAGE);
  more.onclick = () => list(shown + 4 * PAGE);
  list(PAGE);
  return () => {}; // the style sheet follows the theme and the width by itself
};
