// One session's reference graph as arcs, with a lane for each file.
panels.graph = (section, { sessions }) => {
  const LANE_PX = 34;
  const ARC_STEPS = 12;
  const KINDS = {
    file_discovery: { tone: "series-2", label: "Found, then read", ends: ["search", "read"] },
    file_reread: { tone: "series-1", label: "Read again", ends: ["read", "read"] },
    edit_basis: { tone: "series-0", label: "Edit of lines read", ends: ["read", "write"] },
    file_rewrite: { tone: "rest", label: "Next write", ends: ["read", "write"] },
  };
  const NODES = {
    search: { symbol: "diamond-open", shape: "diamond", label: "Search" },
    read: { symbol: "circle-open", shape: "ring", label: "Read" },
    write: { symbol: "square", shape: "speck", label: "Write" },
  };
  const chosen = sessionPicker(section, sessions, draw);

  // Longer arcs rise higher, so that those with a common end stay apart.
  function arcs(edges, span, tone, dash) {
    const [x, y] = [[], []];
    for (const [lane, , from, to] of edges) {
      const height = 0.1 + 0.75 * ((to - from) / span) ** 0.4;
      for (let step = 0; step <= ARC_STEPS; step++) {
        const angle = (Math.PI * step) / ARC_STEPS;
        x.push(from + ((to - from) * (1 - Math.cos(angle))) / 2);
        y.push(lane - height * Math.sin(angle));
      }
      x.push(null);
      y.push(null);
    }
    const line = { color: colour(tone), width: 1.4, dash, shape: "spline" };
    return { mode: "lines", x, y, line, hoverinfo: "skip" };
  }

  function nodes({ edges, paths, axis: unit }, op) {
    const found = new Map();
    for (const [lane, kind, from, to, wasEvicted] of edges) {
      const { ends, label } = KINDS[kind];
      const origin = `${label}: from ${whole(from)}${wasEvicted ? ", since evicted" : ""}`;
      [from, to].forEach((moment, end) => {
        if (ends[end] !== op) return;
        const key = `${lane} ${moment}`;
        if (!found.has(key)) found.set(key, { lane, moment, origins: new Set() });
        if (end) found.get(key).origins.add(origin);
      });
    }
    const points = [...found.values()];
    const describe = ({ lane, moment, origins }) => {
      const what = `${NODES[op].label} at ${unit.toLowerCase()} ${whole(moment)}`;
      return lines(paths[lane], what, ...[...origins].slice(0, 4));
    };
    return {
      mode: "markers",
      x: points.map((point) => point.moment),
      y: points.map((point) => point.lane),
      hovertext: points.map(describe),
      marker: { symbol: NODES[op].symbol, size: op === "write" ? 5 : 7, color: colour("ink") },
    };
  }

  // A file's name, with its folder if another lane has the same name.
  function laneNames(paths) {
    const ending = (path, parts) => path.split("/").slice(-parts).join("/");
    const isShared = (path) => paths.filter((p) => ending(p, 1) === ending(path, 1)).length > 1;
    if (!narrow.matches) return paths.map((path) => pathTail(path, 38));
    return paths.map((path) => tail(ending(path, isShared(path) ? 2 : 1), 16));
  }

  function draw() {
    const session = chosen();
    const { edges, paths } = session;
    const moments = edges.flatMap(([, , from, to]) => [from, to]);
    const span = Math.max(1, Math.max(...moments) - Math.min(...moments));
    const links = Object.entries(KINDS)
      .reverse()
      .flatMap(([kind, { tone }]) => {
        const ofKind = edges.filter((edge) => edge[1] === kind);
        return [
          arcs(
            ofKind.filter((edge) => !edge[4]),
            span,
            tone,
            "solid",
          ),
          arcs(
            ofKind.filter((edge) => edge[4]),
            span,
            tone,
            "dot",
          ),
        ];
      });
    section.querySelector(".chart").style.height = `${80 + LANE_PX * paths.length}px`;
    plot(section, [...links, ...Object.keys(NODES).map((op) => nodes(session, op))], {
      xaxis: countAxis(session.axis, span),
      yaxis: axis({
        range: [paths.length - 0.6, -1],
        tickvals: paths.map((_, lane) => lane),
        ticktext: laneNames(paths).map(plain),
      }),
    });
  }

  legend(section, [
    ...Object.values(NODES).map(({ shape, label }) => [shape, "ink", label]),
    ...Object.values(KINDS).map(({ tone, label }) => ["line", tone, label]),
    ["dots", "muted", "Evicted in between"],
  ]);
  return draw;
};
