// One session's prompt size at each call, with its evictions and cache misses marked.
panels.context = (section, { sessions }) => {
  const EVICTIONS = {
    compaction: "Compaction",
    prune: "Results pruned",
    inferred: "Unexplained fall",
    rewind: "Rewind",
  };
  const CAUSES = {
    expiry: "a pause outlasted the cache",
    "model change": "the model changed",
    compaction: "after a compaction",
    eviction: "after an eviction",
    other: "cause not recorded",
  };
  const chosen = sessionPicker(section, sessions, draw);

  function drawFigures(session, peak) {
    const figures = {
      "model calls": whole(session.call_count),
      "tokens at the peak": compact(peak),
      [session.eviction_count === 1 ? "eviction" : "evictions"]: whole(session.eviction_count),
      [session.miss_count === 1 ? "cache miss" : "cache misses"]: whole(session.miss_count),
      "extra cost of misses": dollars(session.miss_usd),
    };
    const figure = ([label, value]) =>
      element("div", {}, element("dt", {}, label), element("dd", {}, value));
    section.querySelector(".figures").replaceChildren(...Object.entries(figures).map(figure));
  }

  function draw() {
    const session = chosen();
    const { calls, tokens, evictions, misses, window_tokens: limit } = session;
    const peak = Math.max(...tokens);
    const sizes = new Map(calls.map((call, at) => [call, tokens[at]]));
    const marks = (rows, tone, symbol, size, describe) => ({
      mode: "markers",
      x: rows.map(([call]) => call),
      y: rows.map(([call]) => sizes.get(call)),
      hovertext: rows.map(describe),
      cliponaxis: false,
      marker: { symbol, size, color: colour(tone), line: { color: colour("card"), width: 1 } },
    });
    const traces = [
      {
        mode: "lines",
        x: calls,
        y: tokens,
        hovertext: calls.map((call, at) => lines(`Call ${call}`, counted(tokens[at], "token"))),
        fill: "tozeroy",
        fillcolor: colour("wash"),
        line: { color: colour("accent"), width: 2 },
      },
      marks(evictions, "good", "triangle-down", 17, ([call, kind, lost]) =>
        lines(`${EVICTIONS[kind] ?? kind} before call ${call}`, `${counted(lost, "token")} gone`),
      ),
      marks(misses, "bad", "circle", 9, ([call, cause, missed, usd]) =>
        lines(
          `Cache miss at call ${call}`,
          CAUSES[cause] ?? cause,
          `${counted(missed, "token")}, ${dollars(usd)} extra`,
        ),
      ),
    ];
    const entries = [
      ["line", "accent", "Context size"],
      ["wedge", "good", "Eviction"],
      ["dot", "bad", "Cache miss"],
    ];
    // A window far above the line would flatten it.
    if (limit && limit < 2 * peak) {
      const line = { color: colour("muted"), width: 1, dash: "dot" };
      const x = [calls[0], calls.at(-1)];
      traces.push({ mode: "lines", x, y: [limit, limit], line, hoverinfo: "skip" });
      entries.push(["dots", "muted", `Window of ${compact(limit)} tokens`]);
    }
    drawFigures(session, peak);
    legend(section, entries);
    plot(section, traces, {
      xaxis: countAxis("Model call", calls.at(-1) - calls[0]),
      yaxis: axis({ title: "Tokens", rangemode: "tozero", tickformat: "~s" }),
    });
  }
  return draw;
};
