image: map.png
resolution: 0.05
origin: [1.0, -2.0, 0.5]
mode: trinary
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
