# A wheeled robot indoors. These are the defaults: `smc parameters` lists them all.
/**:
  ros__parameters:
    motion_model: differential
