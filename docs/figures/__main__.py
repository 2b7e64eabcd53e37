"""Draw the figures of the lessons and the manual again: python -m docs.figures"""

from docs.figures import FOLDER, PICTURES, draw_all, manual

for folder, figures in (FOLDER, draw_all()), (PICTURES, draw_all([manual])):
    folder.mkdir(exist_ok=True)
    for name, svg in figures.items():
        (folder / name).write_text(svg, "utf-8")
