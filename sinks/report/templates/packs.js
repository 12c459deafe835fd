// Each session's packs as one bar, split into what deltas still send and what they save.
panels.packs = (section, { sessions }) => {
  const BAR_PX = 34;
  const rows = sessions.map((_, row) => row);

  function bars(tone, tokensOf) {
    return {
      type: "bar",
      orientation: "h",
      y: rows,
      x: sessions.map(tokensOf),
      width: 0.6,
      marker: { color: colour(tone), line: { width: 0 } },
      hovertext: sessions.map(({ project, name, packs, whole_tokens, saved_tokens }) =>
        lines(
          project,
          `Session ${name}, ${counted(packs, "pack")} after the first`,
          `${whole(saved_tokens)} of ${counted(whole_tokens, "token")} can be saved`,
        ),
      ),
    };
  }

  legend(section, [
    ["square", "series-0", "What deltas must send"],
    ["square", "series-2", "What they can save"],
  ]);
  return () => {
    const label = ({ project, name }) => (narrow.matches ? name : `${tail(project, 28)} · ${name}`);
    const traces = [
      bars("series-0", (session) => session.whole_tokens - session.saved_tokens),
      bars("series-2", (session) => session.saved_tokens),
    ];
    section.querySelector(".chart").style.height = `${70 + BAR_PX * sessions.length}px`;
    plot(section, traces, {
      barmode: "stack",
      xaxis: axis({ title: "Tokens", tickformat: "~s" }),
      yaxis: axis({
        range: [sessions.length - 0.5, -0.5],
        showgrid: false,
        tickvals: rows,
        ticktext: sessions.map(label).map(plain),
      }),
    });
  };
};
