"""The named colors of both themes. The browser and the static images read this one table."""

# name: (light, dark)
COLORS = {
    "page": ("#ffffff", "#14171c"),
    "card": ("#f3f5f8", "#1f242c"),
    "well": ("#ffffff", "#171b21"),
    "line": ("#cdd4de", "#3b4452"),
    "text": ("#1a2230", "#e9edf3"),
    "muted": ("#566173", "#a3aebe"),
    "plain": ("#e4e8ee", "#303845"),
    "accent": ("#1d5fd1", "#7db0ff"),
    "good": ("#15753f", "#63d392"),
    "warn": ("#935700", "#f2b955"),
    "warn-soft": ("#fdeecb", "#463614"),
    "bad": ("#c0262d", "#ff8c8c"),
    "bad-soft": ("#fde2e2", "#4b2226"),
}

# Each hue has a strong shade for outlines, and a soft shade for backgrounds behind text.
HUES = (
    (("#2b6fd6", "#74aaff"), ("#d3e4fd", "#1f3c69")),
    (("#cf6a08", "#ffab57"), ("#fee0bf", "#5a3612")),
    (("#118a67", "#4fd4a9"), ("#c7efe0", "#14493a")),
    (("#9148cc", "#c89af5"), ("#ead9fa", "#452a63")),
    (("#c23d80", "#f78fbf"), ("#fbd7e8", "#5a2340")),
    (("#87800a", "#d9d155"), ("#f1eeb3", "#454212")),
    (("#0d87a3", "#5ccfe8"), ("#c9edf6", "#134652")),
    (("#8a5f44", "#d1a68a"), ("#ecdccf", "#483427")),
)
for index, (strong, soft) in enumerate(HUES):
    COLORS[f"hue{index}"], COLORS[f"hue{index}-soft"] = strong, soft

THEMES = {
    theme: {name: shades[theme_index] for name, shades in COLORS.items()}
    for theme_index, theme in enumerate(("light", "dark"))
}


def get_series_color(index: int) -> str:
    """Return the name of the categorical color for `index`. The palette repeats."""
    return f"hue{index % len(HUES)}"


def build_theme_stylesheet() -> str:
    """Return both themes as CSS variables."""
    return "".join(
        f'[data-theme="{theme}"]{{color-scheme:{theme};{"".join(f"--{n}:{c};" for n, c in colors.items())}}}'
        for theme, colors in THEMES.items()
    )
