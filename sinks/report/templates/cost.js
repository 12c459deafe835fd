// Stacked bars by period, beside a ranking that is also their legend.
panels.cost = (section, { unit, splits }) => {
  const COLOURED = 7;
  const DAY_MS = 86_400_000;
  const UNITS = {
    day: { days: 1, ticks: "%-d %b", prefix: "" },
    week: { days: 7, ticks: "%-d %b<br>%Y", prefix: "Week of " },
    month: { days: 30, ticks: "%b<br>%Y", prefix: "Month from " },
    year: { days: 365, ticks: "%Y", prefix: "Year from " },
  };
  const { days, ticks, prefix } = UNITS[unit];
  const labels = Object.fromEntries(Object.keys(splits).map((name) => [name, `By ${name}`]));
  const split = choices(section, labels, draw);
  const tone = (rank) => (rank < COLOURED ? `series-${rank}` : "rest");

  function merged(series) {
    const periods = {};
    for (const [period, usd] of series.flatMap((one) => Object.entries(one.periods))) {
      periods[period] = (periods[period] ?? 0) + usd;
    }
    return periods;
  }

  function drawBars(series) {
    const totals = merged(series);
    const rest = { name: "the rest", periods: merged(series.slice(COLOURED)) };
    const bars = [...series.slice(0, COLOURED), rest].map(({ name, periods }, rank) => ({
      type: "bar",
      x: Object.keys(periods),
      y: Object.values(periods),
      width: 0.8 * days * DAY_MS,
      marker: { color: colour(tone(rank)), line: { width: 0 } },
      hovertext: Object.entries(periods).map(([period, usd]) =>
        lines(name, prefix + period, `${dollars(usd)} of ${dollars(totals[period])}`),
      ),
    }));
    const periods = Object.keys(totals).sort();
    section.querySelector(".chart").hidden = !periods.length;
    if (!periods.length) return;
    const [first, last] = [periods[0], periods.at(-1)].map(Date.parse);
    const isShort = last - first < 8 * days * DAY_MS;
    const tallest = Math.max(...Object.values(totals));
    const needsCents = tallest >= 0.1 && tallest < 10;
    const margin = (isShort ? 2 : 1) * days * DAY_MS;
    plot(section, bars, {
      barmode: "stack",
      xaxis: axis({
        type: "date",
        range: [first - margin, last + margin].map((ms) => new Date(ms).toISOString()),
        tickformat: ticks,
        tickangle: 0,
        showgrid: false,
        nticks: narrow.matches ? 5 : 9,
        tickvals: isShort ? periods : undefined,
      }),
      yaxis: axis({ title: `Cost per ${unit}`, tickformat: needsCents ? "$.2f" : "$,~f" }),
    });
  }

  function drawRanking(series) {
    const total = sum(series.map(({ usd }) => usd));
    const most = Math.max(...series.map(({ usd }) => usd));
    const rows = series.map(({ name, meaning, usd }, rank) =>
      rankedRow({
        name,
        detail: meaning,
        value: dollars(usd),
        remark: percent(usd / total),
        share: usd / most,
        tone: tone(rank),
      }),
    );
    const rest = rows.splice(COLOURED);
    if (rest.length) {
      const usd = sum(series.slice(COLOURED).map((one) => one.usd));
      const summary = element("summary", {}, `The rest, in grey: ${dollars(usd)}`);
      const details = element("details", {}, summary, element("ol", {}, ...rest));
      rows.push(element("li", { className: "fold" }, details));
    }
    section.querySelector(".ranking").replaceChildren(...rows);
  }

  function draw() {
    drawBars(splits[split()]);
    drawRanking(splits[split()]);
  }
  return draw;
};
