image: warehouse.png
resolution: 0.05
origin: [-11.525, -7.825, 0.0]
mode: trinary
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
