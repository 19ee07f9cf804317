// Keys for going from finding to finding, and buttons that copy a test. The page works without them.
"use strict";
const counter = document.querySelector("#steps output");
let stops = [];
let current = null;

function showPosition() {
  const places = stops.length === 1 ? "1 place" : `${stops.length} places`;
  counter.textContent = current ? `${stops.indexOf(current) + 1} of ${stops.length}` : places;
}

// The style sheet hides what the filter leaves out. This makes the keys skip it too.
function applyFilter() {
  const onlyGaps = document.getElementById("only-gaps")?.selected;
  stops = [...document.querySelectorAll(onlyGaps ? ".stop.has-gap" : ".stop")];
  select(stops.includes(current) ? current : null);
  current?.scrollIntoView();
}

function isOnScreen(element) {
  const box = element.getBoundingClientRect();
  return element.checkVisibility() && box.bottom > 0 && box.top < innerHeight;
}

// From the current finding or, if the reader has scrolled away from that, from the top of the screen.
function neighbour(direction) {
  if (current && isOnScreen(current)) return stops.indexOf(current) + direction;
  const top = stop => (stop.checkVisibility() ? stop : stop.closest(".file")).getBoundingClientRect().top;
  const below = stops.findIndex(stop => top(stop) > 0);
  const next = below < 0 ? stops.length : below;
  return direction > 0 ? next : next - 1;
}

function select(stop) {
  current?.classList.remove("current");
  current = stop;
  current?.classList.add("current");
  showPosition();
}

function step(direction) {
  const stop = stops.at(neighbour(direction) % stops.length);
  stop.closest(".file").open = true;
  select(stop);
  stop.scrollIntoView();
}

// A browser withholds the clipboard from a page that is served without TLS. The test is then left selected.
async function copy(button) {
  const test = button.nextElementSibling;
  try {
    await navigator.clipboard.writeText(test.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(test);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

for (const button of document.querySelectorAll(".copy")) {
  button.hidden = false;
  button.addEventListener("click", () => copy(button));
}

if (counter) {
  document.body.classList.add("scripted");
  document.getElementById("steps").hidden = false;
  applyFilter();
  document.getElementById("next").addEventListener("click", () => step(1));
  document.getElementById("previous").addEventListener("click", () => step(-1));
  document.getElementById("show").addEventListener("change", applyFilter);
  addEventListener("keydown", event => {
    const direction = { n: 1, p: -1 }[event.key];
    if (!direction || event.ctrlKey || event.metaKey || event.altKey) return;
    step(direction);
    // Tab then reaches this finding's buttons.
    current.focus({ preventScroll: true });
  });
  // A link from one of the lists may lead to something that the filter hides.
  document.addEventListener("click", event => {
    if (!event.target.closest("a")) return;
    document.getElementById("show").selectedIndex = 0;
    applyFilter();
  });
  addEventListener("hashchange", () => {
    const stop = document.querySelector(":target")?.closest(".stop");
    if (stops.includes(stop)) select(stop);
  });
}
