// Theme switching and keyboard navigation. The links and the slides work without this script.

const tabs = /** @type {HTMLAnchorElement[]} */ ([...document.querySelectorAll(".md-tabs a")]);
const getSlideIndex = () =>
  Math.max(
    0,
    tabs.findIndex((tab) => tab.hash === location.hash),
  );

/** @param {string} selector */
function clickLink(selector) {
  const link = /** @type {HTMLAnchorElement | null} */ (document.querySelector(selector));
  link?.click();
  return link !== null;
}

/** @param {boolean} isLight */
function setTheme(isLight) {
  // The player observes this attribute, which JupyterLab also sets.
  document.body.dataset.jpThemeLight = String(isLight);
}

function toggleTheme() {
  const isLight = document.body.dataset.jpThemeLight === "false";
  setTheme(isLight);
  sessionStorage.setItem("mrlab light", String(isLight)); // Persist the theme across pages.
}

/**
 * Move one slide in `direction`, continuing on the adjacent page. Skips the code slide.
 * @param {1 | -1} direction
 */
function changeSlide(direction) {
  const tab = tabs[getSlideIndex() + direction];
  if (tab && tab.hash !== "#code") tab.click();
  else if (direction < 0) clickLink("[data-key=p]") || clickLink("[data-key=i]");
  else clickLink("[data-key=n]") || clickLink("[data-key=i], ol a");
}

function handleHashChange() {
  for (const [index, tab] of tabs.entries()) tab.ariaCurrent = String(index === getSlideIndex());
  const player = document.querySelector("#run:target .mr-live")?.shadowRoot?.querySelector(".shell");
  if (player instanceof HTMLElement) player.focus();
}

/** @param {KeyboardEvent} event */
function handleKeyDown(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  // On the run slide, the player handles the arrow keys.
  const arrowKeys = location.hash === "#run" ? [] : ["arrowright", "arrowleft"];
  if (key === "pagedown" || key === arrowKeys[0]) changeSlide(1);
  else if (key === "pageup" || key === arrowKeys[1]) changeSlide(-1);
  else if (key === "t") toggleTheme();
  else if (!/^[a-z]$/.test(key) || !clickLink(`[data-key=${key}]`)) return;
  event.preventDefault();
  event.stopPropagation();
}

// Use the capture phase, because the player stops the propagation of key events.
addEventListener("keydown", handleKeyDown, { capture: true });
addEventListener("hashchange", handleHashChange);
setTheme(!matchMedia("(prefers-color-scheme: dark)").matches);
handleHashChange();
const storedTheme = sessionStorage.getItem("mrlab light");
if (storedTheme) setTheme(storedTheme === "true");
