// A treemap of projects, folders and files, beside the leading files of the part in view.
panels.files = (section, { total, projects, files }) => {
  const RANKED = 9;
  const BAND_STARTS = [1, 4, 9, 16, 31];
  const BAND_NAMES = ["1–3 reads", "4–8", "9–15", "16–30", "31 or more"];
  const MEASURES = {
    usd: { label: "Cost of carrying", format: dollars },
    reads: { label: "Reads", format: (reads) => counted(reads, "read") },
    tokens: { label: "Tokens read", format: (tokens) => `${compact(tokens)} tokens` },
  };
  const known = Object.keys(MEASURES).filter((name) => total[name] > 0);
  const labels = Object.fromEntries(known.map((name) => [name, MEASURES[name].label]));
  const measure = choices(section, labels, draw);
  const band = (reads) => Math.max(0, BAND_STARTS.findLastIndex((start) => reads >= start));
  const tiles = [];
  let inView = "0";
  let isListening = false;

  function folder(name, title) {
    return { name, title, children: new Map(), files: [] };
  }

  // What `all` has beyond its `parts`, as one tile.
  function addRest(parent, all, parts) {
    const count = all.files - sum(parts.map((part) => part.files ?? 1));
    if (!count) return;
    const name = counted(count, "more file");
    const rest = { ...folder(name, name), isRest: true, own: {} };
    for (const key of known) rest.own[key] = Math.max(0, all[key] - sum(parts.map((p) => p[key])));
    parent.children.set(Symbol(), rest);
  }

  function projectTree(project, number) {
    const root = folder(project.name, project.name);
    const own = files.filter((file) => file.project === number);
    for (const file of own) {
      const parts = file.path.split(/(?<=[^/]\/)/);
      let parent = root;
      parts.slice(0, -1).forEach((part, depth) => {
        const title = parts.slice(0, depth + 1).join("");
        if (!parent.children.has(part)) parent.children.set(part, folder(part, title));
        parent = parent.children.get(part);
      });
      parent.children.set(file, { ...folder(parts.at(-1), file.path), own: file, files: [file] });
    }
    addRest(root, project, own);
    return root;
  }

  // Lists `node` and all below it with their sums. A folder with one child shares its tile.
  function addTiles(node, parent, depth) {
    while (depth > 1 && node.children.size === 1) {
      const [child] = node.children.values();
      node = { ...child, name: node.name + child.name };
    }
    const tile = { ...node, id: String(tiles.length), parent };
    tiles.push(tile);
    const children = [...node.children.values()].map((c) => addTiles(c, tile.id, depth + 1));
    const parts = node.own ? [node.own] : children;
    for (const key of known) {
      tile[key] = parts.every((part) => part[key] == null) ? null : sum(parts.map((p) => p[key]));
    }
    tile.files = [...node.files, ...children.flatMap((child) => child.files)];
    return tile;
  }

  // A folder takes the colour of its files, weighted by their area.
  function tone(tile) {
    const area = sum(tile.files.map((file) => file[measure()]));
    if (tile.isRest || !area) return "rest";
    if (!tile.parent) return "well";
    return `heat-${Math.round(sum(tile.files.map((f) => band(f.reads) * f[measure()])) / area)}`;
  }

  function drawRanking() {
    const key = measure();
    const leading = tiles[inView].files.filter((file) => file[key]).sort((a, b) => b[key] - a[key]);
    const rows = leading.slice(0, RANKED).map((file) =>
      rankedRow({
        name: tail(file.path, 34),
        detail: tail(projects[file.project].name, 34),
        value: MEASURES[key].format(file[key]),
        remark: key === "reads" ? dollars(file.usd) : counted(file.reads, "read"),
        share: file[key] / leading[0][key],
        tone: `heat-${band(file.reads)}`,
      }),
    );
    rows.forEach((row, rank) => (row.title = leading[rank].path));
    section.querySelector(".ranking").replaceChildren(...rows);
  }

  function draw() {
    const { format } = MEASURES[measure()];
    if (!tiles[inView][measure()]) inView = "0";
    const tones = tiles.map(tone);
    const palette = Object.fromEntries([...new Set(tones)].map((name) => [name, colour(name)]));
    const treemap = {
      type: "treemap",
      ids: tiles.map((tile) => tile.id),
      parents: tiles.map((tile) => tile.parent),
      labels: tiles.map((tile) => plain(tail(tile.name, 36))),
      values: tiles.map((tile) => tile.own?.[measure()] ?? 0),
      text: tiles.map((tile) => plain(format(tile[measure()]))),
      hovertext: tiles.map((t) => lines(t.title, ...known.map((k) => MEASURES[k].format(t[k])))),
      textinfo: "label+text",
      level: inView,
      maxdepth: 3,
      tiling: { pad: 0 },
      pathbar: { thickness: 26 },
      marker: {
        colors: tones.map((name) => palette[name]),
        line: { color: colour("card"), width: 1.5 },
        pad: { t: 24, l: 3, r: 3, b: 3 },
      },
    };
    const chart = plot(section, [treemap], {
      margin: { l: 0, r: 0, t: 30, b: 0 },
      uniformtext: { minsize: 11, mode: "hide" },
    });
    if (!isListening) chart.on("plotly_treemapclick", follow);
    isListening = true;
    drawRanking();
  }

  // Plotly's own zoom is declined: its animation shows labels that do not fit.
  function follow({ nextLevel }) {
    if (nextLevel !== undefined) {
      inView = nextLevel || "0";
      setTimeout(draw);
    }
    return false;
  }

  const root = folder("All projects", "All projects");
  projects.forEach((project, number) => root.children.set(number, projectTree(project, number)));
  addRest(root, total, projects);
  addTiles(root, "", 0);
  legend(section, BAND_NAMES.map((name, number) => ["■", `heat-${number}`, name]));
  return draw;
};
