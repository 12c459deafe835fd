// A treemap of projects, folders and files, beside the leading files of the part in view.
panels.files = (section, { total, projects, files }) => {
  const RANKED = 9;
  const DEEPEST = 5;
  const CHARACTER_PX = 6;
  const BANDS = [0, 1, 2, 3, 4];
  const MEASURES = {
    usd: { label: "Cost of carrying", format: dollars },
    reads: { label: "Reads", format: (reads) => counted(reads, "read") },
    tokens: { label: "Tokens read", format: (tokens) => `${compact(tokens)} tokens` },
  };
  const known = Object.keys(MEASURES).filter((name) => total[name] > 0);
  const labels = Object.fromEntries(known.map((name) => [name, MEASURES[name].label]));
  const measure = choices(section, labels, draw);
  // The colours span this report's read counts, in steps that widen.
  const mostReads = Math.max(1, ...files.map((file) => file.reads));
  const roundish = (number) => Math.floor(number.toPrecision(2));
  const starts = BANDS.map((n) => Math.max(n + 1, roundish(mostReads * (n / BANDS.length) ** 2)));
  const band = (reads) => starts.findLastIndex((start) => reads >= start);
  const tiles = [];

  function bandName(number) {
    const [first, next] = starts.slice(number);
    if (!next) return `${whole(first)}+ reads`;
    return next - first > 1 ? `${whole(first)}–${whole(next - 1)}` : whole(first);
  }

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
    const children = [...node.children.values()].map((c) => addTiles(c, tile, depth + 1));
    const parts = node.own ? [node.own] : children;
    tile.parts = children;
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
    return `heat-${Math.round(sum(tile.files.map((f) => band(f.reads) * f[measure()])) / area)}`;
  }

  function drawRanking() {
    const key = measure();
    const leading = inView.files.filter((file) => file[key]).sort((a, b) => b[key] - a[key]);
    const rows = leading.slice(0, RANKED).map((file) =>
      rankedRow({
        name: pathTail(file.path, 34),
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

  function drawTrail() {
    const steps = [];
    for (let tile = inView; tile; tile = tile.parent) {
      const target = tile;
      const properties = { disabled: tile === inView, onclick: () => zoom(target) };
      steps.unshift("›", element("button", properties, pathTail(tile.name, 36)));
    }
    section.querySelector(".trail").replaceChildren(...steps.slice(1));
  }

  // A folder is opened if it is large enough on screen for its parts to be read.
  function visible(tile, depth) {
    const share = tile[measure()] / inView[measure()];
    const isOpen = tile.parts.length && depth < DEEPEST && share > (narrow.matches ? 0.15 : 0.05);
    const parts = isOpen ? tile.parts.filter((part) => part[measure()]) : [];
    return [{ tile, isOpen }, ...parts.flatMap((part) => visible(part, depth + 1))];
  }

  // `room` gives the number of characters that a tile's name may have; with none, it has no text.
  function drawTiles(shown, room) {
    const key = measure();
    const each = (valueOf) => shown.map(({ tile, isOpen }) => valueOf(tile, isOpen));
    const amounts = (tile) => known.map((name) => MEASURES[name].format(tile[name]));
    const label = (tile) => {
      if (!room(tile)) return "";
      return tile === inView ? amounts(tile).join(" · ") : shortened(tile.name, room(tile));
    };
    const figure = (tile) => (room(tile) ? MEASURES[key].format(tile[key]).split(" ")[0] : "");
    const fills = each((tile, isOpen) => (isOpen ? "well" : tone(tile)));
    const treemap = {
      type: "treemap",
      ids: each((tile) => tile.id),
      parents: each((tile) => (tile === inView ? "" : tile.parent.id)),
      labels: each((tile) => plain(label(tile)) || " "),
      values: each((tile, isOpen) => (isOpen ? 0 : tile[key])),
      text: each(figure).map(plain),
      hovertext: each((tile) => lines(tile.title, ...amounts(tile))),
      textinfo: "label+text",
      textfont: { size: 11, color: fills.map((f) => colour(`on-${f}`) || colour("ink")) },
      tiling: { pad: 0 },
      pathbar: { visible: false },
      marker: {
        colors: fills.map(colour),
        line: { color: colour("card"), width: 1.5 },
        pad: { t: 21, l: 2, r: 2, b: 2 },
      },
    };
    const margin = { l: 0, r: 0, t: 0, b: 0 };
    return plot(section, [treemap], { margin, uniformtext: { minsize: 11, mode: "hide" } });
  }

  function shortened(name, most) {
    const characters = [...name];
    if (characters.length <= most) return name;
    return /\/./.test(name) ? pathTail(name, most) : `${characters.slice(0, most - 1).join("")}…`;
  }

  // Plotly hides a name that is too long for its tile, so a first pass finds the tiles' widths.
  function draw() {
    while (!inView[measure()] && inView.parent) inView = inView.parent;
    const shown = visible(inView, 0);
    const slices = drawTiles(shown, () => 0).querySelectorAll(".slice");
    const widths = new Map([...slices].map(({ __data__: at }) => [at.data.id, at.x1 - at.x0]));
    const room = (tile) => {
      const characters = Math.floor((widths.get(tile.id) - 8) / CHARACTER_PX);
      return characters >= 5 ? characters : 0;
    };
    const chart = drawTiles(shown, room);
    chart.removeAllListeners("plotly_treemapclick");
    chart.on("plotly_treemapclick", ({ points }) => {
      const tile = tiles[points[0].id];
      const target = tile.parts.length && tile !== inView ? tile : tile.parent;
      if (target) setTimeout(zoom, 0, target);
      return false; // Plotly's own zoom would not open the folders that it enlarges
    });
    drawTrail();
    drawRanking();
  }

  function zoom(tile) {
    inView = tile;
    draw();
  }

  const root = folder("All projects", "All projects");
  projects.forEach((project, number) => root.children.set(number, projectTree(project, number)));
  addRest(root, total, projects);
  let inView = addTiles(root, null, 0);
  legend(
    section,
    BANDS.map((n) => ["square", `heat-${n}`, bandName(n)]),
  );
  return draw;
};
