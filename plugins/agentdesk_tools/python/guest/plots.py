"""A matplotlib backend that hands figures to the plain kernel's host."""

import base64
import io

from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg

from . import plain

FigureCanvas = FigureCanvasAgg


def show(*_: object, **__: object) -> None:
    send_figures()


def send_figures() -> None:
    """Send each open figure, and close it."""
    try:
        for figure in map(pyplot.figure, pyplot.get_fignums()):
            picture = io.BytesIO()
            figure.savefig(picture, format="png", bbox_inches="tight")
            encoded = base64.b64encode(picture.getvalue()).decode()
            plain.send("display_data", data={"image/png": encoded})
    finally:
        pyplot.close("all")
