// Draws each panel that has data, and again when the theme or the page's width changes.
{
  const filled = Object.entries(JSON.parse(document.getElementById("data").textContent));
  const drawings = filled
    .filter(([, data]) => data)
    .map(([name, data]) => panels[name](document.getElementById(name), data));
  const main = document.querySelector("main");
  let width;
  const drawAll = () => {
    width = main.clientWidth;
    drawings.forEach((draw) => draw());
  };
  drawAll();
  for (const media of ["(prefers-color-scheme: dark)", "print"]) {
    matchMedia(media).addEventListener("change", drawAll);
  }
  let pending;
  addEventListener("resize", () => {
    clearTimeout(pending);
    if (main.clientWidth !== width) pending = setTimeout(drawAll, 100);
  });
}
