"""What each look means in the current theme."""

from collections.abc import Mapping

from rich.style import Style
from textual.color import Color

_COLOURS = {
    "primary": "text-primary",
    "success": "text-success",
    "warning": "text-warning",
    "error": "text-error",
    "literal": "text-accent",
    "keyword": "text-primary",
    "string": "text-success",
    "constant": "text-warning",
}


class Palette:
    def __init__(
        self, variables: Mapping[str, str], base: Style, background: Color, colourless: bool
    ) -> None:
        def colour(name: str) -> Color:
            return Color.parse(variables[name].split()[0])

        def ink(value: Color) -> Style:
            return Style(color=(value if value.ansi is not None else background + value).rich_color)

        foreground = colour("foreground")
        looks = {name: Style.parse(name) for name in ("bold", "italic", "strike", "underline")}
        looks |= {name: ink(colour(variable)) for name, variable in _COLOURS.items()}
        if foreground.ansi is None:

            def tint(value: Color, share: float) -> Style:
                return Style(bgcolor=background.blend(value, share, 1).rich_color)

            looks |= {
                "muted": ink(foreground.with_alpha(0.66)),
                "faint": ink(foreground.with_alpha(0.3)),
                "code": tint(foreground, 0.05),
                "user": tint(colour("primary"), 0.13),
                "selected": tint(colour("primary"), 0.4),
            }
        else:
            # The terminal's own colours are unknown, so they cannot be mixed.
            dim = Style(dim=True)
            looks |= {"muted": dim, "faint": dim, "code": Style(), "user": Style()}
        if colourless or foreground.ansi is not None:
            looks["selected"] = Style(reverse=True)
        looks["comment"] = looks["muted"] + looks["italic"]
        looks["link"] = looks["primary"] + looks["underline"]
        looks["match"] = looks["warning"] + Style(reverse=True, bold=True, dim=False)
        self._looks = looks
        self._styles = {"": base}

    def __getitem__(self, look: str) -> Style:
        if (style := self._styles.get(look)) is None:
            layers = [self._styles[""], *(self._looks[name] for name in look.split())]
            style = self._styles[look] = Style.combine(layers)
        return style
