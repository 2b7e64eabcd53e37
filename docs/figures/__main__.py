"""Draw the course's figures again: python -m docs.figures"""

from docs.figures import FOLDER, draw_all

FOLDER.mkdir(exist_ok=True)
for name, svg in draw_all().items():
    (FOLDER / name).write_text(svg, "utf-8")
