# A drone or a hand-held rig: six degrees of freedom, and landmarks in space.
/**:
  ros__parameters:
    motion_model: flying
