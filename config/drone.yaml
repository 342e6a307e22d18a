# A drone or a hand-held rig: six degrees of freedom, and landmarks in space.
/**:
  ros__parameters:
    motion_model: flying
    # Whatever flies has a gyro. The noise is learnt from here, upwards too.
    heading_noise: 0.01
    turn_noise: 0.02
