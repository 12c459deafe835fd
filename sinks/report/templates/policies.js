// Each replay as a point of cost against missed needs, above a table of the same figures.
panels.policies = (section, { runs }) => {
  const missedShare = (run) => (run.needs ? run.missed / run.needs : 0);
  const tenths = (share) => `${(100 * share).toFixed(1)}%`;
  const sign = (share) => Math.sign(Math.round(1000 * share));
  const signed = (share) => ["−", "", "+"][sign(share) + 1] + tenths(Math.abs(share));
  const label = (run) => `${run.policy} ${run.variant}`.trim();
  const missed = (run) => `${whole(run.missed)} of ${whole(run.needs)}`;
  const tone = ({ change }) => ["good", "muted", "bad"][sign(change) + 1];

  function padded(values, least) {
    const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
    const span = Math.max(high - low, least);
    return [low - 0.1 * span, low + 1.12 * span];
  }

  // Puts each name on the first side of its point that is free. Crowded names are left to hover.
  function names(xRange, yRange) {
    const chart = section.querySelector(".chart");
    const [width, height] = [chart.clientWidth - 70, chart.clientHeight - 60];
    const scale = (value, [low, high], size) => (size * (value - low)) / (high - low);
    const points = runs.map((run) => [
      scale(missedShare(run), xRange, width),
      scale(run.change, yRange, height),
    ]);
    const taken = points.map(([x, y]) => ({ x, y, w: 5, h: 5 }));
    const overlap = (a, b) => Math.abs(a.x - b.x) < a.w + b.w && Math.abs(a.y - b.y) < a.h + b.h;
    const isCrowded = (at) =>
      points.some(
        ([x, y], other) => other !== at && Math.hypot(x - points[at][0], y - points[at][1]) < 7,
      );
    const isKey = (run) => ["recorded", "frugal"].includes(label(run));
    const inTurn = [...runs.entries()].sort(([, a], [, b]) => isKey(b) - isKey(a));
    return inTurn.flatMap(([at, run]) => {
      if (!isKey(run) && isCrowded(at)) return [];
      const text = tail(label(run), 32);
      const [[x, y], w, h] = [points[at], 3.4 * text.length, 7];
      const sides = [
        [w + 9, 0],
        [-w - 9, 0],
        [0, 16],
        [0, -16],
      ];
      const box = sides
        .map(([dx, dy]) => ({ x: x + dx, y: y + dy, w, h }))
        .find((b) => b.x > w - 8 && b.x + w < width && !taken.some((other) => overlap(b, other)));
      if (!box) return [];
      taken.push(box);
      const place = { x: missedShare(run), y: run.change, xshift: box.x - x, yshift: box.y - y };
      return { ...place, text: plain(text), showarrow: false, font: { color: colour("ink") } };
    });
  }

  function tableRow(run) {
    const meaning = run === runs.find(({ policy }) => policy === run.policy) && run.meaning;
    const cells = [
      [label(run), meaning ? element("small", {}, meaning) : null],
      [toned(element("b", { className: "outcome" }, signed(run.change)), tone(run))],
      [tenths(missedShare(run)), element("small", {}, missed(run))],
      [dollars(run.usd)],
      [whole(run.summaries)],
      [whole(run.sessions)],
    ];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, ...cell)));
  }

  section.querySelector("tbody").append(...runs.map(tableRow));
  return () => {
    const [x, y] = [runs.map(missedShare), runs.map((run) => run.change)];
    const [xRange, yRange] = [padded(x, 0.05), padded(y, 0.05)];
    const points = {
      mode: "markers",
      x,
      y,
      marker: {
        size: 11,
        color: runs.map(tone).map(colour),
        line: { color: colour("card"), width: 1 },
      },
      hovertext: runs.map((run) =>
        lines(
          run.policy,
          run.variant,
          `${signed(run.change)} in cost`,
          `${missed(run)} needs missed`,
        ),
      ),
    };
    plot(section, [points], {
      annotations: names(xRange, yRange),
      xaxis: axis({ title: "Needs missed", tickformat: ".1~%", range: xRange }),
      yaxis: axis({
        title: "Cost against recorded",
        tickformat: ".1~%",
        range: yRange,
        zeroline: true,
        zerolinecolor: colour("rest"),
      }),
    });
  };
};
