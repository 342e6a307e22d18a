"""What the report's pictures share: their look, and how they become a PNG."""

import io

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from smc_localization.offline.results import ODOMETRY, ONLINE, SMOOTHED

WIDTH, _DPI = 10.0, 160  # inches, and pixels to one
_OCTREE = 2  # Pillow's way to a palette that keeps rare colours
STYLE = {
    "font.size": 9.5,
    "text.color": "#1f2933",
    "axes.edgecolor": "#9aa5b1",
    "axes.labelcolor": "#52606d",
    "xtick.color": "#52606d",
    "ytick.color": "#52606d",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ecf0",
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.6,
    "lines.linewidth": 1.0,
    "agg.path.chunksize": 10_000,
}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#9aa5b1"
PURPLE, PALE = "#cc79a7", "#d5dbe1"
PATH_COLOURS = {ONLINE: ORANGE, SMOOTHED: BLUE, ODOMETRY: GREY}


def add_legend(axes: Axes) -> None:
    """Put the legend above the axes, in one row."""
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncol=7, borderaxespad=0.1, borderpad=0.1)


def as_png(figure: Figure) -> bytes:
    """Draw a figure, with a palette: a pixel takes a byte at most, however noisy the run."""
    figure.set_dpi(_DPI)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    png, picture = io.BytesIO(), Image.frombytes("RGBA", size, pixels).convert("RGB")
    picture.quantize(method=_OCTREE).save(png, "png")
    return png.getvalue()
