// Draws each panel that has data, and again when the theme or the page's width changes.
{
  const drawings = Object.entries(JSON.parse(document.getElementById("data").textContent))
    .filter(([, data]) => data)
    .map(([name, data]) => panels[name](document.getElementById(name), data));
  const main = document.querySelector("main");
  let width;
  let pending;

  const drawAll = (schedule) => {
    width = main.clientWidth;
    palette.clear();
    drawings.forEach((draw) => schedule(draw));
  };
  // One panel at a time, so that the findings can be read and scrolled meanwhile.
  const drawSoon = () => drawAll(setTimeout);

  drawSoon();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawSoon);
  matchMedia("print").addEventListener("change", () => drawAll((draw) => draw()));
  addEventListener("resize", () => {
    clearTimeout(pending);
    if (main.clientWidth !== width) pending = setTimeout(drawSoon, 100);
  });
}
