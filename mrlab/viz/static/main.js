// Mounts the player in a notebook output or a saved page, and tracks the host's theme and size.

/** @import { WidgetModel, Reply } from "./types.js" */
import { createElement } from "./dom.js";
import { Shell } from "./shell.js";

const PREFERS_DARK = "(prefers-color-scheme: dark)";

function isHostThemeDark() {
  const { jpThemeLight, vscodeThemeKind } = document.body.dataset;
  if (jpThemeLight) return jpThemeLight === "false";
  return vscodeThemeKind ? !vscodeThemeKind.includes("light") : matchMedia(PREFERS_DARK).matches;
}

/** @param {string} css */
export function createPlayer(css) {
  return {
    /** @param {{ model: WidgetModel, el: HTMLElement, page?: boolean }} context `page`: the player fills the window */
    render({ model, el, page = false }) {
      const root = createElement("div", { class: "player" });
      const live = createElement("div", { class: "mr-live" });
      live.attachShadow({ mode: "open" }).append(createElement("style", {}, css), root);
      el.replaceChildren(live);

      let isThemeInverted = false;
      /** @type {Shell | undefined} */
      let shell;
      const refresh = () => {
        root.dataset.theme = isHostThemeDark() !== isThemeInverted ? "dark" : "light";
        root.classList.toggle("fill-window", page || root.matches(":fullscreen"));
        shell?.refresh();
      };
      const host = {
        toggleTheme() {
          isThemeInverted = !isThemeInverted;
          refresh();
        },
        toggleFullScreen() {
          if (root.matches(":fullscreen")) document.exitFullscreen();
          else
            root
              .requestFullscreen()
              .catch(() => shell?.faultMenu.showNotice("This page does not allow full screen."));
        },
      };
      const resizeObserver = new ResizeObserver(() => shell?.refresh());
      const loadModel = () => {
        const playerModel = JSON.parse(model.get("payload"));
        playerModel.view = shell?.playback.view ?? playerModel.view; // moving a slider keeps the tab
        shell?.dispose();
        shell = new Shell(playerModel, model, host);
        root.replaceChildren(shell.element);
        resizeObserver.disconnect();
        resizeObserver.observe(shell.frame);
        refresh();
        if (page) shell.element.focus();
      };
      /** @param {Reply} reply */
      const handleReply = (reply) => shell?.handleReply(reply);

      const themeObserver = new MutationObserver(refresh);
      themeObserver.observe(document.body, {
        attributeFilter: ["data-jp-theme-light", "data-vscode-theme-kind"],
      });
      const preference = matchMedia(PREFERS_DARK);
      preference.addEventListener("change", refresh);
      root.addEventListener("fullscreenchange", refresh);
      model.on("change:payload", loadModel);
      model.on("msg:custom", handleReply);
      loadModel();

      return () => {
        shell?.dispose();
        resizeObserver.disconnect();
        themeObserver.disconnect();
        preference.removeEventListener("change", refresh);
        model.off("change:payload", loadModel);
        model.off("msg:custom", handleReply);
      };
    },
  };
}
