// What the panels share. Text from transcripts reaches the page only through `element`, which makes
// text nodes, and reaches a chart only through `plain` or `lines`.
"use strict";

// By panel name: a function that sets up the panel's section, and returns one that draws it.
const panels = {};

// Making a formatter, or asking the style sheet for a colour, is slow enough to be worth keeping.
const WHOLE = new Intl.NumberFormat("en-US");
const COMPACT = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 3,
});
const DOLLARS = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
const palette = new Map();

const narrow = matchMedia("(max-width: 40rem)");

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child != null));
  return node;
}

function toned(node, name) {
  node.style.setProperty("--tone", `var(--${name})`);
  return node;
}

function colour(name) {
  if (!palette.has(name)) {
    palette.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`).trim());
  }
  return palette.get(name);
}

// Plotly reads a subset of HTML in every label, and `%{…}` in some.
function plain(text) {
  return text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function lines(heading, ...rest) {
  const most = narrow.matches ? 40 : 80;
  const body = rest.filter(Boolean).map((line) => plain(tail(line, most)));
  return [`<b>${plain(tail(heading, most))}</b>`, ...body].join("<br>");
}

function tail(text, most) {
  const characters = [...text];
  return characters.length > most ? `…${characters.slice(1 - most).join("")}` : text;
}

// The end of a path, from a slash if one is near.
function pathTail(path, most) {
  const end = tail(path, most);
  return end === path ? path : end.replace(/^…[^/]*\/(?=.{8})/, "…/");
}

function whole(count) {
  return WHOLE.format(count);
}

function counted(count, noun) {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function compact(count) {
  return COMPACT.format(count).replace("K", "k");
}

function dollars(usd) {
  if (usd == null) return "unpriced";
  if (usd > 0 && usd < 0.005) return "<$0.01";
  return DOLLARS.format(usd);
}

function percent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

// Buttons of which one is pressed. Returns a function that gives the pressed one's key.
function choices(section, labels, onChange) {
  let chosen = Object.keys(labels)[0];
  const buttons = Object.entries(labels).map(([key, label]) => {
    const button = element("button", { value: key }, ...[label].flat());
    button.onclick = () => {
      chosen = key;
      press();
      onChange();
    };
    return button;
  });
  const press = () => buttons.forEach((b) => b.setAttribute("aria-pressed", b.value === chosen));
  press();
  section.querySelector(".choices").append(...buttons);
  return () => chosen;
}

// Fills a section's list of sessions. Returns a function that describes and gives the chosen one.
function sessionPicker(section, sessions, onChange) {
  const select = section.querySelector("select");
  for (const { usd, project, day, name } of sessions) {
    select.add(new Option([dollars(usd), project, day, name].filter(Boolean).join(" · ")));
  }
  select.onchange = onChange;
  return () => {
    const session = sessions[select.selectedIndex];
    const task = session.task ? ` Its dearest task: “${session.task}”` : "";
    section.querySelector(".about").textContent = `Run by ${session.agent}.${task}`;
    section.querySelector(".card .note").textContent = session.notes.join(" ");
    return session;
  };
}

function legend(section, entries) {
  const item = ([shape, tone, label]) =>
    element("li", {}, toned(element("i", { className: shape }), tone), label);
  section.querySelector(".legend").replaceChildren(...entries.map(item));
}

function rankedRow({ name, detail, value, remark, share, tone }) {
  const bar = element("i", {});
  bar.style.width = `${100 * share}%`;
  const small = (text) => (text ? element("small", {}, text) : null);
  const parts = [
    element("span", {}, name, small(detail)),
    element("b", {}, value, small(remark)),
    element("span", { className: "meter" }, bar),
  ];
  return toned(element("li", {}, ...parts), tone);
}

function axis({ title, ...settings }) {
  return {
    title: { text: title, standoff: 12, font: { size: 12 } },
    automargin: true,
    fixedrange: true,
    zeroline: false,
    showline: false,
    gridcolor: colour("well"),
    ...settings,
  };
}

// Ticks at whole numbers only. Dragging zooms, except on a phone, where it has to scroll.
function countAxis(title, span) {
  const ticks = span < 8 ? { dtick: 1 } : {};
  return axis({ title, showgrid: false, tickformat: ",d", fixedrange: narrow.matches, ...ticks });
}

function plot(section, traces, layout) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12 };
  const chart = section.querySelector(".chart");
  const common = {
    height: chart.clientHeight,
    width: chart.clientWidth,
    font: { ...font, color: colour("muted") },
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    margin: { l: 0, r: 8, t: 12, b: 0, pad: 4 },
    showlegend: false,
    hovermode: "closest",
    hoverlabel: {
      align: "left",
      bgcolor: colour("card"),
      bordercolor: colour("rest"),
      font: { ...font, color: colour("ink") },
    },
  };
  const drawn = traces.map((trace) => ({ hoverinfo: "text", ...trace }));
  Plotly.react(chart, drawn, { ...common, ...layout }, { displayModeBar: false, showTips: false });
  return chart;
}
