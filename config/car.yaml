# A car or another outdoor vehicle among trees and poles.
/**:
  ros__parameters:
    motion_model: car
    distance_noise: 0.05
    heading_noise: 0.01
    turn_noise: 0.04
    scale_error: 0.03
    steering_error: 0.005
    landmark_sigma: 0.03
    landmark_range: 30.0
    pole_diameter: 1.2
    range_sigma: 0.04
    body_reach: 2.0
