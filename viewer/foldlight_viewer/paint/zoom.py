"""The zoom from which each level of detail is painted. At a zoom of 1, a unit is a pixel."""

BLOCKS = 0.03  # a coloured block for each box; below this, only the silhouette of a band
SMOOTH = 0.17  # antialiasing
TITLES = 0.34  # boxes with their titles, and curved wires
DETAILS = 0.55  # the lines inside boxes, and badges
EVERYTHING = 0.7  # the types on wires, arrow heads and round corners
